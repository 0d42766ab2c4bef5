#define _DEFAULT_SOURCE

#include "base/platform/platform.h"
#include "base/platform/threads.h"

#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static void *enter(void *argument) {
    tn_thread *own = argument;
    own->work(own->argument);
    return NULL;
}

bool tn_thread_start(tn_thread *thread, void (*work)(void *argument), void *argument) {
    pthread_attr_t attributes;
    sigset_t all, before;
    size_t stack;
    *thread = (tn_thread){work, argument, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_attr_init(&attributes) != 0)
        return false;
    if (pthread_attr_getstacksize(&attributes, &stack) != 0 || stack < TN_LEAST_STACK)
        pthread_attr_setstacksize(&attributes, TN_LEAST_STACK);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&thread->handle, &attributes, enter, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void tn_thread_join(tn_thread *thread) {
    pthread_join(thread->handle, NULL);
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
}

void tn_thread_sleep(tn_thread *own) {
    pthread_mutex_lock(&own->lock);
    while (!own->woken)
        pthread_cond_wait(&own->changed, &own->lock);
    own->woken = false;
    pthread_mutex_unlock(&own->lock);
}

void tn_thread_wake(tn_thread *thread) {
    pthread_mutex_lock(&thread->lock);
    thread->woken = true;
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->changed);
}

void tn_thread_yield(void) {
    sched_yield();
}

uint32_t tn_process_id(void) {
    return (uint32_t)getpid();
}

/* A pthread mutex that another thread holds at a fork stays locked in the child for ever. This one
 * names its holder's process, so that a child can take it over. It is held seldom and briefly, and
 * waiters poll. */
struct tn_mutex {
    _Atomic pid_t holder; /* 0 if it is free */
};

tn_status tn_mutex_create(tn_heap *heap, tn_mutex **mutex, tn_error *err) {
    *mutex = tn_alloc(heap, 1, sizeof **mutex, err);
    return *mutex ? TN_OK : TN_ERROR_MEMORY;
}

void tn_mutex_destroy(tn_heap *heap, tn_mutex *mutex) {
    tn_free(heap, mutex);
}

void tn_mutex_lock(tn_mutex *mutex) {
    const struct timespec pause = {.tv_nsec = 20000};
    const pid_t process = getpid();
    while (atomic_exchange(&mutex->holder, process) == process)
        nanosleep(&pause, NULL);
}

void tn_mutex_unlock(tn_mutex *mutex) {
    atomic_store(&mutex->holder, 0);
}
