#include "platform.h"

tn_arm_cpu tn_ask_about_arm_cpu(void) {
    return (tn_arm_cpu){0};
}
