/* Detect, the end of an SSD detector. Only the boxes that get their turn are decoded. */
#include "cpu/kernels/reduce.h"
#include "cpu/ops/suppression.h"

#include <math.h>

typedef struct detect_arguments {
    const tn_cpu_kernels *kernels;
    const tn_detect_attrs *attrs;
    const float *offsets, *scores, *anchors;
    float *boxes, *labels, *confidences, *count; /* the outputs */
    size_t anchor_count, offset_stride, score_stride, classes;
    size_t room; /* in the outputs */
} detect_arguments;

/* An anchor is a centre and a size. The offsets move the one and scale the other. */
static void decode(const detect_arguments *a, size_t index, float corners[4]) {
    const float *offset = a->offsets + index * a->offset_stride, *anchor = a->anchors + index * 4;
    const double scales[] = {a->attrs->y_scale, a->attrs->x_scale, a->attrs->height_scale,
                             a->attrs->width_scale};
    for (size_t i = 0; i < 2; i++) {
        const float centre = (float)(offset[i] / scales[i] * anchor[i + 2] + anchor[i]);
        const float size = (float)(exp(offset[i + 2] / scales[i + 2]) * anchor[i + 2]);
        corners[i] = centre - size / 2;
        corners[i + 2] = centre + size / 2;
    }
}

static tn_cpu_box read_box(const void *arguments, size_t index) {
    float corners[4];
    decode(arguments, index, corners);
    return tn_cpu_box_between(corners);
}

/* An anchor's scores, after any for the background. */
static const float *scores_of(const detect_arguments *a, size_t anchor) {
    return a->scores + (anchor + 1) * a->score_stride - a->classes;
}

static bool ranks_before(const float *scores, size_t i, size_t j) {
    return scores[i] > scores[j] || (scores[i] == scores[j] && i < j);
}

/* The best class after `previous`, which is SIZE_MAX at first. SIZE_MAX if there is none. */
static size_t next_class(const detect_arguments *a, const float *scores, size_t previous) {
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < a->classes; i++)
        if ((previous == SIZE_MAX || ranks_before(scores, previous, i)) &&
            (best == SIZE_MAX || ranks_before(scores, i, best)))
            best = i;
    return best;
}

static void report(const detect_arguments *a, size_t place, size_t anchor, size_t label) {
    decode(a, anchor, a->boxes + 4 * place);
    a->labels[place] = (float)label;
    a->confidences[place] = scores_of(a, anchor)[label];
}

static tn_status detect_by_best_score(const detect_arguments *a, const tn_cpu_suppression *rule,
                                      float *best, uint32_t *winners, size_t *count,
                                      tn_error *err) {
    a->kernels->reduce->maximum(&(tn_cpu_reduction){.groups = a->anchor_count,
                                                    .to_step = 1,
                                                    .from_step = a->score_stride,
                                                    .terms = a->classes,
                                                    .term_step = 1,
                                                    .width = 1},
                                best, scores_of(a, 0));
    for (size_t i = 0; i < a->anchor_count; i++)
        if (isnan(best[i]))
            best[i] = scores_of(a, i)[next_class(a, scores_of(a, i), SIZE_MAX)];
    TN_TRY(tn_cpu_suppress(rule, winners, count, err));
    const size_t places = (size_t)a->attrs->classes_per_detection;
    for (size_t i = 0; i < *count; i++) {
        size_t label = SIZE_MAX;
        for (size_t rank = 0; rank < places; rank++) {
            if ((label = next_class(a, scores_of(a, winners[i]), label)) == SIZE_MAX)
                break;
            report(a, i * places + rank, winners[i], label);
        }
        TN_TRY(rule->call->host->step_done(rule->call, NULL, err));
    }
    return TN_OK;
}

/* Keeps the outputs sorted by score, and drops what falls off their end. */
static void insert_detection(const detect_arguments *a, size_t anchor, size_t label,
                             size_t *count) {
    const size_t most = (size_t)a->attrs->max_detections;
    size_t place = *count;
    while (place > 0 && a->confidences[place - 1] < scores_of(a, anchor)[label])
        place--;
    if (place == most)
        return;
    *count += *count < most;
    const size_t moved = (*count - 1 - place) * sizeof(float);
    memmove(a->boxes + 4 * place + 4, a->boxes + 4 * place, 4 * moved);
    memmove(a->labels + place + 1, a->labels + place, moved);
    memmove(a->confidences + place + 1, a->confidences + place, moved);
    report(a, place, anchor, label);
}

/* Among equal scores, later classes come first. Once the outputs are full, a box must beat the last
 * of them to be worth a look. */
static tn_status detect_per_class(const detect_arguments *a, tn_cpu_suppression rule, float *scores,
                                  uint32_t *winners, size_t *count, tn_error *err) {
    rule.most = tn_cpu_min(rule.most, (size_t)a->attrs->detections_per_class);
    for (size_t label = a->classes, found; label-- > 0;) {
        for (size_t i = 0; i < a->anchor_count; i++)
            scores[i] = scores_of(a, i)[label];
        if (*count == (size_t)a->attrs->max_detections)
            rule.floor = a->confidences[*count - 1];
        TN_TRY(tn_cpu_suppress(&rule, winners, &found, err));
        for (size_t i = 0; i < found; i++)
            insert_detection(a, winners[i], label, count);
    }
    return TN_OK;
}

static tn_status detect(const void *arguments, const tn_call *call, void *scratch, tn_error *err) {
    const detect_arguments *a = arguments;
    size_t count = 0;
    if (a->room > 0) {
        memset(a->boxes, 0, 4 * a->room * sizeof(float));
        memset(a->labels, 0, a->room * sizeof(float));
        memset(a->confidences, 0, a->room * sizeof(float));
    }
    if (a->room > 0 && a->anchor_count > 0) {
        float *scores = (float *)((char *)scratch + tn_cpu_suppression_scratch(a->anchor_count));
        uint32_t *winners = (uint32_t *)(scores + a->anchor_count);
        const tn_cpu_suppression rule = {
            .kernels = a->kernels->search,
            .call = call,
            .scores = scores,
            .count = a->anchor_count,
            .has_floor = true,
            .floor = nextafterf(a->attrs->score_threshold, -INFINITY), /* reaching it is enough */
            .limit = a->attrs->overlap_threshold,
            .most = (size_t)a->attrs->max_detections,
            .read_box = read_box,
            .boxes = a,
            .scratch = scratch,
        };
        TN_TRY(a->attrs->per_class ? detect_per_class(a, rule, scores, winners, &count, err)
                                   : detect_by_best_score(a, &rule, scores, winners, &count, err));
    }
    *a->count = (float)count;
    return TN_OK;
}

static bool accepts(const tn_node *node) {
    return !tn_node_is_quantized(node) &&
           ((const tn_detect_attrs *)node->attrs)->score_threshold > -INFINITY;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_detect_attrs *attrs = node->attrs;
    const int64_t *dims = tn_cpu_input(plan, node, 0)->shape.dims;
    const size_t anchors = (size_t)dims[1];
    const tn_cpu_step step = {
        .kernel = "detect",
        .run = detect,
        .scratch = tn_cpu_suppression_scratch(anchors) +
                   tn_cpu_product(anchors, sizeof(float) + sizeof(uint32_t)),
    };
    detect_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (detect_arguments){
        .kernels = plan->kernels,
        .attrs = attrs,
        .anchor_count = anchors,
        .offset_stride = (size_t)dims[2],
        .score_stride = (size_t)tn_cpu_input(plan, node, 1)->shape.dims[2],
        .classes = (size_t)attrs->classes,
        .room = tn_value_count(tn_cpu_resolved(plan, node->outputs[1])),
    };
    tn_cpu_bind(plan, &a->offsets, node->inputs[0]);
    tn_cpu_bind(plan, &a->scores, node->inputs[1]);
    tn_cpu_bind(plan, &a->anchors, node->inputs[2]);
    tn_cpu_bind(plan, &a->boxes, node->outputs[0]);
    tn_cpu_bind(plan, &a->labels, node->outputs[1]);
    tn_cpu_bind(plan, &a->confidences, node->outputs[2]);
    tn_cpu_bind(plan, &a->count, node->outputs[3]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_detect_operator = {
    .op = TN_OP_DETECT,
    .accepts = accepts,
    .reshape = reshape,
};
