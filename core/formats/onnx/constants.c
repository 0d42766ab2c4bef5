/* Initializers and tensor attributes, whose contents stay in the model's file or beside it. */
#include "base/text.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/given.h"
#include "graph/files.h"

static tn_proto external_entry(tn_proto tensor, const char *key) {
    tn_proto entry;
    while (tn_proto_next_child(&tensor, TENSOR_EXTERNAL_DATA, &entry))
        if (tn_proto_is(tn_proto_child(entry, ENTRY_KEY), key))
            break;
    return tn_proto_child(entry, ENTRY_VALUE);
}

/* Leaves `number` alone if there is no such entry. */
static tn_status external_number(tn_proto tensor, const char *key, int64_t *number, tn_error *err) {
    const tn_proto text = external_entry(tensor, key);
    if (text.size)
        *number = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '0' || text.data[i] > '9' || !tn_checked_mul(*number, 10, number) ||
            !tn_checked_add(*number, text.data[i] - '0', number))
            return tn_fail(err, TN_ERROR_FORMAT, "its %s \"%.*s\" is not a number of bytes", key,
                           TN_PROTO_TEXT(text));
    return TN_OK;
}

static const char *given_folder(const tn_model *model) {
    const char *folder = TN_BUILD_OS && model->given ? model->given->options.folder : NULL;
    return folder && folder[0] ? folder : NULL;
}

static tn_status path_for(const tn_model *model, tn_bytes name, char **path, tn_error *err) {
    const char *folder = given_folder(model);
    if (!folder)
        return tn_model_path_for(model, name, path, err);
    const size_t size = strlen(folder) + name.size + sizeof "/";
    if (!(*path = tn_alloc(model->heap, size, 1, err)))
        return TN_ERROR_MEMORY;
    memcpy(*path + tn_format(*path, size, "%s/", folder), name.data, name.size);
    return TN_OK;
}

/* The real path of a name in the model's file, on the heap. */
static tn_status resolve(const tn_model *model, tn_bytes name, char **resolved, tn_error *err) {
    char *path;
    TN_TRY(path_for(model, name, &path, err));
    const tn_status status = tn_resolve_path(model->heap, path, resolved, err);
    tn_free(model->heap, path);
    return status;
}

static bool lies_in(const char *path, const char *folder, size_t length) {
    return strncmp(path, folder, length) == 0 &&
           (tn_is_separator(path[length]) || tn_is_separator(folder[length - 1]));
}

/* Links may lead within the model's folder, or within the one where the model's own link leads:
 * that is how download caches keep their files. */
static tn_status read_beside_model(tn_model *model, tn_proto location, tn_mapping *bytes,
                                   tn_error *err) {
    const char *model_path = model->files[0].path;
    if (!model_path && !given_folder(model))
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "a model in memory cannot refer to a file");
    if (!tn_path_stays_inside(tn_proto_chars(location), location.size))
        return tn_fail(err, TN_ERROR_FORMAT, "the path leaves the model's folder");
    char *path = NULL;
    char *folder = NULL;
    char *real_model = NULL;
    const tn_bytes name = {location.data, location.size};
    tn_status status = resolve(model, name, &path, err);
    if (status == TN_OK)
        status = resolve(model, (tn_bytes){".", 1}, &folder, err);
    if (status == TN_OK && model_path)
        status = tn_resolve_path(model->heap, model_path, &real_model, err);
    if (status == TN_OK && !lies_in(path, folder, strlen(folder)) &&
        !(real_model && lies_in(path, real_model, tn_folder_length(real_model))))
        status = tn_fail(err, TN_ERROR_FORMAT, "a link leaves the model's folder");
    if (status == TN_OK)
        status = tn_model_add_file(model, path, name, bytes, err);
    tn_free(model->heap, path);
    tn_free(model->heap, folder);
    tn_free(model->heap, real_model);
    return status;
}

static tn_status external_data(tn_onnx_reader *reader, tn_proto tensor, const tn_type *type,
                               tn_bytes *data, tn_error *err) {
    if (tn_is_string(type->dtype))
        return tn_fail(err, TN_ERROR_FORMAT, "strings cannot be external data");
    const tn_proto location = external_entry(tensor, "location");
    tn_mapping *file =
        tn_name_map_get(&reader->data_files, tn_proto_chars(location), location.size);
    if (!file) {
        file = tn_onnx_scratch(reader, 1, sizeof *file);
        if (!file)
            return reader->e.status;
        const tn_status status = TN_BUILD_OS && tn_onnx_given_file(reader, location, file)
                                     ? reader->e.status
                                     : read_beside_model(reader->e.model, location, file, err);
        TN_TRY(tn_context(err, status, "external data \"%.*s\"", TN_PROTO_TEXT(location)));
        TN_TRY(tn_name_map_put(&reader->data_files, tn_proto_chars(location), location.size, file,
                               err));
    }
    int64_t offset = 0;
    int64_t length = tn_onnx_stored_bytes(tensor, type);
    TN_TRY(external_number(tensor, "offset", &offset, err));
    TN_TRY(external_number(tensor, "length", &length, err));
    if (!tn_range_fits((uint64_t)offset, (uint64_t)length, file->size))
        return tn_fail(err, TN_ERROR_FORMAT, "\"%.*s\" is too short for %lld bytes at offset %lld",
                       TN_PROTO_TEXT(location), (long long)length, (long long)offset);
    *data = (tn_bytes){length ? file->data + offset : tensor.data, (size_t)length};
    return tn_onnx_accept_data(tensor, type, &reader->e.model->arena, data, err);
}

tn_value *tn_onnx_constant(tn_onnx_reader *reader, tn_proto tensor, const char *name) {
    tn_emitter *e = &reader->e;
    if (!tn_onnx_ok(reader))
        return &e->placeholder;
    tn_type type;
    tn_bytes data = {0};
    tn_status status = tn_onnx_tensor_type(tensor, &type, e->err);
    if (status == TN_OK)
        status = tn_proto_integer(tensor, TENSOR_IS_EXTERNAL, 0)
                     ? external_data(reader, tensor, &type, &data, e->err)
                     : tn_onnx_tensor_data(tensor, &type, &e->model->arena, &data, e->err);
    tn_emit_check(e, tn_context(e->err, status, "tensor \"%s\"", name));
    return tn_emit_constant(e, name, &type, data.data, data.size);
}

static size_t read_sparse_dims(tn_proto sparse, int64_t *dims, size_t most) {
    size_t rank = 0;
    tn_proto_numbers numbers = {sparse, SPARSE_DIMS, TN_WIRE_VARINT};
    for (uint64_t length; rank < most && tn_proto_next_number(&numbers, &length);)
        dims[rank++] = (int64_t)length;
    return rank;
}

tn_status tn_onnx_sparse_type(tn_proto sparse, tn_type *type, tn_error *err) {
    TN_TRY(tn_onnx_tensor_type(tn_proto_child(sparse, SPARSE_VALUES), type, err));
    type->shape.rank = (int32_t)read_sparse_dims(sparse, type->shape.dims, TN_MAX_RANK);
    return TN_OK;
}

/* Spelled as a scatter, so that loading allocates nothing of the dense size. */
tn_value *tn_onnx_sparse_constant(tn_onnx_reader *reader, tn_proto sparse, const char *name) {
    tn_emitter *e = &reader->e;
    int64_t dims[TN_MAX_RANK + 1];
    tn_value *shape = tn_emit_ints(e, dims, read_sparse_dims(sparse, dims, TN_LENGTH(dims)));
    if (tn_onnx_narrow_of_tensor(tn_proto_child(sparse, SPARSE_VALUES)))
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "sparse tensor \"%s\" cannot have a narrow type",
                     name);
    tn_value *values = tn_onnx_constant(reader, tn_proto_child(sparse, SPARSE_VALUES), name);
    tn_value *indices = tn_onnx_constant(reader, tn_proto_child(sparse, SPARSE_INDICES), name);
    tn_value *zeros = BINARY(e, EXPAND, number_like(e, values, 0), shape);
    if (indices->shape.rank == 2)
        return TN_EMIT(e, SCATTER_ND, NULL, zeros, indices, values);
    return reshape(e, TN_EMIT(e, SCATTER_ELEMENTS, NULL, flatten(e, zeros), indices, values),
                   shape);
}

tn_value *tn_onnx_view_constant(tn_emitter *e, const tn_value *constant, const tn_type *type,
                                size_t offset) {
    const size_t size = (size_t)tn_shape_bytes(&type->shape, type->dtype);
    const void *data = size ? (const char *)constant->data + offset : "";
    /* Storage goes with its value, which may be dropped before the view is. */
    void *copy = constant->storage && size ? tn_emit_alloc(e, size, 1) : NULL;
    return tn_emit_constant(e, constant->name, type, copy ? memcpy(copy, data, size) : data, size);
}
