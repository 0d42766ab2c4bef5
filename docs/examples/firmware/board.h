/* The little that the firmware needs of a board: here Arm's MPS2 AN386, as QEMU has it. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

/* In flash. */
extern const uint8_t model_start[], model_end[], input_start[], input_end[];

void board_print(const char *text);

/* The most that has been on the stack. */
size_t board_stack_used(void);

int main(void);

#endif
