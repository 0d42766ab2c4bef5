/* Chooses the constants that train. Those over the same bytes are one weight, since that is how
 * they are written back. */
#include "train/trainer.h"

enum {
    ALIGNED_FLOATS = 16 /* each weight starts at a multiple of this */
};

typedef struct selection {
    tn_trainer *t;
    const tn_file_choices *choices;
    tn_role *roles; /* by value id */
    bool *refused;  /* likewise */
    uint32_t layer_count;
    tn_error *err;
} selection;

/* '*' stands for any run of characters. */
static bool matches(const char *pattern, const char *name) {
    const char *after_star = NULL, *run_end = name;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            run_end = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++run_end;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

/* A norm's statistic must be named in full. */
static bool is_named(const selection *s, const tn_value *value) {
    const tn_train_options *options = &s->t->options;
    const tn_role *role = &s->roles[value->id];
    for (size_t i = 0; i < options->weight_count; i++)
        if (role->is_statistic && !role->layer ? strcmp(options->weights[i], value->name) == 0
                                               : matches(options->weights[i], value->name))
            return true;
    return false;
}

static bool is_listed(const tn_file_choices *choices, int32_t source_index) {
    for (size_t i = 0; i < choices->layer_count; i++) {
        const int64_t listed = tn_load_integer(TN_I32, choices->layers, i);
        if (listed < 0 || listed == source_index)
            return true;
    }
    return choices->layer_count == 0;
}

static bool is_chosen(const selection *s, const tn_value *value) {
    const tn_train_options *options = &s->t->options;
    const tn_role *role = &s->roles[value->id];
    if (options->weight_count)
        return tn_can_train(s->t->model, value) && is_named(s, value);
    if (!role->layer || (options->biases_only && !role->is_bias))
        return false;
    if (options->last_layers)
        return s->layer_count - role->layer < options->last_layers;
    return is_listed(s->choices, role->source_index);
}

static bool overlaps(const tn_value *a, const tn_value *b) {
    const uintptr_t from = (uintptr_t)a->data, to = (uintptr_t)b->data;
    return b->data && (to - from < tn_value_bytes(a) || from - to < tn_value_bytes(b));
}

static bool is_tied(const tn_value *a, const tn_value *b) {
    return a->data == b->data && b->dtype == TN_F32 && !b->quant &&
           tn_value_count(a) == tn_value_count(b);
}

static bool is_entry_point(const tn_model *model, const tn_graph *graph) {
    for (size_t i = 0; i < model->signature_count; i++)
        if (model->signatures[i]->graph == graph)
            return true;
    return graph == model->main;
}

/* An exporter stores equal constants once, so a scale of ones may also be a norm's variance. */
static bool is_weight_and_statistic(const selection *s, const tn_value *value) {
    return s->roles[value->id].layer && s->roles[value->id].is_statistic;
}

/* Likewise, a bias of zeros may also be a list of pads. Gives
 * such a value, which training would spoil; NULL if there is none. */
static const tn_value *other_user_of(const selection *s, const tn_value *value) {
    const tn_model *model = s->t->model;
    for (size_t g = 0; g < model->graph_count; g++) {
        const tn_graph *graph = model->graphs[g];
        for (uint32_t i = 0; i < graph->value_count; i++) {
            const tn_value *other = graph->values[i];
            if (other == value || !tn_is_constant(other) || !other->use_count ||
                !overlaps(value, other))
                continue;
            const bool is_weight = graph == s->t->graph
                                       ? (s->roles[i].layer || is_named(s, other)) &&
                                             !is_weight_and_statistic(s, other)
                                       : is_entry_point(model, graph);
            if (!is_weight || !is_tied(value, other))
                return other;
        }
    }
    for (size_t i = 0; i < model->variable_count; i++)
        if (overlaps(value, model->variables[i]))
            return model->variables[i];
    return NULL;
}

static tn_status add_weight(selection *s, const tn_value *value) {
    tn_trainer *t = s->t;
    const tn_value *other = other_user_of(s, value);
    s->refused[value->id] = other || is_weight_and_statistic(s, value);
    if (other)
        tn_log(t->model->runtime, TN_LOG_WARNING,
               "\"%s\" stays frozen: the file shares its bytes with \"%s\", which does not train",
               value->name, other->name);
    else if (s->refused[value->id])
        tn_log(t->model->runtime, TN_LOG_WARNING,
               "\"%s\" stays frozen: a norm has it for its mean or its variance", value->name);
    if (s->refused[value->id])
        return TN_OK;
    TN_TRY(TN_RESERVE(t->heap, t->weights, t->weight_count + 1, s->err));
    t->weights[t->weight_count++] =
        (tn_trained){{value->name, value->shape}, value->data, t->length, tn_value_count(value)};
    t->length += tn_align_up(tn_value_count(value), ALIGNED_FLOATS);
    return TN_OK;
}

static tn_status check_pattern(const selection *s, const char *pattern) {
    const tn_graph *graph = s->t->graph;
    if (!pattern)
        return tn_fail(s->err, TN_ERROR_ARGUMENT, "a weight's name is NULL");
    for (uint32_t i = 0; i < graph->value_count; i++) {
        const tn_value *value = graph->values[i];
        if (tn_is_constant(value) && value->use_count && tn_can_train(s->t->model, value) &&
            matches(pattern, value->name))
            return TN_OK;
    }
    tn_fail(s->err, TN_ERROR_NOT_FOUND,
            "no f32 constant is called \"%s\"; the weights are:", pattern);
    for (uint32_t i = 0; i < graph->value_count; i++)
        if (s->roles[i].layer)
            tn_error_append(s->err, " \"%s\"", graph->values[i]->name);
    return TN_ERROR_NOT_FOUND;
}

/* In the order in which the nodes use them. */
static tn_status add_weights(selection *s) {
    const tn_trainer *t = s->t;
    TN_TRY(tn_find_roles(t, s->roles, &s->layer_count, s->err));
    for (size_t i = 0; i < t->options.weight_count; i++)
        TN_TRY(check_pattern(s, t->options.weights ? t->options.weights[i] : NULL));
    for (uint32_t n = 0; n < t->graph->node_count; n++) {
        for (size_t i = 0; i < t->graph->nodes[n]->input_count; i++) {
            const tn_value *value = t->graph->nodes[n]->inputs[i];
            if (tn_is_constant(value) && is_chosen(s, value) && !s->refused[value->id] &&
                !tn_weight_of(t, value))
                TN_TRY(add_weight(s, value));
        }
    }
    if (t->weight_count)
        return TN_OK;
    return tn_fail(s->err, TN_ERROR_UNSUPPORTED, "there is nothing to train: %s",
                   s->layer_count
                       ? "none of the chosen weights exists or can change"
                       : "the model has no layer with f32 weights, outside its loops and branches");
}

tn_status tn_make_flat_array(tn_trainer *t, float **array, tn_error *err) {
    *array = tn_alloc_aligned(t->heap, (uint64_t)t->length * sizeof **array, err);
    if (!*array)
        return TN_ERROR_MEMORY;
    memset(*array, 0, t->length * sizeof **array);
    return TN_OK;
}

tn_status tn_choose_weights(tn_trainer *t, const tn_file_choices *choices, tn_error *err) {
    selection s = {t, choices, .err = err};
    s.roles = tn_alloc(t->heap, t->graph->value_count, sizeof *s.roles, err);
    s.refused = s.roles ? tn_alloc(t->heap, t->graph->value_count, sizeof *s.refused, err) : NULL;
    const tn_status status = s.refused ? add_weights(&s) : TN_ERROR_MEMORY;
    tn_free(t->heap, s.roles);
    tn_free(t->heap, s.refused);
    TN_TRY(status);
    TN_TRY(tn_make_flat_array(t, &t->values, err));
    TN_TRY(tn_make_flat_array(t, &t->gradients, err));
    for (tn_trained *weight = t->weights; weight < t->weights + t->weight_count; weight++) {
        weight->shown.values =
            memcpy(t->values + weight->offset, weight->original, weight->count * sizeof(float));
        weight->shown.gradient = t->gradients + weight->offset;
    }
    return TN_OK;
}

const tn_trained *tn_weight_of(const tn_trainer *t, const tn_value *value) {
    if (!tn_is_constant(value) || value->dtype != TN_F32)
        return NULL;
    for (const tn_trained *weight = t->weights; weight && weight < t->weights + t->weight_count;
         weight++)
        if (weight->original == value->data && weight->count == tn_value_count(value))
            return weight;
    return NULL;
}

const tn_weight *tn_trainer_weight(const tn_trainer *trainer, size_t index) {
    return index < trainer->weight_count ? &trainer->weights[index].shown : NULL;
}
