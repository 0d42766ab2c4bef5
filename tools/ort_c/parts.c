/* The parts of a model that a program gives in memory, and loading the model with them. */
#include "compat.h"
#include "tenon/onnx.h"

/* Takes over the value, and moves `end` on. */
static OrtStatus *append(ort_part ***end, ort_part_kind kind, const char *name, OrtValue *value) {
    const size_t size = strlen(name) + 1;
    ort_part *part = malloc(sizeof *part + size);
    if (!part) {
        ort_ReleaseValue(value);
        return ort_out_of_memory();
    }
    *part = (ort_part){NULL, kind, value};
    memcpy(part->name, name, size);
    while (**end)
        *end = &(**end)->next;
    **end = part;
    return NULL;
}

OrtStatus *ort_parts_add(ort_part **parts, ort_part_kind kind, const char *name,
                         const OrtValue *tensor) {
    ORT_TRY(ort_tensor_check(tensor));
    if (!name || !name[0])
        return ort_fail(ORT_INVALID_ARGUMENT, "an initializer or a file needs a name");
    return append(&parts, kind, name, ort_value_retain(tensor));
}

OrtStatus *ort_parts_add_bytes(ort_part **parts, ort_part_kind kind, const char *name,
                               const void *data, size_t size) {
    OrtValue *bytes;
    ORT_TRY(ort_CreateTensorWithDataAsOrtValue(NULL, (void *)data, size, &(int64_t){(int64_t)size},
                                               1, ort_element_type(TN_U8), &bytes));
    OrtStatus *status = ort_parts_add(parts, kind, name, bytes);
    ort_ReleaseValue(bytes);
    return status;
}

OrtStatus *ort_parts_add_all(ort_part **parts, const ort_part *from, OrtAllocator *allocator) {
    for (; from; from = from->next) {
        const OrtValue *tensor = from->tensor;
        OrtValue *kept = allocator ? NULL : ort_value_retain(tensor);
        if (!kept)
            ORT_TRY(
                ort_tensor_create(allocator, tensor->dtype, &tensor->shape, tensor->data, &kept));
        ORT_TRY(append(&parts, from->kind, from->name, kept));
    }
    return NULL;
}

void ort_parts_release(ort_part *parts) {
    while (parts) {
        ort_part *next = parts->next;
        ort_ReleaseValue(parts->tensor);
        free(parts);
        parts = next;
    }
}

/* ---- The options' entries ---- */

OrtStatus *ort_AddInitializer(OrtSessionOptions *options, const char *name, const OrtValue *value) {
    return ort_parts_add(&options->parts, ORT_PART_SHARED_INITIALIZER, name, value);
}

OrtStatus *ort_AddExternalInitializers(OrtSessionOptions *options, const char *const *names,
                                       const OrtValue *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        ORT_TRY(ort_parts_add(&options->parts, ORT_PART_INITIALIZER, names[i], values[i]));
    return NULL;
}

OrtStatus *ort_AddExternalInitializersFromFilesInMemory(OrtSessionOptions *options,
                                                        const os_char *const *names,
                                                        char *const *contents, const size_t *sizes,
                                                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *name;
        ORT_TRY(ort_to_utf8(names[i], &name));
        OrtStatus *status =
            ort_parts_add_bytes(&options->parts, ORT_PART_FILE, name, contents[i], sizes[i]);
        free(name);
        ORT_TRY(status);
    }
    return NULL;
}

/* ---- Loading ---- */

static void describe_parts(const ort_part *part, tn_onnx_weights *weights, tn_onnx_file *files,
                           tn_onnx_options *options) {
    options->weights = weights;
    options->files = files;
    for (; part; part = part->next) {
        const OrtValue *tensor = part->tensor;
        const tn_bytes contents = {tensor->data, ort_tensor_bytes(tensor)};
        if (part->kind == ORT_PART_MODEL)
            options->contents = contents;
        else if (part->kind == ORT_PART_FILE)
            files[options->file_count++] = (tn_onnx_file){part->name, contents};
        else
            weights[options->weight_count++] =
                (tn_onnx_weights){part->name, tensor->dtype, tensor->shape, contents,
                                  .is_optional = part->kind == ORT_PART_SHARED_INITIALIZER};
    }
}

OrtStatus *ort_session_load(const OrtSession *session, const char *const *fed, size_t fed_count,
                            tn_model **model) {
    tn_onnx_options options = {sizeof options,
                               session->path,
                               .ownership = TN_BORROW,
                               .folder = session->data_folder,
                               .fed = fed,
                               .fed_count = fed_count};
    size_t room = 1;
    tn_error err;
    for (const ort_part *part = session->parts; part; part = part->next)
        room++;
    tn_onnx_weights *weights = calloc(room, sizeof *weights);
    tn_onnx_file *files = calloc(room, sizeof *files);
    OrtStatus *status = weights && files ? NULL : ort_out_of_memory();
    if (!status) {
        describe_parts(session->parts, weights, files, &options);
        status = ort_status(tn_model_load_onnx(session->runtime, &options, model, &err), &err);
    }
    free(weights);
    free(files);
    return status;
}
