/* LayerNorm, RmsNorm and L2Norm. */
#include "cpu/kernels/norm.h"

#include "cpu/ops/lines.h"

#include <math.h>

enum {
    MOST_ROWS = 16,    /* in one block */
    MOST_COLUMNS = 64, /* likewise, for L2Norm along an axis that is not the last */
};

/* A scale or a bias. Element i of the input has its number i / run % count. */
typedef struct parameter {
    const float *data;
    size_t run, count;
} parameter;

typedef struct norm {
    const tn_cpu_norm_kernels *kernels;
    const float *x;
    float *y;
    parameter scale, bias;
    tn_cpu_lines lines;
    size_t block_size; /* the floats that stay in the first cache between passes */
    tn_op op;
    float epsilon;
} norm;

static float factor_from(const norm *n, float squares) {
    if (n->op != TN_OP_L2_NORM)
        return 1 / sqrtf(squares / (float)n->lines.length + n->epsilon);
    const float length = sqrtf(squares);
    return 1 / (length < n->epsilon ? n->epsilon : length);
}

/* For elements so large or small that their squares do not fit an f32. */
static float careful_factor(const norm *n, const float *x, float centre) {
    double squares = 0;
    for (size_t i = 0; i < n->lines.length; i++) {
        const double deviation = (double)x[i * n->lines.inner] - centre;
        squares += deviation * deviation;
    }
    if (n->op != TN_OP_L2_NORM)
        return (float)(1 / sqrt(squares / (double)n->lines.length + n->epsilon));
    return (float)(1 / (sqrt(squares) < n->epsilon ? n->epsilon : sqrt(squares)));
}

static float factor_of(const norm *n, const float *x, float centre, float squares) {
    const bool fits = squares < INFINITY && (squares > 1e-30F || n->epsilon > 1e-15F);
    return fits ? factor_from(n, squares) : careful_factor(n, x, centre);
}

/* Joins the moments of pieces that fit the cache, so that the row is fetched once for both. */
static void measure_long_row(const norm *n, const float *x, float *mean, float *squares) {
    double all_mean = 0, all_squares = 0;
    for (size_t done = 0; done < n->lines.length; done += n->block_size) {
        const size_t count = tn_cpu_min(n->lines.length - done, n->block_size);
        const tn_cpu_norm_block piece = {.x = x + done, .rows = 1, .columns = count};
        float own_mean = 0, own_squares;
        n->kernels->row_moments(&piece, mean ? &own_mean : NULL, &own_squares);
        const double offset = own_mean - all_mean, share = (double)count / (double)(done + count);
        all_mean += offset * share;
        all_squares += own_squares + offset * offset * share * (double)done;
    }
    if (mean)
        *mean = (float)all_mean;
    *squares = (float)all_squares;
}

static bool follows_columns(const norm *n, const parameter *p) {
    return p->count == 1 || (p->run == 1 && p->count == n->lines.length);
}

/* From element `index` on. Cuts `count` down to the elements that this describes. */
static tn_cpu_norm_parameter parameter_at(const parameter *p, size_t index, size_t *count) {
    if (p->count == 1)
        return (tn_cpu_norm_parameter){.data = p->data};
    const size_t place = index / p->run % p->count;
    *count = tn_cpu_min(*count, p->run == 1 ? p->count - place : p->run - index % p->run);
    return (tn_cpu_norm_parameter){.data = p->data + place, .varies = p->run == 1};
}

static void rescale(const norm *n, const tn_cpu_norm_block *block, size_t first_row,
                    const float *centres, const float *factors) {
    const size_t length = n->lines.length;
    const bool whole = follows_columns(n, &n->scale) && follows_columns(n, &n->bias);
    tn_cpu_norm_block part = {.rows = whole ? block->rows : 1, .stride = length};
    for (size_t r = 0; r < block->rows; r += part.rows) {
        for (size_t column = 0; column < length; column += part.columns) {
            const size_t index = (first_row + r) * length + column;
            part.x = n->x + index;
            part.y = n->y + index;
            part.columns = length - column;
            const tn_cpu_norm_parameter scale = parameter_at(&n->scale, index, &part.columns);
            const tn_cpu_norm_parameter bias = parameter_at(&n->bias, index, &part.columns);
            n->kernels->rescale_rows(&part, centres + r, factors + r, scale, bias);
        }
    }
}

static void run_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const norm *n = arguments;
    const size_t length = n->lines.length;
    const size_t most = tn_cpu_max(tn_cpu_min(n->block_size / 2 / length, MOST_ROWS), 1);
    float centres[MOST_ROWS] = {0}, squares[MOST_ROWS], factors[MOST_ROWS];
    float *means = n->op == TN_OP_LAYER_NORM ? centres : NULL;
    (void)scratch;
    for (size_t first = begin; first < end; first += most) {
        const tn_cpu_norm_block block = {.x = n->x + first * length,
                                         .rows = tn_cpu_min(end - first, most),
                                         .columns = length,
                                         .stride = length};
        if (length > n->block_size)
            measure_long_row(n, block.x, means, squares);
        else
            n->kernels->row_moments(&block, means, squares);
        for (size_t r = 0; r < block.rows; r++)
            factors[r] = factor_of(n, block.x + r * length, centres[r], squares[r]);
        rescale(n, &block, first, centres, factors);
    }
}

/* L2Norm along an axis that is not the last. */
static void run_columns(const void *arguments, size_t begin, size_t end, void *scratch) {
    const norm *n = arguments;
    const float zeros[MOST_COLUMNS] = {0};
    float factors[MOST_COLUMNS];
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const tn_cpu_line_group group = tn_cpu_line_group_at(&n->lines, MOST_COLUMNS, index);
        const tn_cpu_norm_block block = {.x = n->x + group.start,
                                         .y = n->y + group.start,
                                         .rows = n->lines.length,
                                         .columns = group.count,
                                         .stride = n->lines.inner};
        n->kernels->column_moments(&block, NULL, factors);
        for (size_t c = 0; c < group.count; c++)
            factors[c] = factor_of(n, block.x + c, 0, factors[c]);
        n->kernels->rescale_columns(&block, zeros, factors, zeros);
    }
}

/* Whether a scale or a bias is sure to vary along neighbouring axes of x only. */
static bool varies_in_one_span(const tn_shape *x, const tn_value *value) {
    if (!value || tn_shape_count(&value->shape) == 1)
        return true;
    const tn_shape *shape = &value->shape;
    if (x->rank < shape->rank || tn_shape_count(shape) < 0)
        return false;
    bool began = false, ended = false;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const bool varies = shape->dims[axis] != 1;
        if (varies && ended)
            return false;
        ended |= began && !varies && x->dims[x->rank - shape->rank + axis] != 1;
        began |= varies;
    }
    return true;
}

static bool accepts(const tn_node *node) {
    if (node->op != TN_OP_LAYER_NORM && node->op != TN_OP_RMS_NORM && node->op != TN_OP_L2_NORM)
        return false;
    const tn_shape *x = &node->inputs[0]->shape;
    return tn_cpu_all_f32(node) && varies_in_one_span(x, tn_node_input(node, 1)) &&
           varies_in_one_span(x, tn_node_input(node, 2));
}

static parameter parameter_of(const tn_shape *x, const tn_value *value, const float *absent) {
    parameter p = {.data = absent, .run = 1, .count = value ? tn_value_count(value) : 1};
    for (int32_t back = 1; p.count > 1 && value->shape.dims[value->shape.rank - back] == 1; back++)
        p.run *= (size_t)x->dims[x->rank - back];
    return p;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    static const float no_scale = 1, no_bias = -0.0F;
    const tn_node *node = operation->nodes[0];
    const tn_norm_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const tn_value *scale = tn_cpu_input(plan, node, 1), *bias = tn_cpu_input(plan, node, 2);
    const int32_t axis = tn_axis_resolve(attrs->axis, x->shape.rank);
    const tn_cpu_lines lines =
        tn_cpu_lines_of(&x->shape, axis, node->op == TN_OP_L2_NORM ? axis + 1 : x->shape.rank);
    const tn_cpu_step step = {
        .kernel = "norm",
        .task = lines.inner > 1 ? run_columns : run_rows,
        .count = tn_cpu_line_group_count(&lines, MOST_COLUMNS),
        .cycles = tn_value_count(x) / 2,
    };
    if (x != scale && x != bias)
        tn_cpu_in_place(plan, node->outputs[0], x);
    norm *n = tn_cpu_add_step(plan, &step, sizeof *n);
    if (!n)
        return TN_ERROR_MEMORY;
    *n = (norm){
        .kernels = plan->kernels->norm,
        .scale = parameter_of(&x->shape, scale, &no_scale),
        .bias = parameter_of(&x->shape, bias, &no_bias),
        .lines = lines,
        .block_size = plan->target->l1 / 2 / sizeof(float),
        .op = node->op,
        .epsilon = attrs->epsilon,
    };
    tn_cpu_bind(plan, &n->x, x);
    tn_cpu_bind(plan, &n->scale.data, scale);
    tn_cpu_bind(plan, &n->bias.data, bias);
    tn_cpu_bind(plan, &n->y, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_norm_operator = {.accepts = accepts, .reshape = reshape};
