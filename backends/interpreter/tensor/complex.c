/* Element-wise operators on complex numbers. */
#include "common/loops.h"
#include "interpreter/tensor/kernels.h"

#include <math.h>

typedef struct complex_number {
    double real, imaginary;
} complex_number;

static complex_number load(const tn_value *value, ptrdiff_t index) {
    const float *narrow = value->data;
    const double *wide = value->data;
    if (value->dtype == TN_C64)
        return (complex_number){narrow[2 * index], narrow[2 * index + 1]};
    return (complex_number){wide[2 * index], wide[2 * index + 1]};
}

/* A float type takes the real part. */
static void store(const tn_value *value, ptrdiff_t index, complex_number number) {
    const ptrdiff_t parts = tn_dtype_is_float(value->dtype) ? 1 : 2;
    for (ptrdiff_t i = 0; i < parts; i++) {
        const double part = i == 0 ? number.real : number.imaginary;
        if (value->dtype == TN_C64 || value->dtype == TN_F32)
            ((float *)value->data)[index * parts + i] = (float)part;
        else
            ((double *)value->data)[index * parts + i] = part;
    }
}

static complex_number multiply(complex_number a, complex_number b) {
    return (complex_number){a.real * b.real - a.imaginary * b.imaginary,
                            a.real * b.imaginary + a.imaginary * b.real};
}

static complex_number reciprocal(complex_number a) {
    const double length = hypot(a.real, a.imaginary);
    return (complex_number){a.real / length / length, -a.imaginary / length / length};
}

static complex_number apply(tn_op op, complex_number a, complex_number b) {
    switch (op) {
    case TN_OP_ABS:
        return (complex_number){hypot(a.real, a.imaginary)};
    case TN_OP_IMAG:
        return (complex_number){a.imaginary};
    case TN_OP_NEG:
        return (complex_number){-a.real, -a.imaginary};
    case TN_OP_ADD:
        return (complex_number){a.real + b.real, a.imaginary + b.imaginary};
    case TN_OP_SUB:
        return (complex_number){a.real - b.real, a.imaginary - b.imaginary};
    case TN_OP_MUL:
        return multiply(a, b);
    case TN_OP_DIV:
        return multiply(a, reciprocal(b));
    default: /* Real and Cast are done by the store */
        return a;
    }
}

tn_status tn_tensor_run_complex(const tn_kernel_call *k) {
    const tn_value *a = k->inputs[0], *b = k->inputs[k->node->input_count - 1];
    const tn_value *y = k->outputs[0];
    ptrdiff_t written = 0;
    tn_loops loops;
    tn_cursor at;
    tn_loops_broadcast(&loops, &y->shape, (const tn_shape *[]){&a->shape, &b->shape}, 2);
    const tn_loop *row = tn_loops_row(&loops);
    for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops))
        for (ptrdiff_t i = 0; i < row->count; i++)
            store(y, written++,
                  apply(k->node->op, load(a, at.offsets[0] + i * row->strides[0]),
                        load(b, at.offsets[1] + i * row->strides[1])));
    return TN_OK;
}
