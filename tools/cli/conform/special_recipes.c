/* Recipes for trees, tables and boxes, and for the operators of training. */
#include "draw.h"

enum {
    MOST_TREES = 20,
    MOST_TREE_BRANCHES = 12,
    MOST_BRANCHES = MOST_TREES * MOST_TREE_BRANCHES,
    BRANCH_FIELDS = 4,
    MOST_CLASSES = 5,
    MOST_PAIRS = MOST_CLASSES * (MOST_CLASSES - 1) / 2,
};

static const conform_range unit_range = {0, 1};

static const tn_value *constant(conform_draw *d, tn_dtype dtype, tn_shape shape, const void *data) {
    return tn_builder_constant(d->builder, NULL, &(tn_type){dtype, TN_KIND_TENSOR, shape}, data,
                               (size_t)tn_shape_bytes(&shape, dtype));
}

static const tn_value *real(conform_draw *d, float number) {
    return constant(d, TN_F32, (tn_shape){0}, &number);
}

static const tn_value *count_up_to(conform_draw *d, int64_t most) {
    return constant(d, TN_I32, (tn_shape){0}, &(int32_t){(int32_t)draw_between(d, 1, most)});
}

/* ---- Classic machine learning ---- */

/* Each branch has a leaf or the next unclaimed branch on either side, so depths are uneven. */
static const tn_value *trees(conform_draw *d) {
    const int64_t features = draw_channels(d), count = draw_between(d, 1, MOST_TREES);
    const int64_t outputs = draw_between(d, 1, 9), width = draw_chance(d, 2) ? outputs : 1;
    const tn_trees_attrs attrs = {outputs, draw_chance(d, 8) ? TN_REDUCE_MAX : TN_REDUCE_SUM};
    int32_t roots[MOST_TREES][2], branches[MOST_BRANCHES][BRANCH_FIELDS], claimed = 0, leaves = 0;
    for (int64_t tree = 0; tree < count; tree++) {
        const int32_t first = claimed,
                      end = first + (int32_t)draw_between(d, 1, MOST_TREE_BRANCHES);
        roots[tree][0] = tree > 0 && draw_chance(d, 8) ? -1 - leaves++ : claimed++;
        roots[tree][1] = (int32_t)draw_between(d, 0, outputs - width);
        for (int32_t at = first; at < claimed; at++) {
            branches[at][0] = (int32_t)draw_between(d, 0, features - 1);
            branches[at][1] = (int32_t)draw_between(d, TN_BRANCH_AT_MOST, TN_BRANCH_EQUAL);
            for (int side = 2; side < BRANCH_FIELDS; side++)
                branches[at][side] =
                    claimed < end && !draw_chance(d, 3) ? claimed++ : -1 - leaves++;
        }
    }
    const tn_value *x =
        draw_input(d, &(tn_shape){2, {draw_free_length(d, 1, 70), features}}, ANY_NUMBER);
    const tn_value *thresholds = draw_constant(d, &(tn_shape){1, {claimed}}, ANY_NUMBER);
    return NODE(d, d->op, &attrs, 0, x, constant(d, TN_I32, (tn_shape){2, {count, 2}}, roots),
                constant(d, TN_I32, (tn_shape){2, {claimed, BRANCH_FIELDS}}, branches), thresholds,
                draw_constant(d, &(tn_shape){2, {leaves, width}}, ANY_NUMBER));
}

static const tn_value *couple_pairs(conform_draw *d) {
    const int64_t classes = draw_between(d, 2, MOST_CLASSES), pairs = classes * (classes - 1) / 2;
    float slopes[MOST_PAIRS], offsets[MOST_PAIRS];
    for (int64_t i = 0; i < pairs; i++) {
        slopes[i] = (float)draw_between(d, -8, -1) / 4;
        offsets[i] = (float)draw_between(d, -4, 4) / 4;
    }
    const tn_couple_attrs attrs = {classes, {slopes, (size_t)pairs}, {offsets, (size_t)pairs}};
    return NODE(d, d->op, &attrs, 0,
                draw_input(d, &(tn_shape){2, {draw_free_length(d, 1, 9), pairs}}, ANY_NUMBER));
}

static const tn_value *lookup(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 3);
    return NODE(d, d->op, NULL, 0, draw_input(d, &shape, ANY_NUMBER), INTS(d, -3, 0, 0, 2),
                INTS(d, 2, 0, 3, 1));
}

static const tn_value *murmur_hash(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 3);
    const tn_hash_attrs attrs = {draw_between(d, 0, UINT32_MAX)};
    return NODE(d, d->op, &attrs, 0, draw_input(d, &shape, ANY_NUMBER));
}

/* ---- Boxes ---- */

static const tn_value *regions(conform_draw *d) {
    tn_roi_attrs attrs = {draw_between(d, 1, 4), .scale = 0.5F};
    attrs.width = draw_between(d, 1, 4);
    attrs.samples = draw_between(d, 0, 3);
    attrs.kind = (int32_t)draw_between(d, 0, TN_POOL_AVERAGE);
    attrs.half_pixel = draw_chance(d, 2);
    const int64_t height = draw_free_length(d, 3, 6), count = draw_free_length(d, 1, 4);
    const tn_value *x = draw_input(d, &(tn_shape){4, {2, height, 7, draw_channels(d)}}, ANY_NUMBER);
    const tn_value *corners = draw_input(d, &(tn_shape){2, {count, 4}}, (conform_range){-2, 18});
    return NODE(d, d->op, &attrs, 0, x, corners,
                draw_plain_input(d, TN_I64, &(tn_shape){1, {count}}, unit_range));
}

static const tn_value *suppression(conform_draw *d) {
    const tn_suppression_attrs attrs = {draw_chance(d, 2)};
    const int64_t count = draw_free_length(d, 1, 40), classes = draw_between(d, 1, 3);
    const tn_value *boxes = draw_input(d, &(tn_shape){3, {2, count, 4}}, unit_range);
    const tn_value *scores = draw_input(d, &(tn_shape){3, {2, classes, count}}, unit_range);
    return NODE(d, d->op, &attrs, 0, boxes, scores, count_up_to(d, 12), real(d, 0.25F),
                real(d, 0.25F));
}

static const tn_value *select_boxes(conform_draw *d) {
    const int64_t count = draw_free_length(d, 1, 40);
    const tn_value *boxes = draw_input(d, &(tn_shape){2, {count, 4}}, unit_range);
    const tn_value *scores = draw_input(d, &(tn_shape){1, {count}}, unit_range);
    const tn_value *sigma = draw_chance(d, 3) ? real(d, 0.5F) : NULL;
    return NODE(d, d->op, NULL, 0, boxes, scores, count_up_to(d, 12), real(d, 0.25F),
                real(d, 0.25F), sigma);
}

static const tn_value *detect(conform_draw *d) {
    tn_detect_attrs attrs;
    tn_op_default_attrs(d->op, &attrs, sizeof attrs);
    attrs.classes = draw_between(d, 1, MOST_CLASSES);
    attrs.classes_per_detection = draw_between(d, 1, attrs.classes);
    attrs.per_class = draw_chance(d, 2);
    attrs.score_threshold = 0.25F;
    const int64_t count = draw_free_length(d, 2, 40), columns = attrs.classes + draw_chance(d, 2);
    const tn_value *offsets = draw_input(d, &(tn_shape){3, {1, count, 4}}, (conform_range){-1, 1});
    const tn_value *scores = draw_input(d, &(tn_shape){3, {1, count, columns}}, unit_range);
    return NODE(d, d->op, &attrs, 0, offsets, scores,
                draw_input(d, &(tn_shape){2, {count, 4}}, unit_range));
}

/* ---- Gradients ---- */

static const tn_value *clip_gradient(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 3);
    const tn_value *y = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, (&(tn_clip_attrs){0, 2}), 0, y, draw_input(d, &shape, ANY_NUMBER));
}

/* Of a window of 2 or 3 on each side, without pads. */
static const tn_value *window_gradient(conform_draw *d) {
    const int64_t size = draw_between(d, 2, 3), stride = draw_between(d, 1, 2);
    const int64_t kernel[] = {size, size}, strides[] = {stride, stride},
                  channels = draw_channels(d);
    const int64_t height = draw_free_length(d, 2, 4), width = draw_between(d, 1, 9);
    const bool pools = d->op == TN_OP_POOL_GRADIENT;
    const tn_shape from = {
        4, {2, (height - 1) * stride + size, (width - 1) * stride + size, channels}};
    const tn_shape to = {4, {2, height, width, pools ? channels : draw_channels(d)}};
    const tn_value *x = draw_input(d, &from, ANY_NUMBER), *dy = draw_input(d, &to, ANY_NUMBER);
    if (pools)
        return NODE(d, d->op,
                    (&(tn_pool_attrs){{kernel, 2},
                                      {strides, 2},
                                      .kind = (int32_t)draw_between(d, 0, TN_POOL_AVERAGE)}),
                    0, x, dy);
    return NODE(d, d->op,
                (&(tn_conv_attrs){{strides, 2}, .groups = 1, .filter_layout = TN_FILTER_HWIO}), 0,
                x, dy, INTS(d, size, size));
}

const conform_row conform_special_rows[] = {
    {TN_OP_TREES, trees},
    {TN_OP_COUPLE_PAIRS, couple_pairs},
    {TN_OP_LOOKUP, lookup},
    {TN_OP_MURMUR_HASH, murmur_hash},
    {TN_OP_ROI_ALIGN, regions},
    {TN_OP_ROI_POOL, regions},
    {TN_OP_NON_MAX_SUPPRESSION, suppression},
    {TN_OP_SELECT_BOXES, select_boxes},
    {TN_OP_DETECT, detect},
    {TN_OP_CLIP_GRADIENT, clip_gradient},
    {TN_OP_POOL_GRADIENT, window_gradient},
    {TN_OP_FILTER_GRADIENT, window_gradient},
    {0},
};
