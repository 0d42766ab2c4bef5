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

static float area(box b) {
    return fmaxf(b.high[0] - b.low[0], 0) * fmaxf(b.high[1] - b.low[1], 0);
}

static float intersection_over_union(box a, box b) {
    const float shared = area((box){{fmaxf(a.low[0], b.low[0]), fmaxf(a.low[1], b.low[1])},
                                    {fminf(a.high[0], b.high[0]), fminf(a.high[1], b.high[1])}});
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/* Picks from the `box_count` scores that start at `first_score`. `picks` has room for them all: the
 * kept ones gather at its front, and the candidates wait behind them. */
static tn_status pick(const tn_kernel_call *k, int64_t first_score, int64_t first_box,
                      int64_t *picks, int64_t *kept, int64_t *work) {
    const tn_value *scores = k->inputs[1];
    const int64_t box_count = scores->shape.dims[2];
    const int64_t most = tn_value_integer(k->inputs[2], 0);
    const float limit = tn_kernel_input(k, 3) ? (float)tn_real_load(k->inputs[3], 0) : 0;
    int64_t end = 0;
    for (int64_t i = first_score; i < first_score + box_count; i++)
        if (!tn_kernel_input(k, 4) || tn_real_load(scores, i) > tn_real_load(k->inputs[4], 0))
            picks[end++] = i;
    for (*kept = 0; *kept < most && *kept < end; ++*kept) {
        int64_t best = *kept;
        for (int64_t i = best + 1; i < end; i++)
            if (tn_real_load(scores, picks[i]) > tn_real_load(scores, picks[best]))
                best = i;
        const int64_t chosen = picks[best];
        memmove(picks + *kept + 1, picks + *kept, (size_t)(best - *kept) * sizeof *picks);
        picks[*kept] = chosen;
        const box winner = read_box(k, first_box + chosen - first_score);
        int64_t survivors_end = *kept + 1;
        for (int64_t i = survivors_end; i < end; i++)
            if (!(intersection_over_union(winner, read_box(k, first_box + picks[i] - first_score)) >
                  limit))
                picks[survivors_end++] = picks[i];
        TN_TRY(tn_pace(k, work, end));
        end = survivors_end;
    }
    return TN_OK;
}

size_t tn_suppression_scratch(const tn_kernel_call *k) {
    return tn_scratch_size(tn_shape_count(&k->inputs[1]->shape), sizeof(int64_t));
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
