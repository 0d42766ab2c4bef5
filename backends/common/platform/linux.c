#include "platform.h"

#include <sys/auxv.h>

tn_arm_cpu tn_ask_about_arm_cpu(void) {
    enum {
        CAPABILITY_DOT = 1 << 20, /* which older C libraries have no names for */
        CAPABILITY2_I8MM = 1 << 13,
    };
    return (tn_arm_cpu){.has_dot = getauxval(AT_HWCAP) & CAPABILITY_DOT,
                        .has_i8mm = getauxval(AT_HWCAP2) & CAPABILITY2_I8MM};
}
