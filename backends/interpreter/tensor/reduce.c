/* Operators that fold the elements along some axes. Floats accumulate as doubles. */
#include "interpreter/tensor/formulas.h"
#include "interpreter/tensor/kernels.h"
#include "interpreter/tensor/lines.h"
#include "interpreter/tensor/view.h"

#include <math.h>

typedef struct accumulator {
    tn_scalar_fn *combine;
    tn_number start;
} accumulator;

static accumulator accumulator_of(int32_t kind, tn_dtype dtype) {
    static const struct {
        tn_op op;
        float start;
    } kinds[] = {
        [TN_REDUCE_SUM] = {TN_OP_ADD, 0},        [TN_REDUCE_MEAN] = {TN_OP_ADD, 0},
        [TN_REDUCE_PRODUCT] = {TN_OP_MUL, 1},    [TN_REDUCE_MAX] = {TN_OP_MAX, -INFINITY},
        [TN_REDUCE_MIN] = {TN_OP_MIN, INFINITY},
    };
    return (accumulator){tn_scalar_function(kinds[kind].op, dtype),
                         tn_number_saturate(dtype, kinds[kind].start)};
}

/* Folds the elements that the nest visits, from `first` on. */
static tn_number fold(const accumulator *rule, const tn_value *x, ptrdiff_t first,
                      const tn_loops *loops) {
    enum {
        RUN = 16
    };
    const tn_loop *row = tn_loops_row(loops);
    tn_number total = rule->start, run[RUN];
    tn_cursor at;
    for (tn_cursor_start(&at, loops, 0); at.rows_left > 0; tn_cursor_next(&at, loops)) {
        for (ptrdiff_t done = 0; done < row->count; done += RUN) {
            const ptrdiff_t count = row->count - done < RUN ? row->count - done : RUN;
            tn_numbers_load(x, first + at.offsets[0] + done * row->strides[0], row->strides[0],
                            count, run);
            for (ptrdiff_t i = 0; i < count; i++)
                total = rule->combine(total, run[i]);
        }
    }
    return total;
}

/* The mean of nothing is NaN, or 0 for integers. */
static tn_number mean(tn_dtype dtype, tn_number total, size_t count) {
    if (tn_dtype_is_float(dtype))
        return (tn_number){.f = total.f / (double)count};
    return count == 0 ? total
                      : tn_scalar_function(TN_OP_DIV, dtype)(total, (tn_number){.u = count});
}

tn_status tn_tensor_run_reduce(const tn_kernel_call *k) {
    const tn_reduce_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0], *axes = tn_kernel_input(k, 1), *y = k->outputs[0];
    const accumulator rule = accumulator_of(attrs->kind, x->dtype);
    const tn_view view = tn_view_of(x);
    unsigned reduced = axes ? 0 : ~0U;
    for (size_t i = 0; axes && i < tn_value_count(axes); i++)
        reduced |= 1U << tn_axis_resolve(tn_value_integer(axes, i), x->shape.rank);

    tn_loops kept, folded;
    tn_loops_init(&kept);
    tn_loops_init(&folded);
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        tn_loops_add(reduced >> axis & 1 ? &folded : &kept,
                     (tn_loop){x->shape.dims[axis], {view.strides[axis]}});

    const tn_loop *row = tn_loops_row(&kept);
    const size_t terms = tn_value_count(x) / tn_value_count(y);
    ptrdiff_t written = 0;
    tn_cursor at;
    for (tn_cursor_start(&at, &kept, 0); at.rows_left > 0; tn_cursor_next(&at, &kept)) {
        for (ptrdiff_t i = 0; i < row->count; i++) {
            const tn_number total = fold(&rule, x, at.offsets[0] + i * row->strides[0], &folded);
            tn_number_set(y, written++,
                          attrs->kind == TN_REDUCE_MEAN ? mean(x->dtype, total, terms) : total);
        }
    }
    return TN_OK;
}

/* Above 0 if `a` is the better one. As in Max and Min, a NaN beats every number. */
static int advantage(tn_number_class kind, bool smallest, tn_number a, tn_number b) {
    const int order = tn_number_order(kind, a, b);
    const bool has_nan = kind == TN_CLASS_REAL && (isnan(a.f) || isnan(b.f));
    return smallest && !has_nan ? -order : order;
}

tn_status tn_tensor_run_arg_reduce(const tn_kernel_call *k) {
    const tn_arg_reduce_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0];
    const tn_number_class kind = tn_class_of(x->dtype);
    const tn_lines lines = tn_lines_along(&x->shape, tn_value_integer(k->inputs[1], 0));
    for (ptrdiff_t line = 0; line < lines.count; line++) {
        tn_number best = tn_number_at(x, tn_line_element(&lines, line, 0));
        ptrdiff_t best_index = 0;
        for (ptrdiff_t i = 1; i < lines.length; i++) {
            const tn_number number = tn_number_at(x, tn_line_element(&lines, line, i));
            if (advantage(kind, attrs->smallest, number, best) + attrs->last > 0) {
                best = number;
                best_index = i;
            }
        }
        tn_number_set(k->outputs[0], line, (tn_number){.i = best_index});
    }
    return TN_OK;
}

tn_status tn_tensor_run_cumulate(const tn_kernel_call *k) {
    const tn_cumulate_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0];
    const int64_t axis = tn_value_integer(k->inputs[1], 0);
    if (axis < -x->shape.rank || axis >= x->shape.rank)
        return TN_KERNEL_FAIL(k, "axis %lld is out of range for rank %d", (long long)axis,
                              (int)x->shape.rank);
    const accumulator rule = accumulator_of(attrs->kind, x->dtype);
    const tn_lines lines = tn_lines_along(&x->shape, axis);
    for (ptrdiff_t line = 0; line < lines.count; line++) {
        tn_number total = rule.start;
        for (ptrdiff_t i = 0; i < lines.length; i++) {
            const ptrdiff_t at =
                tn_line_element(&lines, line, attrs->reverse ? lines.length - 1 - i : i);
            const tn_number before = total;
            total = rule.combine(total, tn_number_at(x, at));
            tn_number_set(k->outputs[0], at, attrs->exclusive ? before : total);
        }
    }
    return TN_OK;
}
