    .syntax unified
    .thumb

/* The operation and its argument are in r0 and r1 already. */
    .text
    .global call_debugger
    .thumb_func
call_debugger:
    bkpt 0xab
    bx lr

/* The model is read where it lies, and its weights need their alignment. */
    .section .model, "a"
    .global model_start, model_end, input_start, input_end
    .balign 16
model_start:
    .incbin MODEL
model_end:
input_start:
    .incbin INPUT
input_end:
