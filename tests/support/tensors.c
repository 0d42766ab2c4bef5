/* Tensors from text, and comparing them. */
#include "support/models.h"

#include "base/number.h"

#include <math.h>
#include <stdlib.h>

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \n");
}

static bool take_word(const char **at, const char *word) {
    const char *start = skip_spaces(*at);
    if (strncmp(start, word, strlen(word)) != 0)
        return false;
    *at = start + strlen(word);
    return true;
}

static double take_number(const char **at) {
    char *end;
    const double number = strtod(*at, &end);
    if (end == *at)
        ck_abort_msg("expected a number at \"%s\"", *at);
    *at = end;
    return number;
}

static const tn_quantization *take_quantization(const char **at) {
    const size_t most = strlen(*at);
    tn_quantization *quant = test_keep(calloc(1, sizeof *quant), free);
    float *scales = test_keep(calloc(most, sizeof *scales), free);
    int32_t *zero_points = test_keep(calloc(most, sizeof *zero_points), free);
    *quant = (tn_quantization){scales, zero_points, 0, TN_I32};
    while (!take_word(at, "}")) {
        if (take_word(at, "axis=")) {
            quant->axis = (int32_t)take_number(at);
        } else if (take_word(at, "block=")) {
            quant->block_size = (int32_t)take_number(at);
        } else {
            scales[quant->count] = (float)take_number(at);
            zero_points[quant->count++] = take_word(at, "@") ? (int32_t)take_number(at) : 0;
        }
    }
    return quant;
}

static tn_type take_type(const char **at) {
    tn_type type = {TN_F32};
    take_word(at, "const ");
    while (!take_word(at, test_format("%s[", tn_dtype_name(type.dtype))))
        if (++type.dtype > TN_C128)
            ck_abort_msg("expected a type at \"%s\"", *at);
    while (!take_word(at, "]")) {
        if (take_word(at, "*"))
            type.shape.rank = TN_UNKNOWN;
        else
            type.shape.dims[type.shape.rank++] =
                take_word(at, "?") ? TN_UNKNOWN : (int64_t)take_number(at);
        take_word(at, ",");
    }
    type.quant = take_word(at, "{") ? take_quantization(at) : NULL;
    return type;
}

tn_type test_type(const char *text) {
    return take_type(&text);
}

/* A complex tensor is written and compared as twice as many real numbers. */
static tn_dtype real_dtype(const tn_tensor *tensor) {
    const tn_dtype dtype = tn_tensor_type(tensor)->dtype;
    return dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype;
}

static size_t real_count(const tn_tensor *tensor) {
    const tn_type *type = tn_tensor_type(tensor);
    return (size_t)tn_shape_count(&type->shape) * (real_dtype(tensor) == type->dtype ? 1 : 2);
}

void test_fill_random(tn_tensor *tensor, const double *bounds) {
    const tn_dtype dtype = real_dtype(tensor);
    const double low = bounds ? bounds[0] : -1, high = bounds ? bounds[1] : 1;
    void *data = tn_tensor_data(tensor);
    for (size_t i = 0, count = real_count(tensor); i < count; i++) {
        if (tn_dtype_is_float(dtype))
            tn_store_number(dtype, data, i, low + (high - low) * test_random() / UINT32_MAX);
        else if (bounds)
            tn_store_integer(dtype, data, i, test_random_in((int64_t)low, (int64_t)high));
        else if (dtype == TN_BOOL)
            tn_store_integer(dtype, data, i, test_random() & 1);
        else
            tn_store_integer(dtype, data, i, test_random_in(INT64_MIN, INT64_MAX));
    }
}

static void store_element(tn_tensor *tensor, size_t index, const char **at) {
    const tn_dtype dtype = real_dtype(tensor);
    if (tn_dtype_is_float(dtype)) {
        tn_store_number(dtype, tn_tensor_data(tensor), index, take_number(at));
        return;
    }
    char *end; /* strtoull takes a minus sign too, and keeps all 64 bits */
    tn_store_integer(dtype, tn_tensor_data(tensor), index, (int64_t)strtoull(*at, &end, 10));
    if (end == *at)
        ck_abort_msg("expected an integer at \"%s\"", *at);
    *at = end;
}

tn_tensor *test_tensor(const char *text) {
    const char *at = text;
    const tn_type type = take_type(&at);
    tn_tensor *tensor;
    ASSERT_OK(tn_tensor_create(test_runtime, &type, &tensor, &test_error));
    TEST_KEEP(tensor, tensor);
    if (take_word(&at, "random")) {
        double bounds[2];
        const bool bounded = *skip_spaces(at) != '\0';
        for (size_t i = 0; bounded && i < 2; i++)
            bounds[i] = take_number(&at);
        test_fill_random(tensor, bounded ? bounds : NULL);
    } else if (*skip_spaces(at)) {
        const char *first = skip_spaces(at);
        const bool fills = !*skip_spaces(first + strcspn(first, " \n"));
        for (size_t i = 0, count = real_count(tensor); i < count; i++) {
            at = fills ? first : at;
            store_element(tensor, i, &at);
        }
        ck_assert_msg(fills || !*skip_spaces(at), "too many elements in \"%s\"", text);
    }
    return tensor;
}

static const char *describe(const tn_tensor *tensor) {
    const tn_type *type = tn_tensor_type(tensor);
    const char *text = test_format("%s[", tn_dtype_name(type->dtype));
    for (int32_t i = 0; i < type->shape.rank; i++)
        text = test_format("%s%s%lld", text, i ? "," : "", (long long)type->shape.dims[i]);
    return test_format("%s%s]", text, type->shape.rank < 0 ? "*" : "");
}

void test_assert_same(const tn_tensor *got, const tn_tensor *expected, double tolerance) {
    const tn_dtype dtype = real_dtype(expected);
    const void *got_data = tn_tensor_data(got), *expected_data = tn_tensor_data(expected);
    ck_assert_str_eq(describe(got), describe(expected));
    for (size_t i = 0, count = real_count(expected); i < count; i++) {
        const double a = tn_load_number(dtype, got_data, i);
        const double b = tn_load_number(dtype, expected_data, i);
        const bool same =
            tn_dtype_is_float(dtype)
                ? a == b || (isnan(a) && isnan(b)) ||
                      (isfinite(b) && fabs(a - b) <= tolerance * (1 + fabs(b)))
                : tn_load_integer(dtype, got_data, i) == tn_load_integer(dtype, expected_data, i);
        if (!same)
            ck_abort_msg("element %zu of %s is %.9g, and should be %.9g", i, describe(got), a, b);
    }
}

void test_assert_tensor(const tn_tensor *got, const char *expected) {
    test_assert_same(got, test_tensor(expected), 1e-5);
}
