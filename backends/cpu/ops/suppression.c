/* NonMaxSuppression and SelectBoxes, and the search that they share with Detect. */
#include "cpu/ops/suppression.h"

#include "common/ranking.h"

#include <math.h>

enum {
    POLL_COMPARISONS = 1 << 22
};

static size_t groups_for(size_t boxes) {
    return tn_cpu_divide_up(boxes, TN_CPU_MOST_LANES);
}

size_t tn_cpu_suppression_scratch(size_t boxes) {
    return tn_cpu_round_up(
        tn_cpu_product(groups_for(boxes),
                       sizeof(tn_cpu_box_group) + TN_CPU_MOST_LANES * sizeof(uint64_t)),
        TN_ALIGNMENT);
}

/* Makes a heap of the boxes that score enough, with the best and then the earliest on top. */
static size_t list_candidates(const tn_cpu_suppression *rule, uint32_t *indices, uint64_t *heap) {
    size_t listed = rule->count, next = 0, count = 0;
    if (rule->has_floor)
        listed = rule->kernels->list_beyond(rule->scores, &next, rule->count, false, rule->floor,
                                            indices, SIZE_MAX);
    for (size_t i = 0; i < listed; i++) {
        const uint32_t index = rule->has_floor ? indices[i] : (uint32_t)i;
        if (!rule->has_floor || rule->scores[index] > rule->floor)
            heap[count++] = (uint64_t)tn_score_order(rule->scores[index]) << 32 | (uint32_t)~index;
    }
    tn_heap_arrange(heap, count);
    return count;
}

static void append_box(tn_cpu_box_group *groups, size_t count, const tn_cpu_box *box) {
    tn_cpu_box_group *group = &groups[count / TN_CPU_MOST_LANES];
    const size_t lane = count % TN_CPU_MOST_LANES;
    if (lane == 0)
        memset(group, 0, sizeof *group);
    for (size_t axis = 0; axis < 2; axis++) {
        group->low[axis][lane] = box->low[axis];
        group->high[axis][lane] = box->high[axis];
    }
    group->area[lane] = box->area;
}

tn_status tn_cpu_suppress(const tn_cpu_suppression *rule, uint32_t *winners, size_t *count,
                          tn_error *err) {
    tn_cpu_box_group *groups = rule->scratch;
    uint64_t *heap = (uint64_t *)(groups + groups_for(rule->count));
    size_t kept = 0, comparisons = 0;
    for (size_t left = list_candidates(rule, winners, heap); left > 0 && kept < rule->most;
         left--) {
        const uint32_t index = (uint32_t)~tn_heap_pop(heap, left);
        const tn_cpu_box box = rule->read_box(rule->boxes, index);
        if (!rule->kernels->overlaps_any(&box, groups, kept, rule->limit)) {
            append_box(groups, kept, &box);
            winners[kept++] = index;
        }
        if ((comparisons += kept) > POLL_COMPARISONS) {
            comparisons = 0;
            TN_TRY(rule->call->host->step_done(rule->call, NULL, err));
        }
    }
    *count = kept;
    return rule->call->host->step_done(rule->call, NULL, err);
}

static tn_cpu_box with_area(tn_cpu_box box) {
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

tn_cpu_box tn_cpu_box_between(const float corners[4]) {
    tn_cpu_box box = {0};
    for (size_t axis = 0; axis < 2; axis++) {
        const float a = corners[axis], b = corners[axis + 2];
        box.low[axis] = b < a ? b : a;
        box.high[axis] = b > a ? b : a;
    }
    return with_area(box);
}

static tn_cpu_box read_corners(const void *boxes, size_t index) {
    return tn_cpu_box_between((const float *)boxes + 4 * index);
}

static tn_cpu_box read_centered(const void *boxes, size_t index) {
    const float *centre = (const float *)boxes + 4 * index, *size = centre + 2;
    return with_area((tn_cpu_box){.low = {centre[0] - size[0] / 2, centre[1] - size[1] / 2},
                                  .high = {centre[0] + size[0] / 2, centre[1] + size[1] / 2}});
}

/* ---- The operators ---- */

typedef struct suppression_arguments {
    const tn_cpu_search_kernels *kernels;
    const tn_node *node;
    const float *boxes, *scores;
    const float *limit, *floor; /* either may be NULL */
    const void *most;
    size_t lists, count; /* of the scores, and in each list */
    void *outputs[3];    /* SelectBoxes' */
} suppression_arguments;

static tn_cpu_suppression rule_of(const suppression_arguments *a, const tn_call *call,
                                  void *scratch) {
    const int64_t most = tn_load_integer(a->node->inputs[2]->dtype, a->most, 0);
    return (tn_cpu_suppression){
        .kernels = a->kernels,
        .call = call,
        .scores = a->scores,
        .count = a->count,
        .has_floor = a->floor != NULL,
        .floor = a->floor ? *a->floor : 0,
        .limit = a->limit ? *a->limit : 0,
        .most = most < 0                    ? 0
                : (uint64_t)most < a->count ? (size_t)most
                                            : a->count,
        .read_box = read_corners,
        .boxes = a->boxes,
        .scratch = scratch,
    };
}

/* After the rule's own, the scratch has each list's count of winners, and then the winners. */
static tn_status suppress_by_class(const void *arguments, const tn_call *call, void *scratch,
                                   tn_error *err) {
    const suppression_arguments *a = arguments;
    const size_t classes = (size_t)tn_call_input(call, a->node, 1)->shape.dims[1];
    tn_cpu_suppression rule = rule_of(a, call, scratch);
    uint32_t *counts = (uint32_t *)((char *)scratch + tn_cpu_suppression_scratch(a->count));
    uint32_t *winners = counts + a->lists;
    size_t total = 0;
    if (((const tn_suppression_attrs *)a->node->attrs)->centered)
        rule.read_box = read_centered;
    for (size_t list = 0, count; list < a->lists; list++, total += count) {
        rule.scores = a->scores + list * a->count;
        rule.boxes = a->boxes + list / classes * a->count * 4;
        TN_TRY(tn_cpu_suppress(&rule, winners + total, &count, err));
        counts[list] = (uint32_t)count;
    }
    tn_value *output = tn_call_output(call, a->node, 0);
    TN_TRY(call->host->resize_output(call, output,
                                     &(tn_shape){.rank = 2, .dims = {(int64_t)total, 3}}, err));
    int64_t *row = output->data;
    for (size_t list = 0; list < a->lists; list++) {
        for (size_t i = 0; i < counts[list]; i++, row += 3) {
            row[0] = (int64_t)(list / classes);
            row[1] = (int64_t)(list % classes);
            row[2] = *winners++;
        }
    }
    return TN_OK;
}

static tn_status select_boxes(const void *arguments, const tn_call *call, void *scratch,
                              tn_error *err) {
    const suppression_arguments *a = arguments;
    tn_cpu_suppression rule = rule_of(a, call, scratch);
    uint32_t *winners = (uint32_t *)((char *)scratch + tn_cpu_suppression_scratch(a->count));
    size_t count;
    rule.limit = nextafterf(rule.limit, -INFINITY); /* here the threshold itself removes a box */
    TN_TRY(tn_cpu_suppress(&rule, winners, &count, err));
    for (size_t i = 0, room = tn_value_count(tn_call_output(call, a->node, 0)); i < room; i++) {
        ((int32_t *)a->outputs[0])[i] = i < count ? (int32_t)winners[i] : 0;
        ((float *)a->outputs[1])[i] = i < count ? a->scores[winners[i]] : 0;
    }
    *(int32_t *)a->outputs[2] = (int32_t)count;
    return TN_OK;
}

/* Soft suppression is left to the interpreter. */
static bool accepts(const tn_node *node) {
    if (node->op != TN_OP_NON_MAX_SUPPRESSION && node->op != TN_OP_SELECT_BOXES)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (i != 2 && node->inputs[i] && !tn_cpu_is_f32(node->inputs[i]))
            return false;
    const tn_value *sigma = tn_node_input(node, 5);
    return !sigma || (tn_cpu_is_constant(sigma) && tn_cpu_load_f32(sigma->data, 0) == 0);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *scores = tn_cpu_input(plan, node, 1);
    const bool selects = node->op == TN_OP_SELECT_BOXES;
    const size_t total = tn_value_count(scores);
    const size_t count = total ? (size_t)scores->shape.dims[scores->shape.rank - 1] : 0;
    const size_t lists = total ? total / count : 0;
    if (count > INT32_MAX)
        return plan->host->fail(plan->err, TN_ERROR_UNSUPPORTED, "there are over 2^31 boxes");
    const tn_cpu_step step = {
        .kernel = "suppression",
        .run = selects ? select_boxes : suppress_by_class,
        .scratch =
            tn_cpu_suppression_scratch(count) + tn_cpu_product(lists + total + 1, sizeof(uint32_t)),
    };
    suppression_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (suppression_arguments){
        .kernels = plan->kernels->search, .node = node, .lists = lists, .count = count};
    tn_cpu_bind(plan, &a->boxes, node->inputs[0]);
    tn_cpu_bind(plan, &a->scores, scores);
    tn_cpu_bind(plan, &a->most, node->inputs[2]);
    tn_cpu_bind(plan, &a->limit, tn_node_input(node, 3));
    tn_cpu_bind(plan, &a->floor, tn_node_input(node, 4));
    for (size_t i = 0; selects && i < TN_LENGTH(a->outputs); i++)
        tn_cpu_bind(plan, &a->outputs[i], node->outputs[i]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_suppression_operator = {.accepts = accepts, .reshape = reshape};
