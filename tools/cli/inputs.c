#include "inputs.h"

#include "cases.h"
#include "elements.h"
#include "files.h"
#include "media/media.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

static char family(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->family;
}

/* NumPy makes f64 and i64 unless it is told otherwise, so those say nothing about what was meant.
 * Narrower integers for a float or quantized input are most likely another model's stored values.
 */
static bool is_convertible(tn_dtype from, const tn_type *to) {
    if (family(from) == 'f')
        return family(to->dtype) == 'f' || to->quant;
    if (family(from) == 'c' || family(to->dtype) == 'c' || from == TN_BOOL)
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

static tn_status load_array(const cli_session *session, const char *path, cli_input *input,
                            tn_error *err) {
    TRY(tn_tensor_load(session->runtime, path, input->type.kind, &input->tensor, err));
    if ((input->type.kind & TN_KIND_SEQUENCE) || !tn_tensor_is_present(input->tensor))
        return TN_OK;
    const tn_status status = cli_adapt_tensor(session->runtime, &input->type, &input->tensor, err);
    return cli_context(err, status, "%s", path);
}

/* The elements as they lie in memory. The file's size settles one unknown dimension, the last; any
 * before it are 1. */
static tn_status read_raw(const cli_session *session, FILE *file, cli_input *input, tn_error *err) {
    tn_type type = {input->type.dtype, TN_KIND_TENSOR, input->type.shape, input->type.quant};
    const long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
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
        return cli_fail(err,
                        "this is no .npy, .pb, image or sound file, and as raw data it has %ld "
                        "bytes where %s takes %s%lld",
                        size, cli_type_text(&input->type).text, unknown ? "a multiple of " : "",
                        (long long)unit);
    TRY(tn_tensor_create(session->runtime, &type, &input->tensor, err));
    uint8_t *bytes = tn_tensor_data(input->tensor);
    rewind(file);
    if (size > 0 && fread(bytes, (size_t)size, 1, file) != 1)
        return cli_fail(err, "%s", strerror(errno));
    for (long i = 0; type.dtype == TN_BOOL && i < size; i++)
        bytes[i] = bytes[i] != 0;
    return TN_OK;
}

#ifndef HAVE_PNG
#define cli_read_png NULL
#endif
#ifndef HAVE_JPEG
#define cli_read_jpeg NULL
#endif
#ifndef HAVE_SNDFILE
#define cli_read_sound NULL
#endif

typedef struct file_kind {
    const char *extension, *signature;
    const char *library; /* NULL for the files that libtenon reads */
    cli_reader *read;
    size_t offset; /* of the signature */
} file_kind;

static tn_status refuse_picture(const cli_session *session, FILE *file, cli_input *input,
                                tn_error *err) {
    (void)session, (void)file, (void)input;
    return cli_fail(err, "this picture is neither PNG nor JPEG; save it as one of those");
}

static const file_kind raw_kind = {.library = "", .read = read_raw};
static const file_kind file_kinds[] = {
    {".npy", "\x93NUMPY"},
    {".npz", "PK\3\4"},
    {".pb"},
    {"", "version https://git-lfs"}, /* so that the library names it */
    {".png", "\x89PNG", "libpng", cli_read_png},
    {".jpg", "\xff\xd8\xff", "libjpeg", cli_read_jpeg},
    {".jpeg", NULL, "libjpeg", cli_read_jpeg},
    {".wav", NULL, "libsndfile", cli_read_sound},
    {".flac", "fLaC", "libsndfile", cli_read_sound},
    {".ogg", "OggS", "libsndfile", cli_read_sound},
    {".mp3", NULL, "libsndfile", cli_read_sound},
    {".webp", "WEBPVP8", "", refuse_picture, 8},
    {".heic", "ftypheic", "", refuse_picture, 4},
    {".avif", "ftypavif", "", refuse_picture, 4},
    {".gif", "GIF89a", "", refuse_picture},
    {".bmp", NULL, "", refuse_picture},
    {".tif", NULL, "", refuse_picture},
    {".tiff", NULL, "", refuse_picture},
};

/* Pictures are often misnamed, so the contents count for more than the extension. Raw data can
 * start with anything, though. */
static const file_kind *find_kind(const char *path, FILE *file) {
    char start[32] = {0};
    if (cli_has_extension(path, ".bin") || cli_has_extension(path, ".raw") ||
        pread(fileno(file), start, sizeof start - 1, 0) < 0)
        return &raw_kind;
    for (const file_kind *kind = file_kinds; kind < file_kinds + LENGTH(file_kinds); kind++)
        if (kind->signature &&
            strncmp(start + kind->offset, kind->signature, strlen(kind->signature)) == 0)
            return kind;
    for (const file_kind *kind = file_kinds; kind < file_kinds + LENGTH(file_kinds); kind++)
        if (cli_has_extension(path, kind->extension))
            return kind;
    return &raw_kind;
}

static tn_status load_file(const cli_session *session, const char *path, cli_input *input,
                           tn_error *err) {
    if (cli_is_folder(path))
        return cli_fail(err, "%s: this is a folder, not a file", path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return cli_fail(err, "%s: %s", path, strerror(errno));
    const file_kind *kind = find_kind(path, file);
    tn_status status;
    if (!kind->library)
        status = load_array(session, path, input, err);
    else if (kind->read)
        status = cli_context(err, kind->read(session, file, input, err), "%s", path);
    else
        status = cli_fail(err, "%s: this build of tenon lacks %s", path, kind->library);
    fclose(file);
    return status;
}

/* Splits NAME=FILE. Either part may hold '=' too, so a file that exists decides. */
static const char *find_separator(const char *text) {
    if (cli_exists(text))
        return NULL;
    for (const char *equals = strchr(text, '='); equals; equals = strchr(equals + 1, '='))
        if (cli_exists(equals + 1))
            return equals;
    return strchr(text, '=');
}

static tn_status load_argument(cli_model *model, const char *text, tn_error *err) {
    const char *equals = find_separator(text);
    cli_input *input = model->inputs;
    if (equals)
        TRY(cli_find_input(model, text, (size_t)(equals - text), &input, err));
    while (!equals && input < model->inputs + model->input_count && input->tensor)
        input++;
    if (input == model->inputs + model->input_count)
        return cli_fail(err, "%s: one file too many: the model has %zu input%s", text,
                        model->input_count, model->input_count == 1 ? "" : "s");
    if (input->tensor)
        return cli_fail(err, "input '%s' is given twice", input->name);
    const tn_status status = load_file(model->session, equals ? equals + 1 : text, input, err);
    return cli_context(err, status, "input '%s'", input->name);
}

tn_status cli_load_inputs(cli_model *model, tn_error *err) {
    const cli_args *args = model->session->args;
    /* The files with names go first, and the others fill the inputs that are left, in order. */
    for (int named = 1; named >= 0; named--)
        for (size_t i = 0; i < args->inputs.count; i++)
            if ((find_separator(args->inputs.items[i]) != NULL) == named)
                TRY(load_argument(model, args->inputs.items[i], err));
    if (args->shapes.count == 0 && cli_is_case(model->path))
        TRY(cli_load_case_inputs(model, model->path, err));
    return TN_OK;
}

/* In 0..1, which suits logarithms and roots too. */
static double next_random(uint64_t *state) {
    return ldexp((double)(cli_random(state) >> 40) + 0.5, -24);
}

/* Whether the value picks elements of a table, in which case 0 is the one index sure to be valid.
 */
static bool is_index(const tn_graph *graph, const tn_value *value) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        const tn_op_info *op = tn_op_describe(node->op);
        if (tn_node_input(node, 1) == value &&
            (strstr(op->name, "Gather") || strstr(op->name, "Scatter")))
            return true;
    }
    return false;
}

static void fill(const cli_array *array, bool indexes, uint64_t seed) {
    const tn_dtype dtype = array->type.dtype;
    /* Other wide integers are masks, counts, sizes or divisors, for all of which 1 will do. */
    const bool plain = dtype == TN_BOOL || (tn_dtype_is_integer(dtype) && !array->type.quant &&
                                            (indexes || tn_dtype_size(dtype) >= 4));
    double least = 0, greatest = 1;
    if (plain)
        least = greatest = indexes ? 0 : 1;
    else if (tn_dtype_is_integer(dtype))
        cli_integer_range(dtype, &least, &greatest);
    for (size_t i = 0, count = cli_number_count(array); i < count; i++)
        cli_set_stored(array, i, least + (greatest - least) * next_random(&seed));
}

tn_status cli_generate_inputs(cli_model *model, tn_error *err) {
    for (size_t i = 0; i < model->input_count; i++) {
        cli_input *input = &model->inputs[i];
        tn_type type = input->type;
        if (input->tensor || type.kind != TN_KIND_TENSOR)
            continue;
        if (type.shape.rank == TN_UNKNOWN)
            return cli_fail(err, "input '%s' has no declared shape; give it -i or --shape",
                            input->name);
        type.shape = cli_smallest_shape(&type.shape);
        if (!tn_shape_equal(&type.shape, &input->type.shape))
            cli_complain("input '%s' is %s, so using %s; --shape sets another", input->name,
                         cli_shape_text(&input->type.shape).text, cli_shape_text(&type.shape).text);
        TRY(tn_tensor_create(model->session->runtime, &type, &input->tensor, err));
        const cli_array array = cli_tensor_array(input->tensor);
        fill(&array, is_index(model->graph, model->graph->inputs[i]), i + 1);
    }
    return TN_OK;
}
