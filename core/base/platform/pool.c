/* The thread pool. Each thread has a lane of consecutive tasks, takes from its front, and then
 * steals from the back of the others. The caller never waits for a worker that has not begun a
 * task, so a worker that is asleep, descheduled or lost in a fork costs time but nothing more.
 *
 * A cache line can take 200 ns to cross between cores, and a small model has a job every few
 * microseconds. So a job moves just two lines there and back: the worker's lane, and the count of
 * finished tasks. The caller starts without waiting for either. */
#include "base/platform/platform.h"
#include "base/platform/threads.h"

#include "tenon/plugin.h"

enum {
    SPIN_NANOSECONDS = 200000, /* bridges the steps of a run that are too small to split */
    SPINS_PER_CHECK = 256,
    APART = 128, /* cores fetch cache lines in pairs */
};

typedef struct lane {
    char before[APART];
    _Alignas(TN_ALIGNMENT) _Atomic uint64_t tasks; /* the first in the low half, the end above */
    tn_task_fn *task;
    void *context;
    char after[APART];
    atomic_bool asleep;
    tn_pool *pool;
    tn_thread thread;
} lane;

struct tn_pool {
    uint32_t threads;
    atomic_bool stopping;
    char before_callers[APART];
    atomic_bool busy;
    uint32_t workers;
    uint32_t process; /* that the workers run in */
    size_t awaited;   /* what `finished` comes to when the job is done */
    char before_workers[APART];
    atomic_size_t finished; /* the tasks that workers have ever done; it may wrap */
    lane lanes[];           /* the first is the caller's */
};

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool is_empty(uint64_t tasks) {
    return (uint32_t)tasks == tasks >> 32;
}

static bool take(lane *from, bool front, size_t *task) {
    uint64_t tasks = atomic_load_explicit(&from->tasks, memory_order_relaxed);
    while (!is_empty(tasks)) {
        const uint64_t rest = front ? tasks + 1 : tasks - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&from->tasks, &tasks, rest)) {
            *task = front ? (uint32_t)tasks : (size_t)(rest >> 32);
            return true;
        }
    }
    return false;
}

/* Does a lane's tasks until none is left to take, and returns how many. */
static size_t drain(tn_pool *pool, size_t index, size_t thread) {
    lane *from = &pool->lanes[index];
    size_t done = 0;
    for (size_t task; take(from, index == thread, &task); done++)
        from->task(from->context, task, thread);
    return done;
}

static void work(tn_pool *pool, size_t thread) {
    for (size_t i = 0; i < pool->threads; i++) {
        const size_t done = drain(pool, (thread + i) % pool->threads, thread);
        if (done)
            atomic_fetch_add(&pool->finished, done);
    }
}

static bool is_wanted(lane *own) {
    return !is_empty(atomic_load(&own->tasks)) || atomic_load(&own->pool->stopping);
}

/* Returns early if the lane gets tasks. */
static bool spin(lane *own) {
    uint64_t start = 0;
    for (;;) {
        for (int i = 0; i < SPINS_PER_CHECK; i++) {
            if (is_wanted(own))
                return true;
            relax();
        }
        const uint64_t now = tn_clock();
        start = start ? start : now;
        if (now - start > SPIN_NANOSECONDS)
            return false;
    }
}

static void worker(void *argument) {
    lane *own = argument;
    tn_pool *pool = own->pool;
    while (!atomic_load(&pool->stopping)) {
        if (spin(own)) {
            work(pool, (size_t)(own - pool->lanes));
            continue;
        }
        /* Whoever clears the flag first decides: the other wakes us, or we go on without sleeping.
         */
        atomic_store(&own->asleep, true);
        if (!is_wanted(own) || !atomic_exchange(&own->asleep, false))
            tn_thread_sleep(&own->thread);
    }
}

/* A forked child has the flags of workers that it lacks. */
static void wake(lane *sleeper) {
    if (atomic_load(&sleeper->asleep) && atomic_exchange(&sleeper->asleep, false) &&
        sleeper->pool->process == tn_process_id())
        tn_thread_wake(&sleeper->thread);
}

/* If the system refuses a thread, the others steal its lane's tasks. */
static void start_workers(tn_pool *pool) {
    pool->process = tn_process_id();
    for (size_t i = 1; i < pool->threads; i++)
        atomic_store(&pool->lanes[i].asleep, false);
    for (pool->workers = 0; pool->workers + 1 < pool->threads; pool->workers++) {
        lane *own = &pool->lanes[pool->workers + 1];
        own->pool = pool;
        if (!tn_thread_start(&own->thread, worker, own))
            break;
    }
}

tn_status tn_pool_create(tn_heap *heap, uint32_t threads, tn_pool **pool, tn_error *err) {
    const size_t size = sizeof **pool + threads * sizeof(lane);
    *pool = tn_alloc_aligned(heap, size, err);
    if (!*pool)
        return TN_ERROR_MEMORY;
    memset(*pool, 0, size);
    (*pool)->threads = threads;
    return TN_OK;
}

void tn_pool_destroy(tn_heap *heap, tn_pool *pool) {
    if (pool && pool->process == tn_process_id()) {
        atomic_store(&pool->stopping, true);
        for (size_t i = 1; i <= pool->workers; i++) {
            wake(&pool->lanes[i]);
            tn_thread_join(&pool->lanes[i].thread);
        }
    }
    tn_free(heap, pool);
}

/* Lists every task but the first. With no fence before `wake`, a worker that is just dozing off may
 * miss this job, and is woken for the next. */
static void deal(tn_pool *pool, size_t count, tn_task_fn *task, void *context) {
    const size_t lanes = count < pool->threads ? count : pool->threads;
    for (size_t i = lanes; i-- > 0;) {
        const uint64_t first = i ? (uint64_t)count * i / lanes : 1;
        const uint64_t end = (uint64_t)count * (i + 1) / lanes;
        if (first == end)
            continue;
        pool->lanes[i].task = task;
        pool->lanes[i].context = context;
        atomic_store_explicit(&pool->lanes[i].tasks, first | end << 32, memory_order_release);
        wake(&pool->lanes[i]);
    }
}

static bool is_done(tn_pool *pool) {
    return atomic_load(&pool->finished) == pool->awaited;
}

void tn_pool_run(tn_pool *pool, size_t count, tn_task_fn *task, void *context) {
    if (!pool || count < 2 || count > INT32_MAX || atomic_exchange(&pool->busy, true)) {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    if (!pool->process)
        start_workers(pool);

    const size_t first_awaited = pool->awaited;
    deal(pool, count, task, context);
    task(context, 0, 0);
    pool->awaited += count - 1 - drain(pool, 0, 0);
    for (size_t i = 1; i < pool->threads && !is_done(pool); i++)
        pool->awaited -= drain(pool, i, 0);
    for (unsigned spins = 1; !is_done(pool); spins++) {
        relax();
        if (spins % (16 * SPINS_PER_CHECK) == 0)
            tn_thread_yield(); /* the worker may be waiting for this very CPU */
    }
    const bool unaided = pool->awaited == first_awaited;
    /* Asking for the process id is a system call, so ask only when no worker turned up. */
    if (unaided && pool->process != tn_process_id())
        start_workers(pool);
    atomic_store_explicit(&pool->busy, false, memory_order_release);
}
