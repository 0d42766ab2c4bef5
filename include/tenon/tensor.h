/* Tensors: typed, shaped memory that the library owns or borrows from the caller. A tensor may
 * also stand for a sequence of tensors, or for an optional value.
 *
 * The elements of a TN_STRING tensor point to their bytes. Writing, copying, appending, loading and
 * a run give the tensor its own copy of those, each with a zero byte after it, which lasts until
 * the next of these or its release. Strings that the caller puts in its memory directly are
 * borrowed. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include "tenon/base.h"

TN_BEGIN_DECLS

/* Makes a tensor of zeros, copying `type`. If the shape is partial, the tensor is dynamic: it has
 * no memory until it is resized, to any shape that fits the partial one. A sequence starts empty
 * and an optional starts absent. */
TN_API tn_status tn_tensor_create(tn_runtime *runtime, const tn_type *type, tn_tensor **tensor,
                                  tn_error *err);

/* As tn_tensor_create and then tn_tensor_attach, but with no memory of its own in between. */
TN_API tn_status tn_tensor_wrap(tn_runtime *runtime, const tn_type *type, void *data,
                                size_t capacity, tn_tensor **tensor, tn_error *err);

/* Makes a tensor of zeros, with a full shape, in the backend's memory. If that is a device's,
 * tn_tensor_data is NULL: use tn_tensor_write, tn_tensor_read and tn_tensor_copy. */
TN_API tn_status tn_backend_create_tensor(tn_backend *backend, const tn_type *type,
                                          tn_tensor **tensor, tn_error *err);

TN_API void tn_tensor_release(tn_tensor *tensor);

/* The name of an executable's input or output; otherwise empty. */
TN_API const char *tn_tensor_name(const tn_tensor *tensor);

/* The type with the present shape, which is partial until a resize or a run resolves it. */
TN_API const tn_type *tn_tensor_type(const tn_tensor *tensor);

/* The contents, and their size: NULL and 0 while the shape is partial. The pointer holds until the
 * shape changes or other memory is attached. */
TN_API void *tn_tensor_data(const tn_tensor *tensor);
TN_API size_t tn_tensor_bytes(const tn_tensor *tensor);

/* Sets a full shape that fits the one that the tensor was made with. If the size changes, the
 * contents become undefined. Memory is allocated only when the tensor outgrows it. */
TN_API tn_status tn_tensor_resize(tn_tensor *tensor, const tn_shape *shape, tn_error *err);

/* Makes the tensor use the caller's memory, with no copy, until it is released or attached again.
 * `data` must be aligned for the element type. A shape that needs more than `capacity` bytes is an
 * error. NULL returns the tensor to memory of its own. */
TN_API tn_status tn_tensor_attach(tn_tensor *tensor, void *data, size_t capacity, tn_error *err);

/* Copy the whole contents in or out. `size` must be tn_tensor_bytes. */
TN_API tn_status tn_tensor_write(tn_tensor *tensor, const void *data, size_t size, tn_error *err);
TN_API tn_status tn_tensor_read(const tn_tensor *tensor, void *data, size_t size, tn_error *err);

/* Gives `to` the shape and contents of `from`, whose element type must be the same. Also copies a
 * sequence's items and an optional's absence. */
TN_API tn_status tn_tensor_copy(tn_tensor *to, const tn_tensor *from, tn_error *err);

/* ---- Sequences and optionals ---- */

/* False for an optional that is absent. Resizing, copying or appending makes it present. */
TN_API bool tn_tensor_is_present(const tn_tensor *tensor);

/* Makes an optional absent, or a sequence empty. Does nothing to a plain tensor. */
TN_API void tn_tensor_clear(tn_tensor *tensor);

/* A sequence's items. They are borrowed, and last until the sequence changes. */
TN_API size_t tn_tensor_item_count(const tn_tensor *sequence);
TN_API const tn_tensor *tn_tensor_item(const tn_tensor *sequence, size_t index);

/* Adds a copy of `item` to a sequence. */
TN_API tn_status tn_tensor_append(tn_tensor *sequence, const tn_tensor *item, tn_error *err);

/* ---- Files ---- */

/* Reads a NumPy .npy file or an ONNX .pb file. A .pb file does not say whether it holds a tensor,
 * a sequence or an optional, so `kind` does. */
TN_API tn_status tn_tensor_load(tn_runtime *runtime, const char *path, tn_kind kind,
                                tn_tensor **tensor, tn_error *err);

/* The same, from a file's contents, which are copied. */
TN_API tn_status tn_tensor_load_memory(tn_runtime *runtime, const void *data, size_t size,
                                       tn_kind kind, tn_tensor **tensor, tn_error *err);

/* Writes a .npy file. An earlier file at that path stays whole if this fails. */
TN_API tn_status tn_tensor_save(const tn_tensor *tensor, const char *path, tn_error *err);

TN_END_DECLS

#endif
