/* Constants that are stored in a form that no value has: sparse, 2-bit, or in GGML's blocks. */
#include "base/number.h"
#include "formats/tflite/reader.h"

enum {
    MOST_LEVELS = 2 * TN_MAX_RANK,
    GGML_BLOCK = 32
};

/* A sparse tensor is a tree. Each level steps along an axis, or along an axis of a block. */
typedef struct sparse_level {
    int64_t length, stride;
    bool sparse;
    tn_flat_vector segments, indices; /* parent p has indices[segments[p]] up to the next's first */
} sparse_level;

typedef struct sparse_walk {
    tfl_reader *reader;
    sparse_level *levels;
    uint32_t level_count;
    tn_dtype dtype;
    tn_bytes stored;
    int64_t steps_left;
    uint8_t *dense;
} sparse_walk;

static tn_flat_vector index_list(tn_flat_table level, uint32_t slot) {
    const int64_t kind = tn_flat_integer(level, slot - 1, TN_U8, 0);
    return tn_flat_list(tn_flat_child(level, slot), 0,
                        kind == 1   ? TN_I32
                        : kind == 2 ? TN_U16
                                    : TN_U8);
}

/* Finds each level's length and stride. False if they do not tile the shape exactly. */
static bool plan_levels(sparse_walk *walk, tn_flat_table sparsity, const tn_shape *shape) {
    const tn_flat_vector order = tn_flat_list(sparsity, SPARSITY_ORDER, TN_I32);
    const tn_flat_vector block_map = tn_flat_list(sparsity, SPARSITY_BLOCK_MAP, TN_I32);
    const tn_flat_vector tables = tn_flat_children(sparsity, SPARSITY_LEVELS);
    const uint32_t rank = (uint32_t)shape->rank;
    if (order.count != rank + block_map.count || order.count > MOST_LEVELS ||
        tables.count != order.count)
        return false;
    tn_shape left = *shape;
    int64_t strides[TN_MAX_RANK];
    for (int64_t axis = shape->rank - 1, stride = 1; axis >= 0; stride *= shape->dims[axis--])
        strides[axis] = stride;

    walk->level_count = order.count;
    for (uint32_t i = order.count; i-- > 0;) {
        const tn_flat_table table = tn_flat_child_at(tables, i);
        const int64_t named = tn_flat_integer_at(order, i);
        const bool in_block = named >= rank;
        const int64_t axis = in_block ? tn_flat_integer_at(block_map, named - rank) : named;
        if (axis < 0 || axis >= rank)
            return false;
        const int64_t length =
            in_block ? tn_flat_integer(table, LEVEL_DENSE_SIZE, TN_I32, 0) : left.dims[axis];
        if (length <= 0 || left.dims[axis] % length != 0)
            return false;
        walk->levels[i] = (sparse_level){
            length, strides[axis], tn_flat_integer(table, LEVEL_IS_SPARSE, TN_I8, 0) != 0,
            index_list(table, LEVEL_SEGMENTS), index_list(table, LEVEL_INDICES)};
        left.dims[axis] /= length;
        strides[axis] *= length;
    }
    return tn_shape_count(&left) == 1;
}

static bool place_element(const sparse_walk *walk, int64_t from, int64_t to) {
    const size_t size = tn_dtype_size(walk->dtype);
    if ((uint64_t)from >= (size ? walk->stored.size / size : walk->stored.size * 2))
        return false;
    if (size)
        memcpy(walk->dense + (size_t)to * size,
               (const uint8_t *)walk->stored.data + (size_t)from * size, size);
    else
        tn_store_integer(walk->dtype, walk->dense, (size_t)to,
                         tn_load_integer(walk->dtype, walk->stored.data, (size_t)from));
    return true;
}

/* Visits the children of node number `parent` of the level above, whose elements start at `to`. */
static bool walk_level(sparse_walk *walk, uint32_t depth, int64_t parent, int64_t to) {
    if (depth == walk->level_count)
        return place_element(walk, parent, to);
    const sparse_level *level = &walk->levels[depth];
    int64_t first, end;
    if (level->sparse) {
        first = tn_flat_integer_at(level->segments, parent);
        end = tn_flat_integer_at(level->segments, parent + 1);
    } else if (!tn_checked_mul(parent, level->length, &first) ||
               !tn_checked_add(first, level->length, &end)) {
        return false;
    }
    for (int64_t child = first; child < end; child++) {
        const int64_t index =
            level->sparse ? tn_flat_integer_at(level->indices, child) : child - first;
        if (walk->steps_left-- == 0 || walk->reader->file.damaged || index < 0 ||
            index >= level->length ||
            !walk_level(walk, depth + 1, child, to + index * level->stride))
            return false;
    }
    return true;
}

const void *tn_tfl_densify(tfl_reader *reader, tn_flat_table sparsity, const tn_type *type,
                           tn_bytes stored) {
    tn_emitter *e = &reader->e;
    const int64_t count = tn_shape_count(&type->shape);
    sparse_walk walk = {reader, NULL, 0, type->dtype, stored, count * MOST_LEVELS};
    walk.dense = tn_tfl_unpack_space(reader, tn_shape_bytes(&type->shape, type->dtype));
    if (!walk.dense || count == 0)
        return walk.dense;
    walk.levels = tn_alloc(e->model->heap, MOST_LEVELS, sizeof *walk.levels, e->err);
    if (!walk.levels)
        tn_emit_check(e, TN_ERROR_MEMORY);
    else if (!plan_levels(&walk, sparsity, &type->shape) || !walk_level(&walk, 0, 0, 0))
        tn_emit_fail(e, TN_ERROR_FORMAT, "its sparse indices do not fit its shape and its buffer");
    tn_free(e->model->heap, walk.levels);
    return walk.dense;
}

static void *wrong_size(tfl_reader *reader, const tn_type *type, tn_bytes stored) {
    tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "its buffer of %zu bytes does not fit the shape %pS",
                 stored.size, (const void *)&type->shape);
    return NULL;
}

const void *tn_tfl_widen_int2(tfl_reader *reader, const tn_type *type, tn_bytes stored) {
    const int64_t count = tn_shape_count(&type->shape);
    if ((uint64_t)(count + 3) / 4 != stored.size)
        return wrong_size(reader, type, stored);
    const uint8_t *packed = stored.data;
    void *wide = tn_tfl_unpack_space(reader, tn_shape_bytes(&type->shape, TN_I4));
    for (size_t i = 0; wide && i < (size_t)count; i++)
        tn_store_integer(TN_I4, wide, i, (((packed[i / 4] >> (i % 4 * 2)) & 3) ^ 2) - 2);
    return wide;
}

/* A block is an f16 scale and 32 elements. Of those of 4 bits, the first 16 are in the low halves
 * of the bytes. Q4_0 adds 8 to them. After the scale, Q8_1 has a sum that nothing needs, and Q4_1
 * an offset that only floats can express. */
const void *tn_tfl_split_ggml(tfl_reader *reader, int32_t code, tfl_type *declared,
                              tn_bytes stored) {
    tn_type *type = &declared->type;
    const int32_t last = type->shape.rank - 1;
    const size_t header = code == TYPE_GGML_Q4_1 || code == TYPE_GGML_Q8_1 ? 4 : 2;
    const size_t block_bytes = header + (type->dtype == TN_I8 ? GGML_BLOCK : GGML_BLOCK / 2);
    const size_t blocks = stored.size / block_bytes;
    if (last < 0 || type->shape.dims[last] % GGML_BLOCK != 0 ||
        tn_shape_count(&type->shape) / GGML_BLOCK != (int64_t)blocks)
        return wrong_size(reader, type, stored);
    float *scales = tn_tfl_unpack_space(reader, (int64_t)(blocks * sizeof *scales));
    void *elements = tn_tfl_unpack_space(reader, tn_shape_bytes(&type->shape, type->dtype));
    if (!scales || !elements)
        return NULL;
    for (size_t block = 0; block < blocks; block++) {
        const uint8_t *start = (const uint8_t *)stored.data + block * block_bytes;
        scales[block] = (float)tn_load_number(TN_F16, start, 0);
        for (size_t i = 0; i < GGML_BLOCK; i++) {
            const int64_t number =
                type->dtype == TN_I8 ? tn_load_integer(TN_I8, start + header, i)
                                     : tn_load_integer(TN_U4, start + header, i % 16 * 2 + i / 16);
            if (code == TYPE_GGML_Q4_1)
                ((float *)elements)[block * GGML_BLOCK + i] =
                    scales[block] * (float)number + (float)tn_load_number(TN_F16, start, 1);
            else
                tn_store_integer(type->dtype, elements, block * GGML_BLOCK + i,
                                 code == TYPE_GGML_Q4_0 ? number - 8 : number);
        }
    }
    declared->quant = (tn_quantization){
        .scales = scales, .count = blocks, .axis = last, .block_size = GGML_BLOCK};
    type->quant = code == TYPE_GGML_Q4_1 ? NULL : &declared->quant;
    return elements;
}

/* The buffer holds an i32 count, where each string starts and the last one ends, and the bytes. */
const void *tn_tfl_unpack_strings(tfl_reader *reader, const tn_type *type, tn_bytes stored) {
    tn_emitter *e = &reader->e;
    const int64_t count = tn_shape_count(&type->shape);
    bool is_whole = count == 0 || ((uint64_t)count + 2 <= stored.size / sizeof(int32_t) &&
                                   tn_load_integer(TN_I32, stored.data, 0) == count);
    tn_string *strings =
        is_whole ? tn_tfl_unpack_space(reader, tn_shape_bytes(&type->shape, TN_STRING)) : NULL;
    for (size_t i = 0; strings && is_whole && i < (size_t)count; i++) {
        const size_t start = (size_t)tn_load_integer(TN_U32, stored.data, i + 1);
        const size_t end = (size_t)tn_load_integer(TN_U32, stored.data, i + 2);
        is_whole = start <= end && end <= stored.size;
        strings[i] = (tn_string){(const char *)stored.data + (is_whole ? start : 0), end - start};
    }
    if (!is_whole)
        tn_emit_fail(e, TN_ERROR_FORMAT, "its buffer does not hold %lld strings", (long long)count);
    else if (strings && tn_emit_spend(e, 0))
        tn_emit_check(e, tn_strings_keep(&e->model->arena, strings, (size_t)count, e->err));
    return e->status == TN_OK ? strings : NULL;
}
