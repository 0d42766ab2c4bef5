/* What the pool asks of a system's threads. */
#ifndef TENON_BASE_PLATFORM_THREADS_H
#define TENON_BASE_PLATFORM_THREADS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
#include <fenv.h>
#elif !defined __wasm__
#include <pthread.h>
#endif

enum {
    TN_LEAST_STACK = 1 << 20
};

typedef struct tn_thread {
    void (*work)(void *argument);
    void *argument;
#ifdef _WIN32
    void *handle, *woken;
    fenv_t mode;
#elif defined __wasm__
    char *stack;
    _Atomic int woken, has_ended;
#else
    pthread_t handle;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool woken;
#endif
} tn_thread;

/* False if the system refuses. The thread takes no signals. `thread` stays put until the join. */
bool tn_thread_start(tn_thread *thread, void (*work)(void *argument), void *argument);
void tn_thread_join(tn_thread *thread);

/* A thread sleeps until it is woken, which may also have happened just before. */
void tn_thread_sleep(tn_thread *own);
void tn_thread_wake(tn_thread *thread);

void tn_thread_yield(void);

/* Never 0. It is another in a forked child, which has none of the parent's other threads. */
uint32_t tn_process_id(void);

#endif
