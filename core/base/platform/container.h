/* What a container allows this process, which may be far less than the machine has. */
#ifndef TENON_BASE_CONTAINER_H
#define TENON_BASE_CONTAINER_H

#include <stdint.h>

/* 0 stands for no limit. */
typedef struct tn_container_limits {
    uint64_t memory; /* in bytes */
    uint64_t cpus;   /* the quota of CPU time, rounded up */
} tn_container_limits;

tn_container_limits tn_container(void);

/* Linux's way. `process` is the process's folder under /proc. What cannot be read limits nothing.
 */
tn_container_limits tn_read_container_limits(const char *process);

static inline uint64_t tn_tighter_limit(uint64_t a, uint64_t b) {
    return a == 0 || (b != 0 && b < a) ? b : a;
}

#endif
