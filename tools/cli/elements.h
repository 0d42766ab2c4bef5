/* Single elements of host tensors, as numbers. A complex element counts as two. */
#ifndef TENON_CLI_ELEMENTS_H
#define TENON_CLI_ELEMENTS_H

#include "support.h"

/* A tensor or a running value, with a full shape. */
typedef struct cli_array {
    tn_type type;
    void *data;
} cli_array;

static inline cli_array cli_tensor_array(const tn_tensor *tensor) {
    return (cli_array){*tn_tensor_type(tensor), tn_tensor_data(tensor)};
}

static inline cli_array cli_value_array(const tn_value *value) {
    return (cli_array){cli_value_type(value), value->data};
}

/* A new tensor that holds a copy. */
tn_status cli_copy_array(tn_runtime *runtime, const cli_array *array, tn_tensor **copy,
                         tn_error *err);

size_t cli_number_count(const cli_array *array);

/* The number that is stored, and the one that it stands for if the array is quantized. */
double cli_stored(const cli_array *array, size_t index);
double cli_real(const cli_array *array, size_t index);

/* Integer types round to nearest and saturate. */
void cli_set_stored(const cli_array *array, size_t index, double number);
void cli_set_real(const cli_array *array, size_t index, double number);

/* Keeps the low bits. */
void cli_set_integer(const cli_array *array, size_t index, int64_t number);

/* The least and the greatest number of an integer or bool type. */
void cli_integer_range(tn_dtype dtype, double *least, double *greatest);

/* An element of a string tensor that owns its text, which is therefore terminated. */
static inline const char *cli_string_element(const cli_array *array, size_t index) {
    const tn_string *string = (const tn_string *)array->data + index;
    return string->size ? string->data : "";
}

/* The stored number, with integers exact, or the start of a string in quotes. */
cli_text cli_stored_text(const cli_array *array, size_t index);

#endif
