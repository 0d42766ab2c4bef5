/* Non-maximum suppression, alone and as the end of an SSD detector. */
#include "common/support.h"
#include "interpreter/mobile/mobile.h"

#include <math.h>

typedef struct box {
    float y1, x1, y2, x2;
} box;

typedef struct candidate {
    float score;
    int32_t index;
} candidate;

typedef struct suppression {
    const box *boxes;
    float overlap; /* this much removes a box */
    float sigma, least_score;
    size_t limit;
} suppression;

static float common_length(float a1, float a2, float b1, float b2) {
    return fmaxf(fminf(fmaxf(a1, a2), fmaxf(b1, b2)) - fmaxf(fminf(a1, a2), fminf(b1, b2)), 0);
}

/* Intersection over union. */
static float overlap_of(const box *a, const box *b) {
    const float area_a = fabsf((a->y2 - a->y1) * (a->x2 - a->x1));
    const float area_b = fabsf((b->y2 - b->y1) * (b->x2 - b->x1));
    if (area_a <= 0 || area_b <= 0)
        return 0;
    const float common =
        common_length(a->y1, a->y2, b->y1, b->y2) * common_length(a->x1, a->x2, b->x1, b->x2);
    return common / (area_a + area_b - common);
}

static bool comes_before(const candidate *a, const candidate *b) {
    return a->score > b->score || (a->score == b->score && a->index < b->index);
}

/* Moves the chosen candidates to the front, best first, and sets `count` to their number. */
static tn_status suppress(const tn_kernel_call *k, const suppression *rule, candidate *list,
                          size_t *count) {
    size_t chosen = 0, left = *count;
    for (; chosen < left && chosen < rule->limit; chosen++) {
        size_t best = chosen;
        for (size_t i = chosen + 1; i < left; i++)
            best = comes_before(&list[i], &list[best]) ? i : best;
        const candidate winner = list[best];
        list[best] = list[chosen];
        list[chosen] = winner;
        for (size_t i = left - 1; i > chosen; i--) {
            const float overlap =
                overlap_of(&rule->boxes[winner.index], &rule->boxes[list[i].index]);
            const bool soft = rule->sigma > 0;
            if (soft)
                list[i].score *= expf(-0.5F / rule->sigma * overlap * overlap);
            if (overlap >= rule->overlap || (soft && !(list[i].score > rule->least_score)))
                list[i] = list[--left];
        }
        TN_TRY(k->call->host->step_done(k->call, NULL, k->err));
    }
    *count = chosen;
    return TN_OK;
}

static float number_at(const tn_kernel_call *k, size_t index) {
    const tn_value *input = tn_kernel_input(k, index);
    return input ? *(const float *)input->data : 0;
}

size_t tn_select_boxes_scratch(const tn_kernel_call *k) {
    return tn_value_count(k->inputs[1]) * sizeof(candidate);
}

tn_status tn_run_select_boxes(const tn_kernel_call *k) {
    enum {
        OVERLAP = 3,
        LEAST_SCORE,
        SIGMA
    };
    const suppression rule = {k->inputs[0]->data, number_at(k, OVERLAP), number_at(k, SIGMA),
                              number_at(k, LEAST_SCORE), tn_value_count(k->outputs[0])};
    if (rule.sigma < 0)
        return TN_KERNEL_FAIL(k, "sigma is %g, and cannot be negative", (double)rule.sigma);
    const float *scores = k->inputs[1]->data;
    candidate *list = k->scratch;
    size_t count = 0;
    for (size_t i = 0; i < tn_value_count(k->inputs[1]); i++)
        if (scores[i] > rule.least_score)
            list[count++] = (candidate){scores[i], (int32_t)i};
    TN_TRY(suppress(k, &rule, list, &count));
    for (size_t i = 0; i < rule.limit; i++) {
        ((int32_t *)k->outputs[0]->data)[i] = i < count ? list[i].index : 0;
        ((float *)k->outputs[1]->data)[i] = i < count ? list[i].score : 0;
    }
    *(int32_t *)k->outputs[2]->data = (int32_t)count;
    return TN_OK;
}

/* ---- Detect ---- */

typedef struct detector {
    const tn_kernel_call *k;
    const tn_detect_attrs *attrs;
    size_t anchors, classes;
    suppression rule;
    candidate *list;
    box *boxes; /* these three are the outputs */
    float *labels, *scores;
} detector;

/* An anchor is a centre and a size. The offsets move the one and scale the other. */
static void decode_boxes(const detector *d, box *boxes) {
    const tn_value *offsets = d->k->inputs[0];
    for (size_t i = 0; i < d->anchors; i++) {
        const float *offset = (const float *)offsets->data + i * (size_t)offsets->shape.dims[2];
        const float *anchor = (const float *)d->k->inputs[2]->data + i * 4;
        const float y = (float)((double)offset[0] / d->attrs->y_scale * anchor[2] + anchor[0]);
        const float x = (float)((double)offset[1] / d->attrs->x_scale * anchor[3] + anchor[1]);
        const float height = (float)(exp((double)offset[2] / d->attrs->height_scale) * anchor[2]);
        const float width = (float)(exp((double)offset[3] / d->attrs->width_scale) * anchor[3]);
        boxes[i] = (box){y - height / 2, x - width / 2, y + height / 2, x + width / 2};
    }
}

/* An anchor's scores, after any for the background. */
static const float *scores_of(const detector *d, size_t anchor) {
    const tn_value *scores = d->k->inputs[1];
    return (const float *)scores->data + (anchor + 1) * (size_t)scores->shape.dims[2] - d->classes;
}

/* An anchor's best class among those that come after `previous`, which may be NULL. */
static candidate next_class(const detector *d, size_t anchor, const candidate *previous) {
    const float *scores = scores_of(d, anchor);
    candidate best = {0, -1};
    for (size_t i = 0; i < d->classes; i++) {
        const candidate other = {scores[i], (int32_t)i};
        if ((!previous || comes_before(previous, &other)) &&
            (best.index < 0 || comes_before(&other, &best)))
            best = other;
    }
    return best;
}

static void report(const detector *d, size_t place, int32_t anchor, candidate label) {
    d->boxes[place] = d->rule.boxes[anchor];
    d->labels[place] = (float)label.index;
    d->scores[place] = label.score;
}

static tn_status detect_by_best_score(const detector *d, size_t *count) {
    for (size_t i = 0; i < d->anchors; i++) {
        const float score = next_class(d, i, NULL).score;
        if (score >= d->attrs->score_threshold)
            d->list[(*count)++] = (candidate){score, (int32_t)i};
    }
    TN_TRY(suppress(d->k, &d->rule, d->list, count));
    const size_t places = (size_t)d->attrs->classes_per_detection;
    for (size_t i = 0; i < *count; i++) {
        candidate label = {0};
        for (size_t rank = 0; rank < places && rank < d->classes; rank++) {
            label = next_class(d, (size_t)d->list[i].index, rank ? &label : NULL);
            report(d, i * places + rank, d->list[i].index, label);
        }
    }
    return TN_OK;
}

/* Keeps the outputs sorted by score, and drops what falls off their end. */
static void insert_detection(const detector *d, int32_t anchor, candidate label, size_t *count) {
    const size_t most = (size_t)d->attrs->max_detections;
    size_t place = *count;
    for (; place > 0 && d->scores[place - 1] < label.score; place--)
        if (place < most) {
            d->boxes[place] = d->boxes[place - 1];
            d->labels[place] = d->labels[place - 1];
            d->scores[place] = d->scores[place - 1];
        }
    if (place < most)
        report(d, place, anchor, label);
    *count += *count < most;
}

/* Among equal scores, later classes come first. */
static tn_status detect_per_class(const detector *d, size_t *count) {
    for (size_t label = d->classes; label-- > 0;) {
        size_t found = 0;
        for (size_t i = 0; i < d->anchors; i++)
            if (scores_of(d, i)[label] >= d->attrs->score_threshold)
                d->list[found++] = (candidate){scores_of(d, i)[label], (int32_t)i};
        TN_TRY(suppress(d->k, &d->rule, d->list, &found));
        for (size_t i = 0; i < found; i++)
            insert_detection(d, d->list[i].index, (candidate){d->list[i].score, (int32_t)label},
                             count);
    }
    return TN_OK;
}

size_t tn_detect_scratch(const tn_kernel_call *k) {
    return (size_t)k->inputs[2]->shape.dims[0] * (sizeof(box) + sizeof(candidate));
}

tn_status tn_run_detect(const tn_kernel_call *k) {
    const tn_detect_attrs *attrs = k->attrs;
    const size_t anchors = (size_t)k->inputs[2]->shape.dims[0];
    /* No class can give more than are kept in all. */
    const int64_t limit = attrs->per_class && attrs->detections_per_class < attrs->max_detections
                              ? attrs->detections_per_class
                              : attrs->max_detections;
    box *decoded = k->scratch;
    const detector d = {
        .k = k,
        .attrs = attrs,
        .anchors = anchors,
        .classes = (size_t)attrs->classes,
        /* Here it takes more than the threshold to remove a box. */
        .rule = {decoded, nextafterf(attrs->overlap_threshold, INFINITY), .limit = (size_t)limit},
        .list = (candidate *)(decoded + anchors),
        .boxes = k->outputs[0]->data,
        .labels = k->outputs[1]->data,
        .scores = k->outputs[2]->data,
    };
    for (size_t i = 0; i < 3 && limit > 0; i++)
        memset(k->outputs[i]->data, 0, tn_value_bytes(k->outputs[i]));
    decode_boxes(&d, decoded);
    size_t count = 0;
    if (anchors > 0)
        TN_TRY(attrs->per_class ? detect_per_class(&d, &count) : detect_by_best_score(&d, &count));
    *(float *)k->outputs[3]->data = (float)count;
    return TN_OK;
}
