/* Seeded shapes, whose lengths lie around the edges of vectors and tiles. */
#ifndef TENON_TESTS_CPU_SHAPES_H
#define TENON_TESTS_CPU_SHAPES_H

#include "cpu/int8.h"

static inline tn_shape test_any_shape(int rank, int64_t most_elements) {
    tn_shape shape = {rank};
    do {
        for (int i = 0; i < rank; i++)
            shape.dims[i] = ONE_OF(1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 64, 130, 601, 2100, 9000);
    } while (tn_shape_count(&shape) < 0 || tn_shape_count(&shape) > most_elements);
    return shape;
}

/* A shape that broadcasts to `shape`. */
static inline tn_shape test_broadcast_source(const tn_shape *shape) {
    tn_shape source = {test_random() % 3 ? shape->rank : (int32_t)test_random_in(0, shape->rank)};
    for (int i = 0; i < source.rank; i++)
        source.dims[i] = test_random() % 2 ? shape->dims[shape->rank - source.rank + i] : 1;
    return source;
}

static inline const char *test_joined(const int64_t *numbers, int count, const char *separator) {
    const char *text = "";
    for (int i = 0; i < count; i++)
        text = test_format("%s%s%lld", text, i ? separator : "", (long long)numbers[i]);
    return text;
}

static inline const char *test_typed(const char *dtype, const tn_shape *shape) {
    return test_format("%s[%s]", dtype, test_joined(shape->dims, shape->rank, ","));
}

static inline const tn_value *test_integers(tn_builder *builder, const char *dims,
                                            const int64_t *numbers, int count) {
    return test_constant(builder,
                         test_format("i64[%s] %s", dims, test_joined(numbers, count, " ")));
}

static inline const tn_value *test_list(tn_builder *builder, const int64_t *numbers, int count) {
    return test_integers(builder, test_format("%d", count), numbers, count);
}

#endif
