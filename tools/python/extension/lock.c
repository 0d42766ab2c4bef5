/* The lock that makes threads take turns with a model, and what a fork does to it. All but the
 * waiting happens under the GIL. */
#include "binding.h"

#include <pthread.h>

#define LOCK_NAME "tenon.lock"

struct tn_py_lock {
    PyThread_type_lock inner;
    unsigned forks_seen, interruptions;
};

static unsigned forks; /* between the first process and this one */

static void count_fork(void) {
    forks++;
}

bool tn_py_locks_init(void) {
    return pthread_atfork(NULL, NULL, count_fork) == 0 || PyErr_NoMemory();
}

tn_py_lock *tn_py_lock_of(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, LOCK_NAME);
}

static void destroy(tn_py_lock *lock) {
    if (lock->inner)
        PyThread_free_lock(lock->inner);
    PyMem_Free(lock);
}

static void release_capsule(PyObject *capsule) {
    destroy(tn_py_lock_of(capsule));
}

PyObject *tn_py_lock_create(void) {
    tn_py_lock *lock = tn_py_allocate(1, sizeof *lock);
    if (!lock)
        return NULL;
    *lock = (tn_py_lock){.inner = PyThread_allocate_lock(), .forks_seen = forks};
    PyObject *capsule =
        lock->inner ? PyCapsule_New(lock, LOCK_NAME, release_capsule) : PyErr_NoMemory();
    if (!capsule)
        destroy(lock);
    return capsule;
}

/* No thread of this process has taken the lock before the first call here, so a holder is one that
 * the fork left behind. */
unsigned tn_py_lock_interruptions(tn_py_lock *lock) {
    if (lock->forks_seen != forks) {
        lock->forks_seen = forks;
        lock->interruptions += !PyThread_acquire_lock(lock->inner, NOWAIT_LOCK);
        PyThread_release_lock(lock->inner);
    }
    return lock->interruptions;
}

/* The holder may be waiting for the GIL, so never wait for the lock while holding that. */
void tn_py_lock_acquire(tn_py_lock *lock) {
    if (!PyThread_acquire_lock(lock->inner, NOWAIT_LOCK))
        TN_PY_WITHOUT_GIL(PyThread_acquire_lock(lock->inner, WAIT_LOCK));
}

void tn_py_lock_release(tn_py_lock *lock) {
    PyThread_release_lock(lock->inner);
}
