#include "interpreter/tensor/view.h"

#include "interpreter/tensor/numbers.h"

tn_view tn_view_of(const tn_value *value) {
    tn_view view = {value};
    tn_dense_strides(&value->shape, view.strides);
    return view;
}

void tn_view_copy(const tn_view *to, const tn_view *from, const tn_shape *shape) {
    tn_loops loops;
    tn_loops_init(&loops);
    for (int32_t i = 0; i < shape->rank; i++)
        tn_loops_add(&loops, (tn_loop){shape->dims[i], {to->strides[i], from->strides[i]}});
    tn_copy_loops(&loops, to->value, to->offset, from->value, from->offset);
}

static void copy_nibbles(const tn_loops *loops, const tn_value *to, ptrdiff_t to_offset,
                         const tn_value *from, ptrdiff_t from_offset) {
    const tn_loop *row = tn_loops_row(loops);
    tn_cursor at;
    for (tn_cursor_start(&at, loops, 0); at.rows_left > 0; tn_cursor_next(&at, loops))
        for (ptrdiff_t i = 0; i < row->count; i++)
            tn_copy_run(to, to_offset + at.offsets[0] + i * row->strides[0], from,
                        from_offset + at.offsets[1] + i * row->strides[1], 1);
}

void tn_copy_loops(const tn_loops *loops, const tn_value *to, ptrdiff_t to_offset,
                   const tn_value *from, ptrdiff_t from_offset) {
    const ptrdiff_t size = (ptrdiff_t)tn_dtype_size(to->dtype);
    if (size == 0)
        copy_nibbles(loops, to, to_offset, from, from_offset);
    else if (tn_loops_row(loops)->count > 0)
        tn_loops_copy(loops, (char *)to->data + to_offset * size,
                      (const char *)from->data + from_offset * size, (size_t)size);
}

void tn_copy_run(const tn_value *to, ptrdiff_t to_offset, const tn_value *from,
                 ptrdiff_t from_offset, ptrdiff_t count) {
    const ptrdiff_t size = (ptrdiff_t)tn_dtype_size(to->dtype);
    for (ptrdiff_t i = 0; size == 0 && i < count; i++)
        tn_number_set(to, to_offset + i, tn_number_at(from, from_offset + i));
    if (size > 0 && count > 0)
        memcpy((char *)to->data + to_offset * size, (const char *)from->data + from_offset * size,
               (size_t)(count * size));
}

void tn_fill(const tn_value *to, const tn_value *element) {
    const ptrdiff_t count = (ptrdiff_t)tn_value_count(to);
    tn_copy_run(to, 0, element, 0, count > 0);
    for (ptrdiff_t done = 1; done < count; done *= 2)
        tn_copy_run(to, done, to, 0, done < count - done ? done : count - done);
}

void tn_fill_with_zero(const tn_value *to, const tn_quantization *quant) {
    tn_number storage[2] = {{0}};
    const tn_value zero = {.dtype = to->dtype, .data = storage};
    if (quant)
        tn_number_set(&zero, 0, (tn_number){.i = tn_zero_point(quant, 0)});
    tn_fill(to, &zero);
}
