/* The broadcasting loop, and the operators that plug a formula into it. */
#include "common/loops.h"
#include "interpreter/tensor/formulas.h"
#include "interpreter/tensor/kernels.h"
#include "interpreter/tensor/view.h"
#include "tenon/half.h"

#include <math.h>

enum {
    RUN = 32
}; /* elements that are widened at a time */

/* y = formula(a, b) */
typedef struct mapping {
    const tn_formula *formula; /* NULL to convert a, and no more */
    tn_dtype working_type;     /* its class chooses the function */
    const tn_value *y, *a, *b;
    tn_number constant; /* stands for b where that is NULL */
} mapping;

static void load_run(const mapping *map, const tn_value *value, ptrdiff_t first, ptrdiff_t stride,
                     ptrdiff_t count, tn_number *numbers) {
    tn_numbers_load(value, first, stride, count, numbers);
    tn_numbers_convert(tn_class_of(value->dtype), map->working_type, count, numbers);
}

/* Leaves the results in `a`, in the class of y. Returns false on a division by zero. */
static bool apply(const mapping *map, ptrdiff_t count, tn_number *a, const tn_number *b) {
    const tn_formula *formula = map->formula;
    const tn_number_class kind = tn_class_of(map->working_type);
    tn_scalar_fn *function = formula->on[kind];
    for (ptrdiff_t i = 0; formula->divides && kind != TN_CLASS_REAL && i < count; i++)
        if (b[i].u == 0)
            return false;
    for (ptrdiff_t i = 0; i < count; i++)
        a[i] = function ? function(a[i], b[i]) : (tn_number){.f = formula->math(a[i].f)};
    if (!formula->outcomes)
        tn_numbers_convert(kind, map->y->dtype, count, a);
    for (ptrdiff_t i = 0; formula->outcomes && i < count; i++)
        a[i].u &= formula->outcomes;
    return true;
}

static tn_status broadcast(const tn_kernel_call *k, const mapping *map) {
    const tn_shape *shapes[] = {&map->y->shape, &map->a->shape, map->b ? &map->b->shape : NULL};
    tn_number a[RUN], b[RUN];
    tn_loops loops;
    tn_cursor at;
    for (size_t i = 0; i < RUN; i++)
        b[i] = map->constant;
    tn_loops_broadcast(&loops, shapes[0], shapes, map->b ? 3 : 2);
    const tn_loop *row = tn_loops_row(&loops);
    for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops)) {
        for (ptrdiff_t done = 0; done < row->count; done += RUN) {
            const ptrdiff_t count = row->count - done < RUN ? row->count - done : RUN;
            load_run(map, map->a, at.offsets[1] + done * row->strides[1], row->strides[1], count,
                     a);
            if (map->b)
                load_run(map, map->b, at.offsets[2] + done * row->strides[2], row->strides[2],
                         count, b);
            if (map->formula && !apply(map, count, a, b))
                return TN_KERNEL_FAIL(k, "integer division by zero");
            tn_numbers_store(map->y, at.offsets[0] + done, count, a);
        }
    }
    return TN_OK;
}

/* Output 0 = Max or Min of x and a bound. */
static tn_status limit(const tn_kernel_call *k, tn_op op, const tn_value *x, double bound) {
    const tn_number constant = tn_number_saturate(x->dtype, bound);
    return broadcast(k, &(mapping){tn_formula_of(op), x->dtype, k->outputs[0], x, NULL, constant});
}

static tn_status clamp(const tn_kernel_call *k, const tn_value *x, tn_bounds bounds) {
    TN_TRY(limit(k, TN_OP_MAX, x, bounds.min));
    return bounds.max == INFINITY ? TN_OK : limit(k, TN_OP_MIN, k->outputs[0], bounds.max);
}

tn_status tn_tensor_run_formula(const tn_kernel_call *k) {
    const tn_op op = k->node->op;
    const tn_value *a = k->inputs[0], *b = tn_kernel_input(k, 1);
    const tn_activation activation = tn_node_activation(k->node);
    mapping map = {tn_formula_of(op), a->dtype, k->outputs[0], a, b, {.attrs = k->attrs}};
    if (op == TN_OP_POW && !tn_dtype_is_float(a->dtype))
        map.working_type = tn_dtype_is_float(k->inputs[1]->dtype) ? TN_F64 : k->inputs[1]->dtype;
    if (op == TN_OP_FLOOR_DIV && tn_dtype_is_float(a->dtype) && a->dtype != TN_F64)
        map.formula = &tn_narrow_floor_div;
    TN_TRY(broadcast(k, &map));
    if (activation == TN_ACTIVATION_NONE)
        return TN_OK;
    return clamp(k, k->outputs[0], tn_activation_bounds(activation));
}

tn_status tn_tensor_run_clamp(const tn_kernel_call *k) {
    const tn_clip_attrs *attrs = k->attrs;
    if (k->node->op == TN_OP_RELU)
        return clamp(k, k->inputs[0], tn_activation_bounds(TN_ACTIVATION_RELU));
    return clamp(k, k->inputs[0], (tn_bounds){attrs->min, attrs->max});
}

/* Every weight of a half-precision model passes through here as it loads, so finite numbers take a
 * form with no branches, which a compiler can do a run of at once. A subnormal is given a leading
 * one, which is then subtracted. */
static void widen_halves(float *restrict to, const uint16_t *restrict from, size_t count) {
    size_t done = 0;
    for (; done + RUN <= count; done += RUN) {
        uint32_t special = 0;
        for (size_t i = 0; i < RUN; i++) {
            const uint32_t half = from[done + i], magnitude = half & 0x7fffU;
            const uint32_t subnormal = 0U - (magnitude < 0x400U), exponent_gap = (127U - 15U) << 23;
            const float number =
                tn_f32_from_bits((magnitude << 13) + exponent_gap + (subnormal & 1U << 23)) -
                tn_f32_from_bits(subnormal & (exponent_gap + (1U << 23)));
            special |= magnitude >= 0x7c00U;
            to[done + i] = tn_f32_from_bits(tn_f32_to_bits(number) | (half & 0x8000U) << 16);
        }
        if (special)
            break;
    }
    for (; done < count; done++)
        to[done] = tn_f16_to_f32(from[done]);
}

tn_status tn_tensor_run_cast(const tn_kernel_call *k) {
    const tn_value *y = k->outputs[0];
    if (k->inputs[0]->dtype == TN_F16 && y->dtype == TN_F32) {
        widen_halves(y->data, k->inputs[0]->data, tn_value_count(y));
        return TN_OK;
    }
    return broadcast(k, &(mapping){NULL, y->dtype, y, k->inputs[0]});
}

tn_status tn_tensor_run_add_n(const tn_kernel_call *k) {
    mapping map = {tn_formula_of(TN_OP_ADD), k->inputs[0]->dtype, k->outputs[0], k->inputs[0]};
    if (k->node->input_count == 1)
        return tn_tensor_run_view(k);
    for (size_t i = 1; i < k->node->input_count; i++) {
        map.b = k->inputs[i];
        TN_TRY(broadcast(k, &map));
        map.a = map.y;
    }
    return TN_OK;
}

tn_status tn_tensor_run_select(const tn_kernel_call *k) {
    const tn_value *y = k->outputs[0];
    const tn_shape *shapes[] = {&k->inputs[0]->shape, &k->inputs[1]->shape, &k->inputs[2]->shape};
    const uint8_t *condition = k->inputs[0]->data;
    ptrdiff_t written = 0;
    tn_loops loops;
    tn_cursor at;
    tn_loops_broadcast(&loops, &y->shape, shapes, TN_LENGTH(shapes));
    const tn_loop *row = tn_loops_row(&loops);
    for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops)) {
        for (ptrdiff_t i = 0; i < row->count; i++) {
            const size_t side = condition[at.offsets[0] + i * row->strides[0]] ? 1 : 2;
            tn_copy_run(y, written++, k->inputs[side], at.offsets[side] + i * row->strides[side],
                        1);
        }
    }
    return TN_OK;
}
