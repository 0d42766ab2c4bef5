#include "data/array.h"

#include "elements.h"

#include <errno.h>
#include <math.h>

static char family(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->family;
}

/* NumPy makes f64 and i64 unless it is told otherwise, so those say nothing about what was meant.
 * Narrower integers for a float or quantized input are most likely another model's stored values.
 */
static bool is_convertible(tn_dtype from, const tn_type *to) {
    if (family(from) == 'f')
        return family(to->dtype) == 'f' || to->quant;
    if (strchr("cs", family(from)) || strchr("cs", family(to->dtype)) || from == TN_BOOL)
        return family(from) == family(to->dtype);
    if (from == TN_I64)
        return true;
    return family(to->dtype) != 'f' &&
           (!to->quant || tn_dtype_size(from) >= 4 || family(from) == family(to->dtype));
}

static bool fit_shape(const tn_shape *given, const tn_shape *wanted, tn_shape *shape) {
    *shape = *given;
    if (tn_shape_fits(shape, wanted))
        return true;
    if (wanted->rank == 0) {
        *shape = *wanted;
        return given->rank == 1 && given->dims[0] == 1;
    }
    if (given->rank + 1 != wanted->rank)
        return false;
    *shape = (tn_shape){wanted->rank, {1}};
    memcpy(shape->dims + 1, given->dims, (size_t)given->rank * sizeof *given->dims);
    return tn_shape_fits(shape, wanted);
}

/* False if the number does not fit. */
static bool convert_number(const cli_array *from, const cli_array *to, size_t index) {
    const double number = cli_stored(from, index);
    if (!tn_dtype_is_integer(from->type.dtype)) {
        cli_set_real(to, index, number);
        return to->type.quant ? !isnan(number) : isinf(number) || !isinf(cli_stored(to, index));
    }
    if (tn_dtype_is_float(to->type.dtype))
        cli_set_stored(to, index, number);
    else
        cli_set_integer(to, index, tn_load_integer(from->type.dtype, from->data, index));
    return cli_stored(to, index) == number && (to->type.dtype != TN_BOOL || number <= 1);
}

static tn_status adapt(tn_runtime *runtime, const tn_tensor *given, const tn_type *wanted,
                       tn_tensor **adapted, tn_error *err) {
    const cli_array from = cli_tensor_array(given);
    tn_type type = {wanted->dtype, TN_KIND_TENSOR, .quant = wanted->quant};
    const bool fits = fit_shape(&from.type.shape, &wanted->shape, &type.shape);
    if (!fits || (from.type.dtype != type.dtype && !is_convertible(from.type.dtype, wanted)))
        return cli_fail(err, "wrong %s: the file holds %s, and the model takes %s",
                        fits ? "type" : "shape", cli_type_text(&from.type).text,
                        cli_type_text(wanted).text);
    if (from.type.dtype == type.dtype)
        return cli_copy_array(runtime, &(cli_array){type, from.data}, adapted, err);
    TRY(tn_tensor_create(runtime, &type, adapted, err));
    const cli_array to = cli_tensor_array(*adapted);
    for (size_t i = 0, count = cli_number_count(&from); i < count; i++)
        if (!convert_number(&from, &to, i))
            return cli_fail(err, "element %zu is %s, which does not fit the model's %s", i,
                            cli_stored_text(&from, i).text, tn_dtype_name(type.dtype));
    return TN_OK;
}

tn_status cli_adapt_tensor(tn_runtime *runtime, const tn_type *wanted, tn_tensor **tensor,
                           tn_error *err) {
    tn_tensor *adapted = NULL;
    const tn_status status = adapt(runtime, *tensor, wanted, &adapted, err);
    tn_tensor_release(*tensor);
    if (status != TN_OK)
        tn_tensor_release(adapted);
    *tensor = status == TN_OK ? adapted : NULL;
    return status;
}

tn_status cli_read_raw(tn_runtime *runtime, FILE *file, cli_input *input, tn_error *err) {
    tn_type type = {input->type.dtype, TN_KIND_TENSOR, input->type.shape, input->type.quant};
    os_file_facts facts;
    const int64_t size = os_describe_file(file, &facts) ? (int64_t)facts.size : -1;
    int64_t *unknown = NULL;
    for (int32_t axis = 0; axis < type.shape.rank; axis++)
        if (type.shape.dims[axis] == TN_UNKNOWN)
            *(unknown = &type.shape.dims[axis]) = 1;
    const int64_t unit = tn_shape_bytes(&type.shape, type.dtype);
    if (unit < 0)
        return cli_fail(err, "raw bytes need a shape, which --shape gives");
    if (unknown && unit > 0)
        *unknown = size / unit;
    if (tn_shape_bytes(&type.shape, type.dtype) != size)
        return cli_fail(err, "it has %lld bytes where %s takes %s%lld", (long long)size,
                        cli_type_text(&input->type).text, unknown ? "a multiple of " : "",
                        (long long)unit);
    TRY(tn_tensor_create(runtime, &type, &input->tensor, err));
    uint8_t *bytes = tn_tensor_data(input->tensor);
    rewind(file);
    if (size > 0 && fread(bytes, (size_t)size, 1, file) != 1)
        return cli_fail(err, "%s", strerror(errno));
    for (int64_t i = 0; type.dtype == TN_BOOL && i < size; i++)
        bytes[i] = bytes[i] != 0;
    return TN_OK;
}
