#include "runtime/in_place.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/tensor.h"

/* What the search knows of a value. Nodes, ports and variables count from 1, and 0 is none. */
typedef struct fate {
    uint32_t first_reader, last_reader; /* of its contents */
    uint32_t port;                      /* the graph's output that it ends as */
    uint32_t variable, write;           /* where it ends, and the node that writes it there */
    const tn_value *root;               /* the state that it is an update in place of */
} fate;

static bool may_update(const tn_node *node, const tn_backend *backend) {
    return (tn_op_describe(node->op)->traits & TN_TRAIT_UPDATES) && backend &&
           (backend->api->flags & TN_BACKEND_UPDATES_IN_PLACE) &&
           node->inputs[0]->known == TN_KNOWN_AT_RUN;
}

static void find_readers(const tn_graph *graph, fate *fates) {
    for (uint32_t n = 0; n < graph->node_count; n++) {
        const tn_node *node = graph->nodes[n];
        for (size_t i = 0; node->op != TN_OP_SHAPE && i < node->input_count; i++) {
            fate *f = node->inputs[i] ? &fates[node->inputs[i]->id] : NULL;
            if (!f)
                continue;
            f->first_reader = f->first_reader ? f->first_reader : n + 1;
            f->last_reader = n + 1 + (i > 0); /* only input 0 can be written over */
        }
    }
    for (uint32_t i = 0; i < graph->output_count; i++)
        fates[graph->outputs[i]->id] = (fate){.last_reader = UINT32_MAX, .port = i + 1};
}

static bool is_last_to_read(const tn_node *node, uint32_t index, const fate *fates) {
    return fates[node->inputs[0]->id].last_reader == index + 1;
}

/* Works backwards. A variable's old value is dead only if the write is the next node that can see
 * the variable. `next_use` has that node for each variable. */
static void find_ends(const tn_graph *graph, const tn_choice *choices, fate *fates,
                      uint32_t *next_use) {
    uint32_t next_subgraph = UINT32_MAX;
    for (uint32_t n = graph->node_count; n-- > 0;) {
        const tn_node *node = graph->nodes[n];
        if (tn_node_subgraph(node, 0))
            next_subgraph = n + 1;
        if (node->op == TN_OP_READ_VARIABLE || node->op == TN_OP_WRITE_VARIABLE) {
            const uint32_t index = (uint32_t)((const tn_variable_attrs *)node->attrs)->variable;
            next_use[index] = n + 1;
            if (node->op == TN_OP_WRITE_VARIABLE) {
                fates[node->inputs[0]->id].variable = index + 1;
                fates[node->inputs[0]->id].write = n + 1;
            }
        } else if (may_update(node, choices[n].backend) && is_last_to_read(node, n, fates)) {
            fate *x = &fates[node->inputs[0]->id], *y = &fates[node->outputs[0]->id];
            if (y->variable && (next_use[y->variable - 1] != y->write || next_subgraph < y->write))
                y->variable = 0;
            x->port = y->port;
            x->variable = y->variable;
            x->write = y->write;
        }
    }
}

static tn_status list_updates(tn_plan *plan, tn_choice *choices, fate *fates, tn_error *err) {
    for (uint32_t n = 0; n < plan->graph->node_count; n++) {
        const tn_node *node = plan->graph->nodes[n];
        if (!may_update(node, choices[n].backend) || !is_last_to_read(node, n, fates))
            continue;
        const tn_value *input = node->inputs[0];
        const fate *x = &fates[input->id];
        fate *y = &fates[node->outputs[0]->id];
        const bool is_state =
            !input->producer || tn_node_unit_kind(input->producer) == TN_UNIT_HOST;
        /* A cache that grows is copied aside before its region runs, so it must exist by then. */
        const bool may_grow = node->op == TN_OP_UPDATE_CACHE && tn_node_input(node, 3);
        const tn_value *root = is_state ? input : may_grow ? NULL : x->root;
        if (!root || !(y->port || y->variable))
            continue;
        y->root = root;
        /* A backend may put an earlier reader off, or make it a mere view. */
        choices[n].opens_region = x->first_reader != n + 1;
        TN_TRY(TN_RESERVE(plan->program->heap, plan->updates, plan->update_count + (size_t)1, err));
        plan->updates[plan->update_count++] = (tn_update){node, root, y->port, y->variable};
    }
    return TN_OK;
}

tn_status tn_find_updates(tn_plan *plan, tn_choice *choices, tn_error *err) {
    const tn_graph *graph = plan->graph;
    tn_heap *heap = plan->program->heap;
    uint32_t first = 0;
    while (first < graph->node_count && !may_update(graph->nodes[first], choices[first].backend))
        first++;
    if (first == graph->node_count || tn_program_is_observed(plan->program))
        return TN_OK;
    const size_t variables = plan->program->model->original->variable_count;
    fate *fates = tn_alloc(heap, graph->value_count, sizeof *fates, err);
    uint32_t *next_use = fates ? tn_alloc(heap, variables, sizeof *next_use, err) : NULL;
    tn_status status = TN_ERROR_MEMORY;
    if (next_use) {
        find_readers(graph, fates);
        find_ends(graph, choices, fates, next_use);
        status = list_updates(plan, choices, fates, err);
    }
    tn_free(heap, fates);
    tn_free(heap, next_use);
    return status;
}

bool tn_updates_input(const tn_plan *plan, size_t output, size_t input) {
    const tn_value *value = plan->graph->outputs[output];
    const uint32_t index = value->producer ? tn_plan_home(plan, value->id)->update : 0;
    return index && plan->updates[index - 1].port == output + 1 &&
           plan->updates[index - 1].root == plan->graph->inputs[input];
}

tn_status tn_update_provide(tn_frame *frame, const tn_update *update, bool *provided,
                            tn_error *err) {
    tn_state *state = frame->runner->state;
    tn_value *x = frame->values[update->node->inputs[0]->id];
    tn_value *y = frame->values[update->node->outputs[0]->id];
    const bool fits = tn_shape_equal(&x->shape, &y->shape);
    const bool is_port = frame->outputs && tn_plan_home(frame->plan, y->id)->place != TN_HOME_BLOB;
    tn_value *variable = update->variable ? &state->variables[update->variable - 1] : NULL;
    if (x->storage) {
        const bool held = variable && variable->storage == x->storage;
        *provided = fits && !is_port && x->storage->references == 1U + held;
        if (*provided && held)
            variable->version = tn_state_new_version(state);
    } else {
        const bool shared = frame->outputs && update->port && tn_value_bytes(x) > 0 &&
                            frame->outputs[update->port - 1]->data == x->data;
        *provided = shared && fits && !is_port;
        if (shared && !fits)
            return tn_slot_hold(&state->blobs, x, x, err);
    }
    if (!*provided)
        return TN_OK;
    tn_blob_release(y->storage);
    y->storage = x->storage;
    y->data = x->data;
    x->storage = NULL;
    return TN_OK;
}
