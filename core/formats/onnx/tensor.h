/* ONNX's types and tensors. */
#ifndef TENON_ONNX_TENSOR_H
#define TENON_ONNX_TENSOR_H

#include "base/arena.h"
#include "formats/onnx/narrow.h"
#include "formats/onnx/proto.h"

/* The name of an element type that ONNX has and Tenon lacks; NULL for any other number. */
const char *tn_onnx_missing_dtype(int64_t number);

/* Fails for a narrow type too. The functions below give the type that holds one. */
tn_status tn_onnx_dtype(int64_t number, tn_dtype *dtype, tn_error *err);

/* Of a TensorProto and of a TypeProto; NULL unless the elements have a narrow type. */
const tn_onnx_narrow *tn_onnx_narrow_of_tensor(tn_proto tensor);
const tn_onnx_narrow *tn_onnx_narrow_of_type(tn_proto type);

/* The tensor type within a TypeProto's sequence and optional; absent if it holds anything else. */
tn_proto tn_onnx_unwrap_type(tn_proto type, tn_kind *kind);

/* Reads a TypeProto. Symbolic dimensions are unknown, and so is the shape of a sequence. */
tn_status tn_onnx_read_type(tn_proto proto, tn_type *type, tn_error *err);

tn_status tn_onnx_tensor_type(tn_proto tensor, tn_type *type, tn_error *err);

/* The contents of a TensorProto that are not external: in place if they are stored as they are
 * used, and otherwise decoded into the arena. */
tn_status tn_onnx_tensor_data(tn_proto tensor, const tn_type *type, tn_arena *arena, tn_bytes *data,
                              tn_error *err);

int64_t tn_onnx_stored_bytes(tn_proto tensor, const tn_type *type);

/* Checks that stored bytes are as many as the type needs, and hold only values that it has. Widens
 * integers of 2 bits into the arena. */
tn_status tn_onnx_accept_data(tn_proto tensor, const tn_type *type, tn_arena *arena,
                              tn_bytes *stored, tn_error *err);

/* A repeated field as an array of tn_string in the arena, which holds their bytes too. */
tn_status tn_onnx_strings(tn_proto message, uint32_t field, tn_arena *arena, tn_bytes *data,
                          tn_error *err);

#endif
