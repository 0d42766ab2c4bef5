#include "compare.h"

#include "tenon/geometry.h"

#include <math.h>

/* How far two floats are apart; infinite if only one is NaN. */
static double distance(double a, double b) {
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isnan(a - b) ? INFINITY : fabs(a - b);
}

/* 0 if the element is within the tolerance, and otherwise its error. */
static double element_error(const cli_array *got, const cli_array *expected, size_t index,
                            cli_tolerance tolerance) {
    const tn_dtype dtype = got->type.dtype;
    const char family = tn_dtype_describe(dtype)->family;
    if (dtype == TN_STRING)
        return tn_key_order(dtype, (const tn_string *)got->data + index,
                            (const tn_string *)expected->data + index, 1) != 0;
    if (family != 'f' && family != 'c') {
        const bool equal = tn_load_integer(dtype, got->data, index) ==
                           tn_load_integer(dtype, expected->data, index);
        return equal ? 0 : fmax(1, distance(cli_stored(got, index), cli_stored(expected, index)));
    }
    double error = 0, size = 0;
    for (size_t parts = family == 'c' ? 2 : 1, i = index * parts; i < (index + 1) * parts; i++) {
        const double wanted = cli_stored(expected, i);
        error = hypot(error, distance(cli_stored(got, i), wanted));
        size = hypot(size, isfinite(wanted) ? wanted : 0);
    }
    return error <= tolerance.absolute + tolerance.relative * size ? 0 : error;
}

tn_status cli_compare_arrays(const cli_array *got, const cli_array *expected,
                             cli_tolerance tolerance, tn_error *err) {
    const tn_shape *shape = &expected->type.shape;
    if (got->type.dtype != expected->type.dtype || !tn_shape_equal(&got->type.shape, shape))
        return cli_fail(err, "got %s, expected %s", cli_type_text(&got->type).text,
                        cli_type_text(&expected->type).text);
    const size_t count = (size_t)tn_shape_count(shape);
    size_t wrong = 0, worst = 0;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        const double error = element_error(got, expected, i, tolerance);
        wrong += error > 0;
        if (error > largest) {
            largest = error;
            worst = i;
        }
    }
    if (wrong == 0)
        return TN_OK;

    tn_shape place = *shape;
    for (size_t axis = (size_t)shape->rank, rest = worst; axis-- > 0;) {
        place.dims[axis] = (int64_t)(rest % (size_t)shape->dims[axis]);
        rest /= (size_t)shape->dims[axis];
    }
    worst *= cli_number_count(got) / count;
    return cli_fail(err, "%zu of %zu elements differ, by up to %.3g: at %s got %s, expected %s",
                    wrong, count, largest, cli_shape_text(&place).text,
                    cli_stored_text(got, worst).text, cli_stored_text(expected, worst).text);
}

static const char *describe_kind(const tn_tensor *tensor) {
    if (!tn_tensor_is_present(tensor))
        return "an absent value";
    return tn_tensor_type(tensor)->kind & TN_KIND_SEQUENCE ? "a sequence" : "a tensor";
}

tn_status cli_compare(const tn_tensor *got, const tn_tensor *expected, cli_tolerance tolerance,
                      tn_error *err) {
    if (strcmp(describe_kind(got), describe_kind(expected)) != 0)
        return cli_fail(err, "got %s, expected %s", describe_kind(got), describe_kind(expected));
    if (!tn_tensor_is_present(got))
        return TN_OK;
    if (!(tn_tensor_type(got)->kind & TN_KIND_SEQUENCE)) {
        const cli_array a = cli_tensor_array(got), b = cli_tensor_array(expected);
        return cli_compare_arrays(&a, &b, tolerance, err);
    }
    const size_t count = tn_tensor_item_count(got);
    if (count != tn_tensor_item_count(expected))
        return cli_fail(err, "got %zu items, expected %zu", count, tn_tensor_item_count(expected));
    for (size_t i = 0; i < count; i++) {
        const tn_status status =
            cli_compare(tn_tensor_item(got, i), tn_tensor_item(expected, i), tolerance, err);
        TRY(cli_context(err, status, "item %zu", i));
    }
    return TN_OK;
}
