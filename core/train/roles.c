/* Tells a model's weights and biases from its other constants, by how they are used.
 *
 * Most are operands of a layer's operator. Exporters also spell layers out, so a vector counts as a
 * bias if it is added to a layer that has none, and as a scale if it multiplies what a norm gives.
 * The mean and the variance that such a norm has stored are statistics, which never train.
 */
#include "passes/match.h"
#include "train/trainer.h"

enum {
    DEEPEST_EXPRESSION = 16 /* of the operators between a constant and its layer */
};

/* Sets of inputs, as bits. */
static const struct layer_form {
    tn_op op;
    unsigned weights, biases;
} layer_forms[] = {
    {TN_OP_CONV, 0x2, 0x4},       {TN_OP_CONV_TRANSPOSE, 0x2, 0x4}, {TN_OP_MAT_MUL, 0x3, 0x4},
    {TN_OP_LAYER_NORM, 0x2, 0x4}, {TN_OP_RMS_NORM, 0x2, 0x4},       {TN_OP_GROUP_NORM, 0x2, 0x4},
    {TN_OP_LSTM, 0x386, 0x408},   {TN_OP_GRU, 0x6, 0x18},           {TN_OP_RNN, 0x6, 0x8},
    {TN_OP_PRELU, 0x2, 0},        {TN_OP_GATHER, 0x1, 0},
};

typedef struct fact {
    bool needed;  /* by the output that trains */
    bool varies;  /* with the contents of the inputs or the state */
    bool claimed; /* has been searched for weights */
    bool has_weights;
    bool normalized;        /* is a deviation, or has been divided by one, and has no scale yet */
    bool scaled;            /* holds the scale of a norm that is spelled out */
    bool stored;            /* is a deviation from a stored variance, or a factor made of one */
    uint32_t layer;         /* that gave it, if a bias could be added to it; otherwise 0 */
    const tn_value *factor; /* the constant that a stored deviation was last combined with */
} fact;

typedef struct survey {
    const tn_model *model;
    fact *facts;    /* by value id */
    tn_role *roles; /* likewise */
    bool *biased;   /* by layer */
    uint32_t layer_count;
} survey;

static fact *about(const survey *s, const tn_value *value) {
    return &s->facts[value->id];
}

/* What an importer made up, such as a bias of zeros, has no place to be written back to. */
bool tn_can_train(const tn_model *model, const tn_value *constant) {
    return constant->dtype == TN_F32 && !constant->quant && tn_value_count(constant) > 0 &&
           (!tn_saves_in_place(model) || tn_model_file_of(model, constant->data));
}

/* Whether the node only rearranges, adds up or rescales this input. */
static bool passes_on(const tn_node *node, size_t input) {
    const tn_op op = node->op;
    if (op == TN_OP_ADD || op == TN_OP_MUL)
        return tn_value_count(node->inputs[input]) == tn_value_count(node->outputs[0]) &&
               (op == TN_OP_ADD || tn_value_count(node->inputs[1 - input]) == 1);
    return op == TN_OP_CONCAT || (input == 0 && (op == TN_OP_NEG || op == TN_OP_CAST ||
                                                 tn_has_trait(node, TN_TRAIT_MOVES)));
}

/* Gives the role to the constants that `value` is made of. False if there are none. */
static bool claim(survey *s, const tn_value *value, tn_role role, int depth) {
    if (!value || value->dtype != TN_F32 || about(s, value)->varies || depth > DEEPEST_EXPRESSION)
        return false;
    fact *known = about(s, value);
    if (known->claimed)
        return known->has_weights;
    known->claimed = true;
    if (tn_is_constant(value) && tn_can_train(s->model, value)) {
        role.is_statistic = s->roles[value->id].is_statistic;
        s->roles[value->id] = role;
        known->has_weights = true;
    }
    for (size_t i = 0; value->producer && i < value->producer->input_count; i++)
        if (passes_on(value->producer, i))
            known->has_weights |= claim(s, value->producer->inputs[i], role, depth + 1);
    return known->has_weights;
}

static void mark_statistic(survey *s, const tn_value *value, int depth) {
    if (about(s, value)->varies || s->roles[value->id].is_statistic || depth > DEEPEST_EXPRESSION)
        return;
    s->roles[value->id].is_statistic = true;
    for (size_t i = 0; value->producer && i < value->producer->input_count; i++)
        if (passes_on(value->producer, i))
            mark_statistic(s, value->producer->inputs[i], depth + 1);
}

static bool claim_inputs(survey *s, const tn_node *node, unsigned inputs, tn_role role) {
    bool found = false;
    for (size_t i = 0; inputs >> i; i++)
        if (inputs >> i & 1)
            found |= claim(s, tn_node_input(node, i), role, 0);
    return found;
}

static void visit_layer(survey *s, const tn_node *node, const struct layer_form *form) {
    const bool is_norm =
        node->op == TN_OP_LAYER_NORM || node->op == TN_OP_RMS_NORM || node->op == TN_OP_GROUP_NORM;
    const bool unscaled = is_norm && !tn_node_input(node, 1);
    fact *result = about(s, node->outputs[0]);
    if (!result->varies || (node->op == TN_OP_GATHER && node->inputs[0]->shape.rank < 2))
        return;
    tn_role role = {s->layer_count + 1, node->source_index};
    bool found = claim_inputs(s, node, form->weights, role);
    role.is_bias = true;
    /* A layer whose weights are quantized or f16 stays frozen as a whole. */
    if (found || unscaled)
        found |= claim_inputs(s, node, form->biases, role);
    s->layer_count += found;
    result->normalized = unscaled && !found;
    if (found && form->biases == 0x4 && !tn_node_input(node, 2) &&
        tn_activation_of(node) == TN_ACTIVATION_NONE)
        result->layer = role.layer;
}

static bool is_vector(const tn_value *value) {
    const int64_t count = tn_shape_count(&value->shape);
    for (int32_t axis = 0; axis < value->shape.rank; axis++)
        if (value->shape.dims[axis] == count)
            return true;
    return false;
}

/* Looks at an arithmetic node from one of its operands. */
static void visit_arithmetic(survey *s, const tn_node *node, size_t side) {
    const tn_value *other = node->inputs[1 - side];
    const fact *from = about(s, node->inputs[side]);
    fact *result = about(s, node->outputs[0]);
    tn_role role = {from->layer, node->source_index, true};
    if (node->op == TN_OP_ADD || node->op == TN_OP_SUB) {
        if (from->layer && !s->biased[from->layer] && is_vector(other))
            s->biased[from->layer] = claim(s, other, role, 0);
        /* A recurrent cell adds two products, and then its bias. */
        if (from->layer && about(s, other)->layer && !s->biased[from->layer] &&
            from->layer > result->layer)
            result->layer = from->layer;
        return;
    }
    role = (tn_role){s->layer_count + 1, node->source_index};
    if (from->normalized && tn_value_count(other) > 1 && is_vector(other) &&
        claim(s, other, role, 0)) {
        result->layer = ++s->layer_count;
        result->scaled = true;
    } else if (from->scaled || (from->layer && tn_value_count(other) == 1)) {
        result->layer = from->layer;
        result->scaled = from->scaled;
    }
    result->normalized = (result->normalized || from->normalized) && !result->scaled;
}

/* A stored mean is what gets subtracted before the deviation applies, or is divided by it to make a
 * shift. */
static void find_stored_mean(survey *s, const tn_node *node, size_t side) {
    const tn_value *other = node->inputs[1 - side];
    const fact *from = about(s, node->inputs[side]);
    fact *result = about(s, node->outputs[0]);
    if (!from->stored)
        return;
    if (node->op == TN_OP_ADD || node->op == TN_OP_SUB) {
        if (from->factor)
            mark_statistic(s, from->factor, 0);
    } else if (!result->varies) {
        result->stored = true;
        result->factor = other;
    } else if (tn_made_by(other, TN_OP_SUB)) {
        mark_statistic(s, other->producer->inputs[1], 0);
    }
}

static bool is_arithmetic(tn_op op) {
    return op == TN_OP_ADD || op == TN_OP_SUB || op == TN_OP_MUL || op == TN_OP_DIV;
}

static bool keeps_facts(const tn_node *node) {
    const tn_op op = node->op;
    return tn_has_trait(node, TN_TRAIT_VIEW) || op == TN_OP_TRANSPOSE || op == TN_OP_SLICE ||
           op == TN_OP_CAST || op == TN_OP_RECIPROCAL || op == TN_OP_NEG;
}

/* Also for the nodes that only other outputs need, whose statistics must not change either. */
static void find_statistics(survey *s, const tn_node *node) {
    if (is_arithmetic(node->op)) {
        find_stored_mean(s, node, 0);
        find_stored_mean(s, node, 1);
    } else if (node->op == TN_OP_SQRT || node->op == TN_OP_RSQRT) {
        fact *result = about(s, node->outputs[0]);
        result->stored = !result->varies && tn_made_by(node->inputs[0], TN_OP_ADD);
        if (result->stored)
            mark_statistic(s, node->inputs[0], 0);
    } else if (keeps_facts(node)) {
        about(s, node->outputs[0])->stored = about(s, node->inputs[0])->stored;
        about(s, node->outputs[0])->factor = about(s, node->inputs[0])->factor;
    }
}

static void visit(survey *s, const tn_node *node) {
    const tn_op op = node->op;
    fact *result = about(s, node->outputs[0]);
    for (size_t i = 0; i < TN_LENGTH(layer_forms); i++) {
        if (layer_forms[i].op == op) {
            visit_layer(s, node, &layer_forms[i]);
            return;
        }
    }
    if (is_arithmetic(op)) {
        visit_arithmetic(s, node, 0);
        visit_arithmetic(s, node, 1);
    } else if (op == TN_OP_SQRT || op == TN_OP_RSQRT) { /* of a variance plus an epsilon */
        result->normalized = tn_made_by(node->inputs[0], TN_OP_ADD) != NULL;
    } else if (keeps_facts(node)) {
        const fact *from = about(s, node->inputs[0]);
        result->normalized = from->normalized;
        result->scaled = from->scaled;
        result->layer = from->layer;
    }
}

static bool is_needed(const survey *s, const tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (about(s, node->outputs[i])->needed)
            return true;
    return false;
}

static void survey_graph(survey *s, const tn_graph *graph, const tn_value *output) {
    about(s, output)->needed = true;
    for (uint32_t n = graph->node_count; n-- > 0;) {
        const tn_node *node = graph->nodes[n];
        const bool needed = is_needed(s, node);
        for (size_t i = 0; needed && i < node->input_count; i++)
            if (node->inputs[i])
                about(s, node->inputs[i])->needed = true;
    }
    for (uint32_t i = 0; i < graph->input_count; i++)
        about(s, graph->inputs[i])->varies = true;
    for (uint32_t n = 0; n < graph->node_count; n++) {
        const tn_node *node = graph->nodes[n];
        bool varies = tn_has_trait(node, TN_TRAIT_HOST | TN_TRAIT_EFFECTS);
        for (size_t i = 0; i < node->input_count && node->op != TN_OP_SHAPE; i++)
            varies |= node->inputs[i] && about(s, node->inputs[i])->varies;
        for (size_t i = 0; i < node->output_count; i++)
            about(s, node->outputs[i])->varies = varies;
        find_statistics(s, node);
        if (is_needed(s, node))
            visit(s, node);
    }
}

tn_status tn_find_roles(const tn_trainer *t, tn_role *roles, uint32_t *layer_count, tn_error *err) {
    const tn_graph *graph = t->graph;
    survey s = {t->model, tn_alloc(t->heap, graph->value_count, sizeof(fact), err), roles};
    if (s.facts)
        s.biased = tn_alloc(t->heap, graph->node_count + (size_t)1, 2 * sizeof(bool), err);
    const tn_status status = s.biased ? TN_OK : TN_ERROR_MEMORY;
    if (s.biased)
        survey_graph(&s, graph, graph->outputs[t->options.output]);
    *layer_count = s.layer_count;
    tn_free(t->heap, s.facts);
    tn_free(t->heap, s.biased);
    return status;
}
