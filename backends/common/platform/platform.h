/* What backends ask of an operating system. Each system has a file here. */
#ifndef TENON_COMMON_PLATFORM_H
#define TENON_COMMON_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>

/* An Arm CPU tells these to the system alone. What is not known is zero. */
typedef struct tn_arm_cpu {
    bool has_dot, has_i8mm;
    size_t l1, l2; /* a core's share of the first two data caches, in bytes */
} tn_arm_cpu;

tn_arm_cpu tn_ask_about_arm_cpu(void);

#endif
