/* Operators that gather, scatter and search. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

static void lower_gather(tn_onnx_node *n) {
    n->out[0] = gather(n->e, n->in[0], n->in[1], tn_onnx_axis(n, "axis", 0));
}

static void lower_gather_elements(tn_onnx_node *n) {
    const tn_axis_attrs attrs = {tn_onnx_axis(n, "axis", 0)};
    n->out[0] = TN_EMIT(n->e, GATHER_ELEMENTS, &attrs, n->in[0], n->in[1]);
}

static void lower_gather_nd(tn_onnx_node *n) {
    const tn_gather_nd_attrs attrs = {tn_onnx_axis(n, "batch_dims", 0)};
    n->out[0] = TN_EMIT(n->e, GATHER_ND, &attrs, n->in[0], n->in[1]);
}

static tn_value *scatter(const tn_onnx_node *n, tn_scatter_mode mode, tn_value *x,
                         tn_value *updates) {
    if (n->variant == TN_OP_SCATTER_ND)
        return TN_EMIT(n->e, SCATTER_ND, &(tn_scatter_nd_attrs){mode}, x, n->in[1], updates);
    const tn_scatter_elements_attrs attrs = {tn_onnx_axis(n, "axis", 0), mode};
    return TN_EMIT(n->e, SCATTER_ELEMENTS, &attrs, x, n->in[1], updates);
}

/* Of each element and its updates, summed in a wide type. Integers round down. */
static tn_value *scatter_mean(const tn_onnx_node *n, tn_value *x, tn_value *updates) {
    tn_emitter *e = n->e;
    const bool is_float = tn_dtype_is_float(x->dtype);
    const tn_dtype wide = is_float ? TN_F64 : x->dtype == TN_U64 ? TN_U64 : TN_I64;
    tn_value *one = tn_emit_scalar(e, wide, 1);
    tn_value *sums = scatter(n, TN_SCATTER_ADD, cast(e, x, wide), cast(e, updates, wide));
    tn_value *counts = scatter(n, TN_SCATTER_ADD, BINARY(e, EXPAND, one, shape_of(e, x)),
                               BINARY(e, EXPAND, one, shape_of(e, updates)));
    return cast(e, tn_onnx_apply(e, is_float ? TN_OP_DIV : TN_OP_FLOOR_DIV, sums, counts),
                x->dtype);
}

static void lower_scatter(tn_onnx_node *n) {
    const int32_t mode = tn_onnx_choice(n, "reduction", "none,add,mul,max,min,mean");
    n->out[0] = mode > TN_SCATTER_MIN ? scatter_mean(n, n->in[0], n->in[2])
                                      : scatter(n, (tn_scatter_mode)mode, n->in[0], n->in[2]);
}

static void lower_tensor_scatter(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *cache = n->in[0];
    tn_value *update = n->in[1];
    const tn_scatter_elements_attrs attrs = {tn_onnx_axis(n, "axis", -2)};
    tn_value *starts = tn_onnx_optional(n, 2) ? cast(e, n->in[2], TN_I64) : NULL;
    const bool circular = tn_onnx_choice(n, "mode", "linear,circular");
    if (!circular && tn_dtype_size(cache->dtype) > 0) {
        n->out[0] = TN_EMIT(e, UPDATE_CACHE, &(tn_update_cache_attrs){attrs.axis}, cache, update,
                            starts ? starts : integer(e, 0));
        return;
    }
    tn_value *places =
        tn_onnx_along_axis(e, count_to(e, length_of(e, update, attrs.axis)), update, attrs.axis);
    if (starts)
        places = BINARY(e, ADD, places, tn_onnx_along_axis(e, starts, update, 0));
    if (circular)
        places = BINARY(e, MOD, places, length_of(e, cache, attrs.axis));
    places = BINARY(e, EXPAND, places, shape_of(e, update));
    n->out[0] = TN_EMIT(e, SCATTER_ELEMENTS, &attrs, cache, places, update);
}

static void lower_one_hot(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *indices = cast(e, n->in[0], TN_I64);
    tn_value *depth = cast(e, as_scalar(e, n->in[1]), TN_I64);
    indices = choose(e, BY_NUMBER(e, LESS, indices, 0), BINARY(e, ADD, indices, depth), indices);
    const tn_one_hot_attrs attrs = {tn_onnx_axis(n, "axis", -1)};
    n->out[0] = TN_EMIT(e, ONE_HOT, &attrs, indices, depth, item_of(e, n->in[2], 1),
                        item_of(e, n->in[2], 0));
}

static void lower_reverse_sequence(tn_onnx_node *n) {
    const tn_reverse_sequence_attrs attrs = {tn_onnx_axis(n, "batch_axis", 1),
                                             tn_onnx_axis(n, "time_axis", 0)};
    n->out[0] = TN_EMIT(n->e, REVERSE_SEQUENCE, &attrs, n->in[0], n->in[1]);
}

static void lower_trilu(tn_onnx_node *n) {
    const tn_triangle_attrs attrs = {tn_onnx_flag(n, "upper", true)};
    n->out[0] = TN_EMIT(n->e, TRIANGLE, &attrs, n->in[0], as_scalar(n->e, tn_onnx_optional(n, 1)));
}

static void lower_non_zero(tn_onnx_node *n) {
    n->out[0] = UNARY(n->e, TRANSPOSE, UNARY(n->e, NON_ZERO, as_vector(n->e, n->in[0])));
}

/* Without an axis, these two work on the elements in a row. */
static tn_value *searched(const tn_onnx_node *n) {
    return tn_onnx_has(n, "axis") ? n->in[0] : flatten(n->e, n->in[0]);
}

static void lower_compress(tn_onnx_node *n) {
    tn_value *kept = squeeze(n->e, UNARY(n->e, NON_ZERO, n->in[1]), 1);
    n->out[0] = gather(n->e, searched(n), kept, tn_onnx_axis(n, "axis", 0));
}

static void lower_unique(tn_onnx_node *n) {
    const tn_unique_attrs attrs = {tn_onnx_axis(n, "axis", 0), tn_onnx_flag(n, "sorted", true)};
    tn_value *x = searched(n);
    tn_emit_node(n->e, TN_OP_UNIQUE, &attrs, &x, 1, n->out, 4, NULL);
}

static void lower_top_k(tn_onnx_node *n) {
    tn_onnx_dismiss(n, "sorted"); /* without it any order will do */
    const tn_top_k_attrs attrs = {tn_onnx_axis(n, "axis", -1), TN_I64,
                                  !tn_onnx_flag(n, "largest", true)};
    tn_value *k = n->opset < 10 ? integer(n->e, tn_onnx_size(n, "k"))
                                : as_scalar(n->e, tn_onnx_required(n, 1));
    tn_emit_node(n->e, TN_OP_TOP_K, &attrs, TN_LIST(tn_value *, n->in[0], k), n->out, 2, NULL);
}

const tn_onnx_operator tn_onnx_index_operators[] = {
    {"Compress", lower_compress, 2},
    {"Gather", lower_gather, 2, 0, TN_ONNX_KEEPS_CODES},
    {"GatherElements", lower_gather_elements, 2},
    {"GatherND", lower_gather_nd, 2},
    {"NonZero", lower_non_zero, 1},
    {"OneHot", lower_one_hot, 3},
    {"ReverseSequence", lower_reverse_sequence, 2},
    {"Scatter", lower_scatter, 3, TN_OP_SCATTER_ELEMENTS},
    {"ScatterElements", lower_scatter, 3, TN_OP_SCATTER_ELEMENTS},
    {"ScatterND", lower_scatter, 3, TN_OP_SCATTER_ND},
    {"TensorScatter", lower_tensor_scatter, 2, 0, TN_ONNX_KEEPS_CODES},
    {"TopK", lower_top_k, 1},
    {"Trilu", lower_trilu, 1},
    {"Unique", lower_unique, 1},
    {0},
};
