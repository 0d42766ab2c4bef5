/* The optimizers of ai.onnx.preview.training. Each takes the learning rate and the number of the
 * step, and then a list for each kind of tensor: the weights, their gradients, and any sums that it
 * keeps. It gives the new weights and then the new sums. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

enum {
    RATE,
    STEP,
    FIRST_WEIGHTS,
    MOST_SUMS = 2
};

/* One tensor's step. The rate and the step's number are f64 scalars. */
typedef struct update {
    tn_value *rate, *step;
    tn_value *weights, *gradient, *sums[MOST_SUMS];
} update;

static void descend(tn_emitter *e, update *u, tn_value *rate, tn_value *direction) {
    u->weights =
        BINARY(e, SUB, u->weights, BINARY(e, MUL, cast(e, rate, direction->dtype), direction));
}

static tn_value *over_root(const tn_onnx_node *n, tn_value *x, tn_value *squares) {
    return BINARY(
        n->e, DIV, x,
        BY_NUMBER(n->e, ADD, UNARY(n->e, SQRT, squares), tn_onnx_float(n, "epsilon", 1e-6F)));
}

static void adagrad(const tn_onnx_node *n, update *u) {
    tn_emitter *e = n->e;
    tn_value *decay = BY_NUMBER(e, MUL, u->step, tn_onnx_float(n, "decay_factor", 0));
    u->sums[0] = BINARY(e, ADD, u->sums[0], UNARY(e, SQUARE, u->gradient));
    descend(e, u, BINARY(e, DIV, u->rate, BY_NUMBER(e, ADD, decay, 1)),
            over_root(n, u->gradient, u->sums[0]));
}

static tn_value *moving_average(tn_emitter *e, tn_value *average, tn_value *x, double kept) {
    return BINARY(e, ADD, BY_NUMBER(e, MUL, average, kept), BY_NUMBER(e, MUL, x, 1 - kept));
}

/* The share of a moving average that is not its first zeros. Step 0 counts as all of it. */
static tn_value *filled_share(tn_emitter *e, tn_value *step, double kept) {
    tn_value *one = number_like(e, step, 1);
    return choose(e, BY_NUMBER(e, GREATER, step, 0),
                  BINARY(e, SUB, one, BINARY(e, POW, number_like(e, step, kept), step)), one);
}

static void adam(const tn_onnx_node *n, update *u) {
    tn_emitter *e = n->e;
    const double alpha = tn_onnx_float(n, "alpha", 0.9F), beta = tn_onnx_float(n, "beta", 0.999F);
    u->sums[0] = moving_average(e, u->sums[0], u->gradient, alpha);
    u->sums[1] = moving_average(e, u->sums[1], UNARY(e, SQUARE, u->gradient), beta);
    tn_value *correction = BINARY(e, DIV, UNARY(e, SQRT, filled_share(e, u->step, beta)),
                                  filled_share(e, u->step, alpha));
    descend(e, u, BINARY(e, MUL, u->rate, correction), over_root(n, u->sums[0], u->sums[1]));
    u->weights = BY_NUMBER(e, MUL, u->weights, 1.0 - tn_onnx_float(n, "norm_coefficient_post", 0));
}

static void momentum(const tn_onnx_node *n, update *u) {
    tn_emitter *e = n->e;
    const double alpha = tn_onnx_float(n, "alpha", 0);
    tn_value *share = choose(e, BY_NUMBER(e, GREATER, u->step, 0),
                             number_like(e, u->gradient, tn_onnx_float(n, "beta", 1)),
                             number_like(e, u->gradient, 1));
    u->sums[0] =
        BINARY(e, ADD, BY_NUMBER(e, MUL, u->sums[0], alpha), BINARY(e, MUL, share, u->gradient));
    const bool looks_ahead = tn_onnx_choice(n, "mode", "standard,nesterov");
    descend(e, u, u->rate,
            looks_ahead ? BINARY(e, ADD, u->gradient, BY_NUMBER(e, MUL, u->sums[0], alpha))
                        : u->sums[0]);
}

enum {
    ADAGRAD,
    ADAM,
    MOMENTUM
};

static const struct {
    void (*step)(const tn_onnx_node *n, update *u);
    size_t sum_count;
} optimizers[] = {[ADAGRAD] = {adagrad, 1}, [ADAM] = {adam, 2}, [MOMENTUM] = {momentum, 1}};

static void lower_optimizer(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const size_t sum_count = optimizers[n->variant].sum_count;
    const size_t count = (n->input_count - FIRST_WEIGHTS) / (2 + sum_count);
    const float decay = tn_onnx_float(n, "norm_coefficient", 0);
    if (FIRST_WEIGHTS + count * (2 + sum_count) != n->input_count ||
        (count > 1 && n->output_count < count * (1 + sum_count)))
        tn_onnx_invalid(n, "each tensor needs %zu inputs and %zu outputs", 2 + sum_count,
                        1 + sum_count);
    for (size_t i = 0; i < count && tn_onnx_ok(n->reader); i++) {
        update u = {cast(e, n->in[RATE], TN_F64), cast(e, n->in[STEP], TN_F64),
                    tn_onnx_required(n, FIRST_WEIGHTS + i),
                    tn_onnx_required(n, FIRST_WEIGHTS + count + i)};
        for (size_t sum = 0; sum < sum_count; sum++)
            u.sums[sum] = tn_onnx_required(n, FIRST_WEIGHTS + (2 + sum) * count + i);
        u.gradient = BINARY(e, ADD, u.gradient, BY_NUMBER(e, MUL, u.weights, decay));
        optimizers[n->variant].step(n, &u);
        n->out[i] = u.weights;
        for (size_t sum = 0; sum < sum_count; sum++)
            n->out[(1 + sum) * count + i] = u.sums[sum];
    }
}

const tn_onnx_operator tn_onnx_optimizer_operators[] = {
    {"Adagrad", lower_optimizer, 5, ADAGRAD},
    {"Adam", lower_optimizer, 6, ADAM},
    {"Momentum", lower_optimizer, 5, MOMENTUM},
    {0},
};
