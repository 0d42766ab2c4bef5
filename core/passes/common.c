/* Work that need not be done: nodes that nobody reads, and nodes that repeat an earlier one. */
#include "passes/rules.h"

enum {
    /* Constants up to this size are compared by their contents. */
    SMALL_BYTES = 2 * TN_MAX_RANK * sizeof(int64_t),
    /* A crowded table forgets a node rather than search on. */
    MOST_PROBES = 8,
};

bool tn_drop_dead_code(tn_rewriter *r, tn_node *node) {
    if (tn_is_unused(node))
        return true;
    if (node->op != TN_OP_POOL || node->output_count < 2 || node->outputs[1]->use_count > 0)
        return false;
    node->output_count = 1;
    r->changed = true;
    return false;
}

static bool is_small_constant(const tn_value *value) {
    return tn_is_constant(value) && tn_value_bytes(value) <= SMALL_BYTES;
}

static bool same_bytes(const void *a, const void *b, size_t size) {
    return size == 0 || memcmp(a, b, size) == 0;
}

static bool same_input(const tn_value *a, const tn_value *b) {
    return a == b || (is_small_constant(a) && is_small_constant(b) && tn_same_elements(a, b) &&
                      tn_shape_equal(&a->shape, &b->shape) &&
                      same_bytes(a->data, b->data, tn_value_bytes(a)));
}

static bool same_attr(tn_attr_type type, const void *a, const void *b) {
    const tn_ints *first = a, *second = b;
    switch (type) {
    case TN_ATTR_INT:
        return same_bytes(a, b, sizeof(int64_t));
    case TN_ATTR_FLOAT:
    case TN_ATTR_ONE_OF:
    case TN_ATTR_DTYPE:
        return same_bytes(a, b, sizeof(int32_t));
    case TN_ATTR_FLAG:
        return same_bytes(a, b, sizeof(bool));
    case TN_ATTR_INTS:
        return first->count == second->count &&
               same_bytes(first->items, second->items, first->count * sizeof(int64_t));
    default:
        return false;
    }
}

static bool same_work(const tn_node *a, const tn_node *b) {
    if (a->op != b->op || a->rounding != b->rounding || a->input_count != b->input_count ||
        a->output_count != b->output_count)
        return false;
    for (uint32_t i = 0; i < a->input_count; i++)
        if (!same_input(a->inputs[i], b->inputs[i]))
            return false;
    for (const tn_attr_info *attr = tn_op_describe(a->op)->attrs; attr && attr->name; attr++)
        if (!same_attr(attr->type, (const char *)a->attrs + attr->offset,
                       (const char *)b->attrs + attr->offset))
            return false;
    return true;
}

static uint32_t mix(uint32_t hash, uint32_t item) {
    hash = (hash ^ item) * 0x9e3779b1U;
    return hash ^ hash >> 15;
}

/* Near a place that follows the latest input, so that a large table is walked through in order. */
static size_t slot_of(const tn_node *node) {
    enum {
        SCATTER = 512
    };
    uint32_t hash = mix(0, node->op), latest = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (is_small_constant(input)) {
            for (size_t at = 0, size = tn_value_bytes(input); at < size; at++)
                hash = mix(hash, ((const uint8_t *)input->data)[at]);
        } else if (input) {
            hash = mix(hash, input->id);
            latest = input->id > latest ? input->id : latest;
        }
    }
    return 2 * (size_t)latest + hash % SCATTER;
}

/* A duplicate would read the same inputs, so a graph in which no value has two readers needs no
 * table. From the first one on, any node may turn out to have a duplicate, once their inputs have
 * merged. */
static bool shares_an_input(const tn_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->use_count > 1 &&
            !is_small_constant(node->inputs[i]))
            return true;
    return false;
}

bool tn_merge_common(tn_rewriter *r, tn_node *node) {
    tn_heap *heap = r->e.model->heap;
    if (tn_has_trait(node, TN_TRAIT_EFFECTS | TN_TRAIT_HOST) ||
        (!r->seen && !shares_an_input(node)))
        return false;
    if (!r->seen)
        r->seen = tn_alloc(heap, 2 * r->pending_count + MOST_PROBES, sizeof *r->seen, r->e.err);
    if (!r->seen)
        return tn_emit_check(&r->e, TN_ERROR_MEMORY);
    const size_t capacity = tn_allocated_size(r->seen) / sizeof *r->seen;
    size_t slot = slot_of(node) % capacity;
    for (int probe = 1; probe < MOST_PROBES && r->seen[slot]; probe++) {
        const tn_node *earlier = r->seen[slot];
        if (same_work(earlier, node) && tn_replace_all(r, node, earlier->outputs))
            return true;
        slot = (slot + 1) % capacity;
    }
    r->seen[slot] = node;
    return false;
}
