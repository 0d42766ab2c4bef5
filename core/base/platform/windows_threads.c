#include "base/platform/windows_shared.h"

#include "base/platform/threads.h"

#include <process.h>

/* A thread starts in its maker's floating-point mode, as on other systems. That includes the x87's
 * precision, which MinGW's part of the C library depends on. */
static unsigned __stdcall enter(void *argument) {
    tn_thread *own = argument;
    fesetenv(&own->mode);
    own->work(own->argument);
    return 0;
}

bool tn_thread_start(tn_thread *thread, void (*work)(void *argument), void *argument) {
    *thread = (tn_thread){work, argument, .woken = CreateEventW(NULL, FALSE, FALSE, NULL)};
    if (!thread->woken)
        return false;
    fegetenv(&thread->mode);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    thread->handle = (HANDLE)_beginthreadex(NULL, TN_LEAST_STACK, enter, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!thread->handle)
        CloseHandle(thread->woken);
    return thread->handle != NULL;
}

void tn_thread_join(tn_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    CloseHandle(thread->woken);
}

void tn_thread_sleep(tn_thread *own) {
    WaitForSingleObject(own->woken, INFINITE);
}

void tn_thread_wake(tn_thread *thread) {
    SetEvent(thread->woken);
}

void tn_thread_yield(void) {
    SwitchToThread();
}

uint32_t tn_process_id(void) {
    return GetCurrentProcessId();
}

/* The mask is empty for a process that spans several groups of processors. */
uint32_t tn_cpu_count(void) {
    DWORD_PTR allowed = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    const uint32_t count = allowed ? (uint32_t)__builtin_popcountll(allowed)
                                   : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count ? count : 1;
}

struct tn_mutex {
    SRWLOCK lock; /* all zeros when it is free */
};

tn_status tn_mutex_create(tn_heap *heap, tn_mutex **mutex, tn_error *err) {
    *mutex = tn_alloc(heap, 1, sizeof **mutex, err);
    return *mutex ? TN_OK : TN_ERROR_MEMORY;
}

void tn_mutex_destroy(tn_heap *heap, tn_mutex *mutex) {
    tn_free(heap, mutex);
}

void tn_mutex_lock(tn_mutex *mutex) {
    AcquireSRWLockExclusive(&mutex->lock);
}

void tn_mutex_unlock(tn_mutex *mutex) {
    ReleaseSRWLockExclusive(&mutex->lock);
}
