#include "platform.h"

#include <stdint.h>
#include <sys/sysctl.h>

/* 0 if the system has no such entry. A narrower number fills the low bytes. */
static size_t ask(const char *name) {
    uint64_t number = 0;
    return sysctlbyname(name, &number, &(size_t){sizeof number}, NULL, 0) == 0 ? number : 0;
}

/* Level 0 is that of the fastest cores. */
tn_arm_cpu tn_ask_about_arm_cpu(void) {
    const size_t sharers = ask("hw.perflevel0.cpusperl2");
    return (tn_arm_cpu){.has_dot = true, /* as every Mac has */
                        .has_i8mm = ask("hw.optional.arm.FEAT_I8MM"),
                        .l1 = ask("hw.perflevel0.l1dcachesize"),
                        .l2 = sharers ? ask("hw.perflevel0.l2cachesize") / sharers : 0};
}
