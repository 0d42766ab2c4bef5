/* Random numbers from Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), drawn as TensorFlow
 * draws them. */
#include "interpreter/mobile/mobile.h"

#include <float.h>
#include <math.h>

typedef struct stream {
    uint64_t seed, number, position;
    uint32_t words[4];
    size_t words_left;
} stream;

static void refill(stream *s) {
    uint32_t key[2] = {(uint32_t)s->seed, (uint32_t)(s->seed >> 32)};
    uint32_t *w = s->words;
    w[0] = (uint32_t)s->position;
    w[1] = (uint32_t)(s->position >> 32);
    w[2] = (uint32_t)s->number;
    w[3] = (uint32_t)(s->number >> 32);
    for (int round = 0; round < 10; round++) {
        const uint64_t first = (uint64_t)w[0] * 0xD2511F53U, second = (uint64_t)w[2] * 0xCD9E8D57U;
        w[0] = (uint32_t)(second >> 32) ^ w[1] ^ key[0];
        w[1] = (uint32_t)second;
        w[2] = (uint32_t)(first >> 32) ^ w[3] ^ key[1];
        w[3] = (uint32_t)first;
        key[0] += 0x9E3779B9U;
        key[1] += 0xBB67AE85U;
    }
    s->position++;
    s->words_left = 4;
}

static uint32_t next_word(stream *s) {
    if (s->words_left == 0)
        refill(s);
    return s->words[4 - s->words_left--];
}

static float next_float(stream *s) {
    return (float)(next_word(s) & 0x7fffffU) * 0x1p-23F;
}

static double next_double(stream *s) {
    const uint64_t high = next_word(s) & 0xfffffU;
    return (double)(high << 32 | next_word(s)) * 0x1p-52;
}

static stream open_stream(const tn_kernel_call *k, int64_t seed, int64_t number) {
    const tn_value *position = k->inputs[k->node->input_count - 1];
    return (stream){(uint64_t)seed, (uint64_t)number, (uint64_t)tn_value_integer(position, 0)};
}

tn_status tn_run_philox(const tn_kernel_call *k) {
    const tn_philox_attrs *attrs = k->attrs;
    stream s = open_stream(k, attrs->seed, attrs->stream);
    float *y = k->outputs[0]->data;
    float radius = 0, angle = 0;
    for (size_t i = 0; i < tn_value_count(k->outputs[0]); i++) {
        if (!attrs->normal) {
            y[i] = next_float(&s);
        } else if (i % 2 == 0) { /* Box and Muller's method gives two at a time */
            radius = sqrtf(-2 * logf(fmaxf(next_float(&s), 1e-7F)));
            angle = (float)(6.283185307179586 * next_float(&s));
            y[i] = radius * sinf(angle);
        } else {
            y[i] = radius * cosf(angle);
        }
    }
    *(int64_t *)k->outputs[1]->data = (int64_t)s.position;
    return TN_OK;
}

size_t tn_multinomial_scratch(const tn_kernel_call *k) {
    return (size_t)k->inputs[0]->shape.dims[1] * sizeof(double);
}

/* Running sums of the classes' weights. A logit that is not finite has none. */
static void accumulate_weights(const float *logits, size_t classes, double *sums) {
    float largest = -FLT_MAX;
    for (size_t i = 0; i < classes; i++)
        largest = isfinite(logits[i]) ? fmaxf(largest, logits[i]) : largest;
    double total = 0;
    for (size_t i = 0; i < classes; i++) {
        total += isfinite(logits[i]) ? exp((double)logits[i] - largest) : 0;
        sums[i] = total;
    }
}

static size_t first_above(const double *sums, size_t count, double target) {
    size_t low = 0, high = count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (sums[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

tn_status tn_run_multinomial(const tn_kernel_call *k) {
    enum {
        BLOCKS_SKIPPED_PER_DRAW = 512
    };
    const tn_multinomial_attrs *attrs = k->attrs;
    const size_t batch = (size_t)k->inputs[0]->shape.dims[0];
    const size_t classes = (size_t)k->inputs[0]->shape.dims[1];
    const size_t draws = (size_t)k->outputs[0]->shape.dims[1];
    stream s = open_stream(k, attrs->seed, attrs->stream);
    *(int64_t *)k->outputs[1]->data =
        (int64_t)(s.position + (uint64_t)batch * ((draws + 3) / 4 * 4) * BLOCKS_SKIPPED_PER_DRAW);
    double *sums = k->scratch;
    int64_t *y = k->outputs[0]->data;
    for (size_t row = 0; row < batch; row++) {
        accumulate_weights((const float *)k->inputs[0]->data + row * classes, classes, sums);
        for (size_t i = 0; i < draws; i++)
            *y++ = (int64_t)first_above(sums, classes, next_double(&s) * sums[classes - 1]);
    }
    return TN_OK;
}
