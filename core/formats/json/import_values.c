#include "formats/json/import_values.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/json/form.h"
#include "graph/allowance.h"
#include "graph/files.h"
#include "graph/value.h"

tn_status tn_json_open_weights(tn_json_source *source, const tn_json *weights) {
    if (!weights->item)
        return TN_OK;
    tn_model *model = source->model;
    const char *name, *own_path = model->files[0].path;
    TN_TRY(tn_json_string(weights, &name));
    if (!*name || strpbrk(name, "/\\") || tn_folder_length(name) > 0)
        return tn_json_expected(weights, "the name of a file in the model's own folder");
    if (!own_path)
        return tn_json_blame(weights, tn_fail(weights->err, TN_ERROR_UNSUPPORTED,
                                              "a model in memory cannot refer to a file"));
    const tn_bytes spelled = {name, strlen(name)};
    char *path = NULL;
    tn_mapping bytes;
    tn_status status = tn_model_path_for(model, spelled, &path, weights->err);
    if (status == TN_OK)
        status = tn_model_add_file(model, path, spelled, &bytes, weights->err);
    if (status == TN_OK)
        status = tn_safetensors_open(model->heap, bytes, &source->weights, weights->err);
    if (status == TN_OK &&
        !(source->used = tn_alloc(model->heap, source->weights.count, sizeof(bool), weights->err)))
        status = TN_ERROR_MEMORY;
    tn_free(model->heap, path);
    return tn_json_blame(weights, tn_context(weights->err, status, "%s", name));
}

void tn_json_close_weights(tn_json_source *source) {
    tn_model *model = source->model;
    for (size_t i = 0; source->used && i < source->weights.count; i++)
        model->files[model->file_count - 1].holds_more |= !source->used[i];
    tn_free(model->heap, source->used);
    tn_safetensors_close(&source->weights);
}

static const char *dtype_name(const void *list, size_t index) {
    (void)list;
    if (index == TN_DTYPE_NONE)
        return "";
    return tn_dtype_describe((tn_dtype)index)->family ? tn_dtype_name((tn_dtype)index) : NULL;
}

tn_status tn_json_dtype(const tn_json *at, int32_t *dtype) {
    return tn_json_choice(at, "type", (tn_names){dtype_name}, dtype);
}

/* ---- Contents ---- */

static const char *tensor_name(const void *list, size_t index) {
    const tn_safetensors *file = list;
    return index < file->count ? file->tensors[index].name : NULL;
}

static tn_status find_tensor(const tn_json_source *source, const tn_json *reference,
                             const tn_named_tensor **tensor) {
    static const char *const keys[] = {"tensor", NULL};
    const tn_json key = tn_json_member(reference, "tensor");
    const char *name;
    TN_TRY(tn_json_check_object(reference, tn_names_in(keys)));
    TN_TRY(tn_json_string(&key, &name));
    if (!source->weights.header)
        return tn_json_fail(&key, "the model names no \"weights\" file");
    *tensor = tn_safetensors_find(&source->weights, name);
    if (!*tensor)
        return tn_json_unknown(&key, "tensor", name, (tn_names){tensor_name, &source->weights});
    source->used[*tensor - source->weights.tensors] = true;
    return TN_OK;
}

static tn_status read_reference(const tn_json_source *source, const tn_json *at, tn_type *type,
                                const void **data) {
    const tn_named_tensor *tensor = NULL;
    TN_TRY(find_tensor(source, at, &tensor));
    if (type->dtype == TN_DTYPE_NONE)
        type->dtype = tensor->dtype;
    if (type->shape.rank == TN_UNKNOWN)
        type->shape = tensor->shape;
    if (!tn_safetensors_holds(tensor, type->dtype, &type->shape))
        return tn_json_fail(at, "tensor \"%s\" is %s%pS, where %s%pS is needed", tensor->name,
                            tn_dtype_name(tensor->dtype), (const void *)&tensor->shape,
                            tn_dtype_name(type->dtype), (const void *)&type->shape);
    *data = tensor->data;
    return TN_OK;
}

/* The shape of a nested list, going by its first items. */
static tn_status measure_list(const tn_json *at, tn_shape *shape) {
    shape->rank = 0;
    for (const cJSON *item = at->item; cJSON_IsArray(item); item = item->child) {
        if (shape->rank == TN_MAX_RANK)
            return tn_json_fail(at, "the lists are nested over %d deep", TN_MAX_RANK);
        shape->dims[shape->rank++] = cJSON_GetArraySize(item);
    }
    return TN_OK;
}

/* Runs twice: without `data` to prove that the lists are regular, so that the memory that they
 * claim is bounded by the file, and then to fill it. */
static tn_status read_list(const tn_json *at, const tn_shape *nesting, int32_t axis, tn_dtype dtype,
                           void *data, size_t *index) {
    if (axis == nesting->rank)
        return data ? tn_json_element(at, dtype, data, (*index)++) : TN_OK;
    if (!cJSON_IsArray(at->item) || (int64_t)tn_json_count(at) != nesting->dims[axis])
        return tn_json_fail(at, "expected a list of %lld, like the first",
                            (long long)nesting->dims[axis]);
    TN_JSON_EACH (item, at) {
        TN_TRY(read_list(&item, nesting, axis + 1, dtype, data, index));
    }
    return TN_OK;
}

static tn_status read_inline(const tn_json_source *source, const tn_json *at, tn_type *type,
                             const void **data) {
    const tn_dtype part = tn_part_type(type->dtype);
    tn_shape nesting;
    size_t index = 0;
    TN_TRY(measure_list(at, &nesting));
    TN_TRY(read_list(at, &nesting, 0, part, NULL, &index));
    if (type->shape.rank == TN_UNKNOWN) {
        type->shape = nesting;
        type->shape.rank -= part != type->dtype && nesting.rank > 0;
    }
    const size_t count = tn_part_count(type->dtype, &type->shape);
    if (tn_shape_count(&nesting) != (int64_t)count)
        return tn_json_fail(at, "there are %lld numbers, and %s%pS needs %zu",
                            (long long)tn_shape_count(&nesting), tn_dtype_name(type->dtype),
                            (const void *)&type->shape, count);
    if (nesting.rank > 1 && part == type->dtype && !tn_shape_equal(&nesting, &type->shape))
        return tn_json_fail(at, "the lists have the shape %pS, not %pS", (const void *)&nesting,
                            (const void *)&type->shape);
    void *memory = tn_arena_alloc(&source->model->arena,
                                  (size_t)tn_shape_bytes(&type->shape, type->dtype), 1, at->err);
    *data = memory;
    TN_TRY(memory ? read_list(at, &nesting, 0, part, memory, &index) : TN_ERROR_MEMORY);
    return tn_is_string(part) ? tn_strings_keep(&source->model->arena, memory, count, at->err)
                              : TN_OK;
}

tn_status tn_json_contents(tn_json_source *source, const tn_json *at, tn_type *type,
                           const void **data) {
    if (!at->item)
        return tn_json_expected(at, "a number, a list or {\"tensor\": NAME}");
    if (type->shape.rank != TN_UNKNOWN && tn_shape_count(&type->shape) < 0)
        return tn_json_fail(at, "the shape %pS is partial or too large",
                            (const void *)&type->shape);
    if (tn_dtype_is_block(type->dtype) && !cJSON_IsObject(at->item))
        return tn_json_expected(at, "{\"tensor\": NAME}, since blocks have no form as numbers");
    if (tn_is_string(type->dtype) && cJSON_IsObject(at->item))
        return tn_json_expected(at, "a string or a list of them");
    return cJSON_IsObject(at->item) ? read_reference(source, at, type, data)
                                    : read_inline(source, at, type, data);
}

/* ---- Types ---- */

static tn_status read_small_integer(const tn_json *object, const char *key, int32_t *number) {
    const tn_json member = tn_json_member(object, key);
    return member.item ? tn_json_element(&member, TN_I32, number, 0) : TN_OK;
}

static tn_status read_scales(tn_json_source *source, const tn_json *at, tn_quantization *quant) {
    tn_type type = {TN_F32, .shape = {TN_UNKNOWN}};
    const void *data = NULL;
    TN_TRY(tn_json_contents(source, at, &type, &data));
    quant->count = (size_t)tn_shape_count(&type.shape);
    quant->scales =
        (uintptr_t)data % sizeof(float) == 0
            ? data
            : tn_arena_copy(&source->model->arena, data, quant->count * sizeof(float), at->err);
    return quant->scales ? TN_OK : TN_ERROR_MEMORY;
}

static tn_status read_zero_points(tn_json_source *source, const tn_json *object,
                                  tn_quantization *quant) {
    const tn_json at = tn_json_member(object, "zero_point");
    if (!at.item)
        return TN_OK;
    tn_type type = {cJSON_IsObject(at.item) ? TN_DTYPE_NONE : TN_I32, .shape = {TN_UNKNOWN}};
    TN_TRY(tn_json_contents(source, &at, &type, &quant->zero_points));
    quant->zero_point_type = type.dtype;
    if (!tn_dtype_is_integer(type.dtype) || tn_shape_count(&type.shape) != (int64_t)quant->count)
        return tn_json_fail(&at, "expected %zu integers, one for each scale", quant->count);
    return TN_OK;
}

static tn_status read_quantization(tn_json_source *source, const tn_json *object, tn_type *type) {
    static const char *const keys[] = {"scale", "zero_point", "axis", "block_size", NULL};
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    tn_quantization *quant = tn_arena_alloc(&source->model->arena, 1, sizeof *quant, object->err);
    if (!quant)
        return TN_ERROR_MEMORY;
    type->quant = quant;
    const tn_json scale = tn_json_member(object, "scale");
    TN_TRY(read_scales(source, &scale, quant));
    TN_TRY(tn_model_spend(source->model, source->model, quant->count, object->err));
    TN_TRY(read_zero_points(source, object, quant));
    TN_TRY(read_small_integer(object, "axis", &quant->axis));
    return read_small_integer(object, "block_size", &quant->block_size);
}

tn_status tn_json_type(tn_json_source *source, const tn_json *object, tn_type *type) {
    const tn_json dtype = tn_json_member(object, "type"), kind = tn_json_member(object, "kind");
    const tn_json shape = tn_json_member(object, "shape");
    const tn_json quantization = tn_json_member(object, "quantization");
    int32_t dtype_number, kind_number = TN_KIND_TENSOR;
    TN_TRY(tn_json_dtype(&dtype, &dtype_number));
    if (kind.item)
        TN_TRY(tn_json_choice(&kind, "kind", tn_names_in(TN_JSON_KINDS), &kind_number));
    *type = (tn_type){(tn_dtype)dtype_number, (tn_kind)kind_number, {TN_UNKNOWN}};
    if (shape.item)
        TN_TRY(tn_json_shape(&shape, &type->shape));
    return quantization.item ? read_quantization(source, &quantization, type) : TN_OK;
}
