#include "formats/language/rope.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

#include <math.h>

static const double full_turn = 6.283185307179586;

tn_status tn_rope_find_scaling(tn_bytes name, tn_rope_scaling *scaling, tn_error *err) {
    static const struct {
        char name[9];
        uint8_t scaling;
    } kinds[] = {
        {"none", TN_ROPE_PLAIN},    {"default", TN_ROPE_PLAIN},   {"linear", TN_ROPE_LINEAR},
        {"llama3", TN_ROPE_LLAMA3}, {"yarn", TN_ROPE_YARN},       {"longrope", TN_ROPE_LONG},
        {"su", TN_ROPE_LONG},       {"dynamic", TN_ROPE_DYNAMIC},
    };
    for (size_t i = 0; i < TN_LENGTH(kinds); i++) {
        *scaling = kinds[i].scaling;
        if (tn_item_is(name.data, name.size, kinds[i].name))
            return TN_OK;
    }
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "the rope scaling \"%.*s\" is not supported",
                   (int)(name.size < 80 ? name.size : 80), (const char *)name.data);
}

static double ramp(double x, double from, double to) {
    return fmin(fmax((x - from) / (to == from ? 1e-3 : to - from), 0), 1);
}

static double pair_that_turns(const tn_rope *rope, double times, double pairs) {
    return pairs * log(rope->original_context / (times * full_turn)) / log(rope->base);
}

/* How much of the scaling applies to a pair, from 0 to 1. */
static double slowed_share(const tn_rope *rope, double pair, double pairs, double frequency) {
    if (rope->scaling == TN_ROPE_LLAMA3)
        return ramp(rope->original_context * frequency / full_turn, rope->fast_turns,
                    rope->slow_turns);
    if (rope->scaling != TN_ROPE_YARN)
        return rope->scaling == TN_ROPE_LINEAR;
    const double first = pair_that_turns(rope, rope->fast_turns, pairs);
    const double last = pair_that_turns(rope, rope->slow_turns, pairs);
    return ramp(pair, fmax(rope->keeps_fractions ? first : floor(first), 0),
                fmin(rope->keeps_fractions ? last : ceil(last), 2 * pairs - 1));
}

tn_status tn_rope_frequencies(const tn_rope *rope, bool is_long, float *frequencies, size_t pairs,
                              tn_error *err) {
    const tn_bytes divisors = is_long ? rope->long_divisors : rope->divisors;
    if (divisors.size && divisors.size != pairs * sizeof(float))
        return tn_fail(err, TN_ERROR_FORMAT, "the rope has %zu factors for %zu pairs of features",
                       divisors.size / sizeof(float), pairs);
    for (size_t i = 0; i < pairs; i++) {
        float divisor = 1;
        if (divisors.size)
            memcpy(&divisor, (const char *)divisors.data + i * sizeof divisor, sizeof divisor);
        const double plain = pow(rope->base, -(double)i / (double)pairs);
        const double slowed = slowed_share(rope, (double)i, (double)pairs, plain);
        frequencies[i] = (float)(plain * (1 - slowed + slowed / rope->factor) / divisor);
        if (!isfinite(frequencies[i]))
            return tn_fail(err, TN_ERROR_FORMAT, "the rope's base or one of its factors is 0");
    }
    return TN_OK;
}

double tn_rope_amplitude(const tn_rope *rope) {
    if (rope->amplitude > 0)
        return rope->amplitude;
    if (rope->factor > 1 && rope->scaling == TN_ROPE_YARN)
        return 1 + 0.1 * log(rope->factor);
    if (rope->factor > 1 && rope->scaling == TN_ROPE_LONG)
        return sqrt(1 + log(rope->factor) / log(rope->original_context));
    return 1;
}
