#include "common/ranking.h"
#include "interpreter/sampling/sampling.h"

typedef struct box {
    float low[2], high[2];
} box;

static box read_box(const tn_kernel_call *k, int64_t index) {
    box b;
    for (int64_t axis = 0; axis < 2; axis++) {
        const float first = (float)tn_real_load(k->inputs[0], 4 * index + axis);
        const float second = (float)tn_real_load(k->inputs[0], 4 * index + 2 + axis);
        const bool centered = ((const tn_suppression_attrs *)k->attrs)->centered;
        b.low[axis] = centered ? first - second / 2 : fminf(first, second);
        b.high[axis] = centered ? first + second / 2 : fmaxf(first, second);
    }
    return b;
}

/* What two boxes have in common along one axis; not positive if that is nothing. */
static float common_length(const box *a, const box *b, size_t axis) {
    return (a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis]) -
           (a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis]);
}

static float area(const box *b) {
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

static float intersection_over_union(const box *a, const box *b) {
    const float height = common_length(a, b, 0), width = common_length(a, b, 1);
    if (!(height > 0 && width > 0 && height * width > 0))
        return 0;
    return height * width / (area(a) + area(b) - height * width);
}

/* Makes a heap of the boxes that score enough, with the best and then the earliest on top. */
static size_t list_candidates(const tn_kernel_call *k, int64_t first_score, uint64_t *heap) {
    const tn_value *scores = k->inputs[1], *least = tn_kernel_input(k, 4);
    const double bar = least ? tn_real_load(least, 0) : 0;
    size_t count = 0;
    for (int64_t i = 0; i < scores->shape.dims[2]; i++) {
        const double score = tn_real_load(scores, first_score + i);
        if (!least || score > bar)
            heap[count++] = (uint64_t)tn_score_order((float)score) << 32 | (uint32_t)~i;
    }
    tn_heap_arrange(heap, count);
    return count;
}

/* Picks from the scores of one class, which start at `first_score`, and lists the places of those
 * that it keeps. */
static tn_status pick(const tn_kernel_call *k, int64_t first_score, int64_t first_box,
                      int64_t *picks, int64_t *kept, int64_t *work) {
    const tn_shape *scores = &k->inputs[1]->shape;
    const int64_t most = tn_value_integer(k->inputs[2], 0);
    const float limit = tn_kernel_input(k, 3) ? (float)tn_real_load(k->inputs[3], 0) : 0;
    uint64_t *heap = (uint64_t *)k->scratch + tn_shape_count(scores);
    box *winners = (box *)(heap + scores->dims[2]);
    *kept = 0;
    for (size_t left = list_candidates(k, first_score, heap); left > 0 && *kept < most; left--) {
        const uint32_t index = (uint32_t)~tn_heap_pop(heap, left);
        const box candidate = read_box(k, first_box + index);
        int64_t rival = 0;
        while (rival < *kept && !(intersection_over_union(&winners[rival], &candidate) > limit))
            rival++;
        TN_TRY(tn_pace(k, work, rival));
        if (rival == *kept) {
            winners[*kept] = candidate;
            picks[(*kept)++] = first_score + index;
        }
    }
    return TN_OK;
}

/* A pick for each score, and then a key and a winner for each box. */
size_t tn_suppression_scratch(const tn_kernel_call *k) {
    const tn_shape *scores = &k->inputs[1]->shape;
    const int64_t count = tn_shape_count(scores), boxes = count ? scores->dims[2] : 0;
    const int64_t words_per_box = 1 + sizeof(box) / sizeof(int64_t);
    return boxes > UINT32_MAX ? SIZE_MAX
                              : tn_scratch_size(count + boxes * words_per_box, sizeof(int64_t));
}

tn_status tn_run_suppression(const tn_kernel_call *k) {
    const tn_shape *scores = &k->inputs[1]->shape;
    const int64_t classes = scores->dims[1];
    const int64_t box_count = scores->dims[2];
    int64_t *picks = k->scratch;
    int64_t count = 0;
    int64_t work = 0;
    for (int64_t first = 0; first < tn_shape_count(scores); first += box_count) {
        int64_t kept = 0;
        TN_TRY(
            pick(k, first, first / box_count / classes * box_count, picks + count, &kept, &work));
        count += kept;
    }
    TN_TRY(
        k->call->host->resize_output(k->call, k->outputs[0], &(tn_shape){2, {count, 3}}, k->err));
    int64_t *rows = k->outputs[0]->data;
    for (int64_t i = 0; i < count; i++) {
        rows[3 * i] = picks[i] / box_count / classes;
        rows[3 * i + 1] = picks[i] / box_count % classes;
        rows[3 * i + 2] = picks[i] % box_count;
    }
    return TN_OK;
}
