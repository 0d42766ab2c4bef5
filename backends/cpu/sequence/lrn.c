/* Local response normalization, a pixel at a time. */
#include "cpu/kernels/portable/elementary.h"
#include "cpu/sequence/rows.h"

typedef struct lrn {
    const float *x;
    float *y;
    size_t channels;
    size_t before, window; /* cut down to what can reach a channel */
    tn_lrn_attrs attrs;
} lrn;

/* base^-beta. Nearly every network has one of the first two exponents. */
TN_INLINE vf32 inverse_power(vf32 base, float beta) {
    if (beta == 0.5F)
        return 1 / vf32_sqrt(base);
    if (beta == 0.75F)
        return 1 / (vf32_sqrt(base) * vf32_sqrt(vf32_sqrt(base)));
    return vf32_exp(vf32_log(base) * -beta);
}

/* The floats that hold a pixel's squares between zeros. */
static size_t padded_count(const lrn *n) {
    return n->channels + n->window + TN_LANES;
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const lrn *n = arguments;
    const size_t channels = n->channels;
    float *squares = memset(scratch, 0, padded_count(n) * sizeof(float));
    for (size_t pixel = begin; pixel < end; pixel++) {
        const float *x = n->x + pixel * channels;
        for (size_t c = 0; c < channels; c += TN_LANES) {
            const vf32 element = vf32_load_upto(x + c, channels - c);
            vf32_store(squares + n->before + c, element * element);
        }
        for (size_t c = 0; c < channels; c += TN_LANES) {
            vf32 sum = vf32_zero();
            for (size_t i = 0; i < n->window; i++)
                sum += vf32_load(squares + c + i);
            const vf32 factor = inverse_power(sum * n->attrs.alpha + n->attrs.bias, n->attrs.beta);
            vf32_store_upto(n->y + pixel * channels + c,
                            vf32_load_upto(x + c, channels - c) * factor, channels - c);
        }
    }
}

/* The logarithm needs a base that is not negative, and a pixel must not take long. */
static bool accepts(const tn_node *node) {
    const tn_lrn_attrs *attrs = node->attrs;
    return tn_cpu_all_f32(node) && attrs->bias >= 0 && attrs->alpha >= 0 && attrs->beta != 0 &&
           attrs->size <= 1024;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const int64_t channels = x->shape.dims[x->shape.rank - 1];
    lrn sizes = {.channels = (size_t)channels, .attrs = *(const tn_lrn_attrs *)node->attrs};
    const size_t size = (size_t)(sizes.attrs.size < 2 * channels ? sizes.attrs.size : 2 * channels);
    sizes.before = (size - 1) / 2;
    sizes.window = size;
    const size_t count = tn_value_count(x);
    const tn_cpu_step step = {"lrn", run, count / sizes.channels,
                              tn_cpu_product(count, 2 + size / TN_LANES),
                              padded_count(&sizes) * sizeof(float)};
    tn_cpu_in_place(plan, node->outputs[0], x);
    lrn *n = tn_cpu_add_step(plan, &step, sizeof *n);
    if (!n)
        return TN_ERROR_MEMORY;
    *n = sizes;
    tn_cpu_bind(plan, &n->x, x);
    tn_cpu_bind(plan, &n->y, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_lrn_operator) = {
    .op = TN_OP_LRN,
    .accepts = accepts,
    .reshape = reshape,
};
