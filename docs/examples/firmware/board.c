/* Start-up, and output through the debugger (semihosting). */
#include "board.h"

#include <string.h>

/* From memory.ld. */
extern uint8_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
extern uint32_t stack_bottom[], stack_top[];
extern volatile uint32_t coprocessor_access;

enum {
    WRITE_TEXT = 0x04,
    EXIT = 0x18,
    EXIT_SUCCEEDED = 0x20026,
    EXIT_FAILED = 0x20023
};
enum {
    FPU_ENABLED = 0xf << 20,
    UNTOUCHED = 0x5a5a5a5a
};

/* In assembly.S. */
void call_debugger(uint32_t operation, uintptr_t argument);

void board_print(const char *text) {
    call_debugger(WRITE_TEXT, (uintptr_t)text);
}

size_t board_stack_used(void) {
    const uint32_t *word = stack_bottom;
    while (*word == UNTOUCHED)
        word++;
    return (uintptr_t)stack_top - (uintptr_t)word;
}

static void fault(void) {
    board_print("fault\n");
    call_debugger(EXIT, EXIT_FAILED);
}

static void reset(void) {
    const uintptr_t in_use = (uintptr_t)__builtin_frame_address(0) - 64;
    coprocessor_access |= FPU_ENABLED;
    for (volatile uint32_t *word = stack_bottom; (uintptr_t)word < in_use; word++)
        *word = UNTOUCHED;
    memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    int (*volatile start)(void) = main; /* not inlined, since it may use the FPU at once */
    call_debugger(EXIT, start() == 0 ? EXIT_SUCCEEDED : EXIT_FAILED);
}

__attribute__((section(".vectors"), used)) static const struct {
    const void *stack;
    void (*handlers[6])(void);
} vectors = {stack_top, {reset, fault, fault, fault, fault, fault}};
