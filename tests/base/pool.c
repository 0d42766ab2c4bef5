#define _GNU_SOURCE

#include "base/platform/platform.h"
#include "base/runtime.h"
#include "runtime/manager.h"
#include "support/models.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>
#define gettid() (long)GetCurrentThreadId()
#else
#include <sys/wait.h>
#endif

enum {
    THREADS = 3,
    MOST_TASKS = 40
};

typedef struct tally {
    atomic_int runs[MOST_TASKS];
    atomic_int active[THREADS];
    atomic_bool clashed;
} tally;

static void count_task(void *context, size_t task, size_t thread) {
    tally *t = context;
    if (t->active[thread]++ != 0)
        t->clashed = true;
    t->runs[task]++;
    t->active[thread]--;
}

static void *run_rounds(void *pool) {
    for (size_t round = 0; round < 2000; round++) {
        const size_t count = round % MOST_TASKS;
        tally t = {0};
        tn_pool_run(pool, count, count_task, &t);
        for (size_t i = 0; i < MOST_TASKS; i++)
            if (t.runs[i] != (i < count) || t.clashed)
                return NULL;
    }
    return pool;
}

static tn_pool *make_pool(void) {
    tn_pool *pool;
    ASSERT_OK(tn_manager_pool(test_runtime->manager, THREADS, &pool, &test_error));
    return pool;
}

START_TEST(each_task_runs_once_even_when_the_pool_is_contended) {
    tn_pool *pool = make_pool();
    pthread_t rival;
    void *rivals_result;
    ck_assert_int_eq(pthread_create(&rival, NULL, run_rounds, pool), 0);
    ck_assert_ptr_nonnull(run_rounds(pool));
    pthread_join(rival, &rivals_result);
    ck_assert_ptr_nonnull(rivals_result);
}
END_TEST

/* Task 0 waits a while for task 1, which only a worker can then run. */
static void meet_task(void *context, size_t task, size_t thread) {
    atomic_long *worker = context;
    if (thread != 0)
        *worker = gettid();
    for (int i = 0; task == 0 && !*worker && i < 200; i++)
        usleep(1000);
}

static long find_worker(tn_pool *pool) {
    atomic_long worker = 0;
    for (int attempt = 0; !worker && attempt < 100; attempt++)
        tn_pool_run(pool, 2, meet_task, &worker);
    return worker;
}

#ifdef _WIN32
/* 'S' once it has had no CPU time for a while. */
static char thread_state(long thread) {
    FILETIME times[2][4];
    HANDLE handle = OpenThread(THREAD_QUERY_INFORMATION, FALSE, thread);
    for (int i = 0; i < 2; Sleep(100 * ++i))
        ck_assert(GetThreadTimes(handle, &times[i][0], &times[i][1], &times[i][2], &times[i][3]));
    CloseHandle(handle);
    return memcmp(&times[0][2], &times[1][2], 2 * sizeof(FILETIME)) == 0 ? 'S' : 'R';
}
#else
static char thread_state(long thread) {
    char state = '?';
    FILE *file = fopen(test_format("/proc/self/task/%ld/stat", thread), "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fscanf(file, "%*s %*s %c", &state), 1);
    fclose(file);
    return state;
}
#endif

START_TEST(idle_workers_sleep_and_wake_again) {
    tn_pool *pool = make_pool();
    const long worker = find_worker(pool);
    ck_assert_int_ne(worker, 0);
    for (int i = 0; thread_state(worker) != 'S' && i < 10000; i++)
        usleep(1000);
    ck_assert_int_eq(thread_state(worker), 'S');
    ck_assert_int_ne(find_worker(pool), 0);
}
END_TEST

#ifndef _WIN32
START_TEST(a_forked_child_gets_workers_of_its_own) {
    tn_pool *pool = make_pool();
    int status;
    ck_assert_int_ne(find_worker(pool), 0);
    const pid_t child = fork();
    if (child == 0) {
        const bool worked = run_rounds(pool) && find_worker(pool);
        tn_runtime_release(test_runtime);
        _exit(!worked);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

/* As if another thread were loading a plugin. The alarm ends a child that hangs. */
START_TEST(a_forked_child_is_not_locked_out_of_the_runtime) {
    int status;
    tn_backend *backend;
    tn_mutex_lock(test_runtime->manager->lock);
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(20);
        _exit(tn_backend_create(test_runtime, "interpreter", &backend, NULL) != TN_OK);
    }
    tn_mutex_unlock(test_runtime->manager->lock);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST
#endif

START_TEST(threads_default_to_the_cpus_allowed) {
#ifdef _WIN32
    DWORD_PTR before, all;
    GetProcessAffinityMask(GetCurrentProcess(), &before, &all);
    ck_assert(SetProcessAffinityMask(GetCurrentProcess(), before & (0 - before)));
    ck_assert_uint_eq(test_backend("cpu")->threads, 1);
    SetProcessAffinityMask(GetCurrentProcess(), before);
#else
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_uint_eq(test_backend("cpu")->threads, 1);
#endif
}
END_TEST

TEST_SUITE(pool) {
    tcase_add_test(tests, each_task_runs_once_even_when_the_pool_is_contended);
    tcase_add_test(tests, idle_workers_sleep_and_wake_again);
#ifndef _WIN32
    tcase_add_test(tests, a_forked_child_gets_workers_of_its_own);
    tcase_add_test(tests, a_forked_child_is_not_locked_out_of_the_runtime);
#endif
    tcase_add_test(tests, threads_default_to_the_cpus_allowed);
}
