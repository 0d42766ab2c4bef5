#include "passes/bands.h"

#include "base/number.h"
#include "passes/rules.h"

#include <math.h>

enum {
    MOST_VISITS = 24
};

#define MOST_SCANNED 1e9
#define FAR (INT64_C(1) << 62) /* beyond any key, with room to add to it */

typedef struct tracer {
    tn_rewriter *r;
    int visits;
} tracer;

static bool trace(tracer *t, const tn_value *matrix, tn_band *band);

static tn_value *emit_index(tn_emitter *e, int64_t index) {
    return tn_emit_scalar(e, TN_I64, (double)index);
}

static tn_value *emit_zeros(tn_emitter *e, tn_value *width) {
    return TN_EMIT(e, EXPAND, NULL, tn_emit_scalar(e, TN_F32, 0), width);
}

/* Those whose elements a double holds exactly. */
static bool is_readable(const tn_value *value) {
    return tn_is_constant(value) && !value->quant &&
           (value->dtype == TN_F32 || value->dtype == TN_BOOL || value->dtype == TN_U8);
}

static bool read_number(const tn_value *value, double *number) {
    if (!is_readable(value) || tn_value_count(value) != 1)
        return false;
    *number = tn_load_number(value->dtype, value->data, 0);
    return true;
}

static bool has_only_ones_before(const tn_value *value, int32_t from_end) {
    const int32_t axes = value->shape.rank - from_end;
    return axes >= 0 && (~tn_unit_axes(&value->shape) & ((1U << axes) - 1)) == 0;
}

/* Swaps the inside for the outside if need be, which a band with one edge allows. */
static bool orient(tn_band *band, double inside) {
    if (band->inside == inside)
        return true;
    if (band->outside != inside || (band->starts && band->ends))
        return false;
    tn_value *starts = band->starts;
    band->starts = band->ends;
    band->ends = starts;
    band->outside = band->inside;
    band->inside = inside;
    return true;
}

/* The last query sees the last key, so that element tells what is inside. */
static bool trace_constant(tn_rewriter *r, const tn_value *matrix, tn_band *band) {
    const size_t count = tn_value_count(matrix);
    if (!is_readable(matrix) || !has_only_ones_before(matrix, 2) || count == 0 ||
        (r->folded_steps += (double)count) > MOST_SCANNED)
        return false;
    const int64_t *dims = matrix->shape.dims + matrix->shape.rank - 2;
    const tn_type column = {TN_I64, .shape = {2, {dims[0], 1}}};
    const double inside = tn_load_number(matrix->dtype, matrix->data, count - 1);
    *band = (tn_band){.inside = inside, .outside = inside, .is_table = true};
    if (dims[0] == 1 || dims[1] == 1)
        return false;
    band->starts = tn_emit_new_constant(&r->e, &column);
    band->ends = tn_emit_new_constant(&r->e, &column);
    for (size_t i = 0; r->e.status == TN_OK && i < count; i++) {
        int64_t *start = (int64_t *)band->starts->data + i / (size_t)dims[1];
        int64_t *end = (int64_t *)band->ends->data + i / (size_t)dims[1];
        const int64_t key = (int64_t)(i % (size_t)dims[1]);
        const double number = tn_load_number(matrix->dtype, matrix->data, i);
        if (number != inside && band->outside == inside)
            band->outside = number;
        if (number == inside ? *end != 0 && *end != key : number != band->outside)
            return false;
        *start = number == inside && *end == 0 ? key : *start;
        *end = number == inside ? key + 1 : *end;
    }
    band->zeros = emit_zeros(&r->e, TN_EMIT_INTS(&r->e, dims[1]));
    return band->outside != inside;
}

static bool trace_slice(tracer *t, const tn_node *node, tn_band *band) {
    tn_emitter *e = &t->r->e;
    const int32_t rank = node->inputs[0]->shape.rank;
    int64_t step = 1, start;
    size_t count;
    unsigned axes;
    if (rank < 2 || !tn_read_axes(tn_node_input(node, 3), rank, &axes) ||
        (axes != 1U << (rank - 1) && axes != 1U << (rank - 2)) ||
        (tn_node_input(node, 4) && !tn_read_ints(node->inputs[4], &step, 1, &count)) || step != 1 ||
        !trace(t, node->inputs[0], band) || !band->is_table)
        return false;
    if (axes == 1U << (rank - 1)) {
        band->zeros = TN_EMIT(e, SLICE, NULL, band->zeros, node->inputs[1], node->inputs[2]);
        return tn_read_ints(node->inputs[1], &start, 1, &count) && start == 0;
    }
    tn_value **const edges[] = {&band->starts, &band->ends};
    for (size_t i = 0; i < TN_LENGTH(edges); i++)
        if (*edges[i])
            *edges[i] = TN_EMIT(e, SLICE, NULL, *edges[i], node->inputs[1], node->inputs[2]);
    return true;
}

/* A triangle of a matrix that is filled with one number. */
static bool trace_triangle(tn_emitter *e, const tn_node *node, tn_band *band) {
    const tn_node *fill = tn_plain_source(node->inputs[0], TN_OP_EXPAND);
    int64_t diagonal = 0;
    size_t count;
    *band = (tn_band){.is_table = true};
    if (!fill || !read_number(fill->inputs[0], &band->inside) ||
        fill->outputs[0]->shape.rank != 2 || fill->inputs[1]->dtype != TN_I64 ||
        tn_shape_count(&fill->inputs[1]->shape) != 2 ||
        (tn_node_input(node, 1) && !tn_read_ints(node->inputs[1], &diagonal, 1, &count)) ||
        diagonal < INT32_MIN || diagonal > INT32_MAX)
        return false;
    const bool upper = ((const tn_triangle_attrs *)node->attrs)->upper;
    tn_value *rows = TN_EMIT(e, GATHER, NULL, fill->inputs[1], emit_index(e, 0));
    tn_value *edges = TN_EMIT(e, RANGE, NULL, emit_index(e, 0), rows, emit_index(e, 1));
    edges = TN_EMIT(e, ADD, NULL, edges, emit_index(e, diagonal + !upper));
    *(upper ? &band->starts : &band->ends) = TN_EMIT(e, UNSQUEEZE, NULL, edges, TN_EMIT_INTS(e, 1));
    band->zeros = emit_zeros(e, TN_EMIT(e, GATHER, NULL, fill->inputs[1], TN_EMIT_INTS(e, 1)));
    return true;
}

/* The Range 0, 1, 2 ... that this is, along its last axis. */
static tn_value *key_numbers(tn_value *value) {
    for (int i = 0; i < TN_MAX_RANK && has_only_ones_before(value, 1); i++) {
        if (tn_counts_from_zero(tn_source(value)))
            return value;
        if (!tn_is_reshaping(tn_source(value)) || !tn_has_constant_parameters(value->producer) ||
            value->shape.dims[value->shape.rank - 1] >= 0)
            break;
        value = value->producer->inputs[0];
    }
    return NULL;
}

/* The keys' numbers against a column. */
static bool trace_comparison(tn_emitter *e, const tn_node *node, tn_band *band) {
    const bool is_less = node->op == TN_OP_LESS || node->op == TN_OP_LESS_EQUAL;
    const bool is_strict = node->op == TN_OP_LESS || node->op == TN_OP_GREATER;
    for (size_t side = 0; side < 2; side++) {
        tn_value *keys = key_numbers(node->inputs[side]), *edges = node->inputs[1 - side];
        const int32_t rank = edges->shape.rank;
        if (!keys || keys->dtype != TN_I64 || rank < 2 || edges->shape.dims[rank - 1] != 1)
            continue;
        const bool ends_band = is_less == (side == 0);
        if (ends_band != is_strict)
            edges = TN_EMIT(e, ADD, NULL, TN_EMIT(e, MIN, NULL, edges, emit_index(e, FAR)),
                            emit_index(e, 1));
        *band = (tn_band){
            .zeros = emit_zeros(e, TN_EMIT(e, SHAPE, NULL, keys)), .inside = 1, .keys = keys};
        *(ends_band ? &band->ends : &band->starts) = edges;
        return true;
    }
    return false;
}

static tn_value *emit_tighter(tn_emitter *e, tn_op op, tn_value *a, tn_value *b) {
    return a && b ? tn_emit(e, op, NULL, NULL, TN_LIST(tn_value *, a, b)) : a ? a : b;
}

static bool trace_both(tracer *t, const tn_node *node, tn_band *band) {
    tn_band other;
    if (!trace(t, node->inputs[0], band) || !trace(t, node->inputs[1], &other) || !band->keys ||
        band->keys != other.keys || !orient(band, 1) || !orient(&other, 1) || band->outside != 0 ||
        other.outside != 0)
        return false;
    band->starts = emit_tighter(&t->r->e, TN_OP_MAX, band->starts, other.starts);
    band->ends = emit_tighter(&t->r->e, TN_OP_MIN, band->ends, other.ends);
    return true;
}

/* What an element-wise node makes of these operands; NaN if that is not known here. */
static double evaluate(const tn_node *node, const double *x) {
    const tn_dtype type = node->outputs[0]->dtype;
    switch (type == TN_F32 || type == TN_BOOL ? node->op : TN_OP_NONE) {
    case TN_OP_CAST:
        return type == TN_BOOL ? x[0] != 0 : x[0];
    case TN_OP_NOT:
        return x[0] == 0;
    case TN_OP_EQUAL:
        return x[0] == x[1];
    case TN_OP_AND:
        return x[0] != 0 && x[1] != 0;
    case TN_OP_SELECT:
        return x[0] != 0 ? x[1] : x[2];
    case TN_OP_SUB:
        return (float)x[0] - (float)x[1];
    case TN_OP_MUL:
        return (float)x[0] * (float)x[1];
    default:
        return NAN;
    }
}

/* A function of one band, whose other operands are numbers. */
static bool trace_function(tracer *t, const tn_node *node, tn_band *band) {
    double inside[3] = {0}, outside[3] = {0};
    size_t traced = 0;
    for (size_t i = 0; i < node->input_count && i < TN_LENGTH(inside); i++) {
        if (read_number(node->inputs[i], &inside[i])) {
            outside[i] = inside[i];
            continue;
        }
        if (traced++ || !trace(t, node->inputs[i], band))
            return false;
        inside[i] = band->inside;
        outside[i] = band->outside;
    }
    band->inside = evaluate(node, inside);
    band->outside = evaluate(node, outside);
    return traced && !isnan(band->inside) && !isnan(band->outside);
}

static bool adds_leading_axes(const tn_rewriter *r, const tn_node *node) {
    const tn_value *x = node->inputs[0], *y = node->outputs[0];
    return node->op == TN_OP_UNSQUEEZE && has_only_ones_before(x, 2) &&
           has_only_ones_before(y, 2) &&
           tn_same_dimension(r, x, x->shape.rank - 2, y, y->shape.rank - 2) &&
           tn_same_dimension(r, x, x->shape.rank - 1, y, y->shape.rank - 1);
}

static bool trace(tracer *t, const tn_value *matrix, tn_band *band) {
    const tn_node *node = tn_source(matrix);
    if (tn_is_constant(matrix))
        return trace_constant(t->r, matrix, band);
    if (!tn_is_plain(node) || ++t->visits > MOST_VISITS)
        return false;
    switch (node->op) {
    case TN_OP_SLICE:
        return trace_slice(t, node, band);
    case TN_OP_TRIANGLE:
        return trace_triangle(&t->r->e, node, band);
    case TN_OP_LESS:
    case TN_OP_LESS_EQUAL:
    case TN_OP_GREATER:
    case TN_OP_GREATER_EQUAL:
        return trace_comparison(&t->r->e, node, band);
    case TN_OP_AND:
        return trace_both(t, node, band) || trace_function(t, node, band);
    default:
        if (adds_leading_axes(t->r, node))
            return trace(t, node->inputs[0], band);
        return tn_has_trait(node, TN_TRAIT_ELEMENTWISE) && trace_function(t, node, band);
    }
}

/* A matrix of one column is broadcast over all keys, so an edge after its last column goes far. */
static tn_value *emit_past_columns(tn_emitter *e, tn_value *edges, tn_value *zeros) {
    if (!edges || zeros->shape.dims[0] > 1)
        return edges;
    tn_value *is_past = TN_EMIT(e, GREATER_EQUAL, NULL, edges, TN_EMIT(e, SHAPE, NULL, zeros));
    return TN_EMIT(e, SELECT, NULL, is_past, emit_index(e, FAR), edges);
}

bool tn_emit_band(tn_rewriter *r, const tn_value *matrix, double inside, tn_band *band) {
    if (!trace(&(tracer){r}, matrix, band) || band->inside == band->outside ||
        !orient(band, inside))
        return false;
    band->starts = emit_past_columns(&r->e, band->starts, band->zeros);
    band->ends = emit_past_columns(&r->e, band->ends, band->zeros);
    return true;
}
