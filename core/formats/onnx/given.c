#include "formats/onnx/given.h"

#include "graph/value.h"

#if TN_BUILD_OS

static tn_status count_contents(tn_model *model, const char *name, tn_bytes contents,
                                tn_error *err) {
    if (!name || (contents.size && !contents.data))
        return tn_fail(err, TN_ERROR_ARGUMENT, "given weights and files need a name and contents");
    model->given_bytes += contents.size;
    return TN_OK;
}

tn_status tn_onnx_given_begin(tn_model *model, tn_onnx_given *given, tn_error *err) {
    const tn_onnx_options *options = &given->options;
    if ((options->weight_count && !options->weights) || (options->file_count && !options->files) ||
        (options->fed_count && !options->fed))
        return tn_fail(err, TN_ERROR_ARGUMENT, "a list in the options has a count, but is NULL");
    for (size_t i = 0; i < options->weight_count; i++)
        TN_TRY(count_contents(model, options->weights[i].name, options->weights[i].contents, err));
    for (size_t i = 0; i < options->file_count; i++)
        TN_TRY(count_contents(model, options->files[i].name, options->files[i].contents, err));
    for (size_t i = 0; i < options->fed_count; i++)
        if (!options->fed[i])
            return tn_fail(err, TN_ERROR_ARGUMENT, "a name to be fed is NULL");
    model->given = given;
    given->was_found = tn_arena_alloc(&model->arena, options->weight_count + 1, sizeof(bool), err);
    return given->was_found ? TN_OK : TN_ERROR_MEMORY;
}

tn_status tn_onnx_given_end(tn_model *model, tn_status status, tn_error *err) {
    const tn_onnx_given *given = model->given;
    model->given = NULL;
    TN_TRY(status);
    const tn_onnx_options *options = &given->options;
    if ((options->weight_count || options->fed_count) && strcmp(model->format, "onnx") != 0 &&
        strcmp(model->format, "ort") != 0)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "a %s model has no initializers to replace",
                       model->format);
    for (size_t i = 0; i < options->weight_count; i++)
        if (!given->was_found[i] && !options->weights[i].is_optional)
            return tn_fail(err, TN_ERROR_NOT_FOUND, "no initializer is called \"%s\"",
                           options->weights[i].name);
    return TN_OK;
}

/* Of several with one name, the last counts. */
const tn_onnx_weights *tn_onnx_find_weights(tn_onnx_reader *reader, tn_proto name) {
    const tn_onnx_given *given = reader->e.model->given;
    const tn_onnx_weights *found = NULL;
    for (size_t i = 0; given && i < given->options.weight_count; i++) {
        if (tn_proto_is(name, given->options.weights[i].name)) {
            given->was_found[i] = true;
            found = &given->options.weights[i];
        }
    }
    return found;
}

/* Contents that last as long as the model. */
static const void *keep(tn_emitter *e, tn_bytes contents) {
    if (e->model->given->options.ownership != TN_COPY || contents.size == 0)
        return contents.data;
    void *copy = tn_emit_alloc(e, contents.size, 1);
    return copy ? memcpy(copy, contents.data, contents.size) : NULL;
}

tn_value *tn_onnx_given_constant(tn_onnx_reader *reader, const tn_onnx_weights *weights,
                                 const tn_type *declared) {
    tn_emitter *e = &reader->e;
    const tn_type type = {weights->dtype, .shape = weights->shape};
    const tn_proto name = {(const uint8_t *)weights->name, strlen(weights->name)};
    if (!tn_onnx_ok(reader) || !tn_emit_check(e, tn_type_check(&type, TN_ERROR_ARGUMENT, e->err)))
        return tn_emit_placeholder(e);
    if (tn_is_string(type.dtype))
        return tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "initializer \"%s\" cannot be given strings",
                            weights->name);
    if (declared->dtype != type.dtype || !tn_shape_equal(&declared->shape, &type.shape))
        return tn_emit_fail(e, TN_ERROR_ARGUMENT,
                            "initializer \"%s\" is %s%pS in the model, not %s%pS", weights->name,
                            tn_dtype_name(declared->dtype), (const void *)&declared->shape,
                            tn_dtype_name(type.dtype), (const void *)&type.shape);
    return tn_emit_constant(e, tn_onnx_string(reader, name), &type, keep(e, weights->contents),
                            weights->contents.size);
}

static tn_proto without_dot(tn_proto path) {
    while (path.size > 2 && memcmp(path.data, "./", 2) == 0)
        path = (tn_proto){path.data + 2, path.size - 2};
    return path;
}

bool tn_onnx_given_file(tn_onnx_reader *reader, tn_proto location, tn_mapping *bytes) {
    const tn_onnx_given *given = reader->e.model->given;
    for (size_t i = 0; given && i < given->options.file_count; i++) {
        const tn_onnx_file *file = &given->options.files[i];
        const tn_proto name = {(const uint8_t *)file->name, strlen(file->name)};
        if (tn_proto_equal(without_dot(name), without_dot(location))) {
            *bytes = (tn_mapping){keep(&reader->e, file->contents), file->contents.size};
            return true;
        }
    }
    return false;
}

#endif
