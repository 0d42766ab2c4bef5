/* tn_tensor_load and tn_tensor_save: which format a tensor file has. */
#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/tensor/npy.h"
#include "formats/tensor/other_file.h"

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && tn_equal_ignoring_case(dot, extension);
}

static bool is_zip(tn_mapping bytes) {
    return bytes.size >= 4 && memcmp(bytes.data, "PK\3\4", 4) == 0;
}

static tn_status read_tensor(tn_runtime *runtime, const char *path, tn_mapping bytes, tn_kind kind,
                             tn_tensor **tensor, tn_error *err) {
    if (is_zip(bytes))
        return tn_fail(
            err, TN_ERROR_FORMAT,
            "this is a zip archive, such as a .npz file; save one array with numpy.save");
        /* Protobuf has no signature, so it is what remains. */
#if TN_BUILD_ONNX
    if (!tn_npy_recognize(bytes) && !has_extension(path, ".npy"))
        return tn_onnx_read_tensor(runtime, bytes, kind, tensor, err);
#else
    (void)kind;
#endif
    if (kind & TN_KIND_SEQUENCE)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a .npy file cannot hold a sequence");
    return tn_npy_read(runtime, bytes, tensor, err);
}

/* A file that is no tensor at all should not be called a damaged one. */
static tn_status explain(const char *path, tn_mapping bytes, tn_error *err) {
    const char *description = TN_BUILD_OS ? tn_describe_other_file(bytes) : NULL;
    if (description)
        return tn_fail(err, TN_ERROR_FORMAT, "is not a .npy or .pb file, but %s", description);
    if (has_extension(path, ".pb"))
        return TN_ERROR_FORMAT;
    return tn_fail(err, TN_ERROR_FORMAT, "is not a .npy file; save one array with numpy.save");
}

static tn_status read_or_explain(tn_runtime *runtime, const char *path, tn_mapping bytes,
                                 tn_kind kind, tn_tensor **tensor, tn_error *err) {
    const tn_status status = read_tensor(runtime, path, bytes, kind, tensor, err);
    return status == TN_ERROR_FORMAT && !tn_npy_recognize(bytes) && !is_zip(bytes)
               ? explain(path, bytes, err)
               : status;
}

tn_status tn_tensor_load_memory(tn_runtime *runtime, const void *data, size_t size, tn_kind kind,
                                tn_tensor **tensor, tn_error *err) {
    if (tensor)
        *tensor = NULL;
    if (!runtime || !data || !tensor)
        return tn_fail(err, TN_ERROR_ARGUMENT, "tn_tensor_load_memory: an argument is NULL");
    return read_or_explain(runtime, "", (tn_mapping){data, size}, kind, tensor, err);
}

tn_status tn_tensor_load(tn_runtime *runtime, const char *path, tn_kind kind, tn_tensor **tensor,
                         tn_error *err) {
    if (tensor)
        *tensor = NULL;
    if (!runtime || !path || !tensor)
        return tn_fail(err, TN_ERROR_ARGUMENT, "tn_tensor_load: an argument is NULL");
    tn_mapping bytes = {0};
    tn_status status = tn_map_file(path, &bytes, err);
    if (status == TN_OK) {
        status = read_or_explain(runtime, path, bytes, kind, tensor, err);
        tn_unmap_file(&bytes);
    }
    return tn_context(err, status, "%s", path);
}

tn_status tn_tensor_save(const tn_tensor *tensor, const char *path, tn_error *err) {
    if (!tensor || !path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "tn_tensor_save: an argument is NULL");
    return tn_npy_write(&tn_tensor_runtime(tensor)->heap, tensor, path, err);
}
