#include "cpu/ops/packing.h"

#include "common/weights.h"
#include "cpu/product/rounding.h"

bool tn_cpu_is_layer(const tn_node *node) {
    if (node->op == TN_OP_MAT_MUL || node->op == TN_OP_MAT_MUL_INTEGER) {
        const bool transposed =
            node->op == TN_OP_MAT_MUL && ((const tn_mat_mul_attrs *)node->attrs)->transpose_a;
        if (node->inputs[1]->shape.rank != 2 || (transposed && node->inputs[0]->shape.rank != 2))
            return false;
    } else if (node->op != TN_OP_CONV && node->op != TN_OP_CONV_TRANSPOSE &&
               !tn_cpu_takes_zero_points(node)) {
        return false;
    }
    const tn_value *zero_points = tn_cpu_takes_zero_points(node) ? tn_node_input(node, 3) : NULL;
    return tn_cpu_operands_are_supported(node) &&
           (tn_dtype_is_float(node->inputs[0]->dtype) ||
            (tn_cpu_is_constant(node->inputs[1]) &&
             (!zero_points || tn_cpu_is_constant(zero_points))));
}

size_t tn_cpu_widened_bytes(const tn_cpu_form *form, const tn_value *filter) {
    const bool widens =
        form->operands.input == TN_F32 && filter->dtype != TN_F32 && !form->operands.coding;
    return widens ? tn_cpu_product(tn_value_count(filter), sizeof(float)) : 0;
}

void tn_cpu_pack_filter(tn_cpu_form form, const tn_value *filter, float *widened, char *packed) {
    const void *data = filter->data;
    if (tn_cpu_widened_bytes(&form, filter) > 0) {
        tn_weights_read(filter, 0, 1, (int64_t)tn_value_count(filter), widened);
        form.operands.weights = TN_F32;
        data = widened;
    }
    form.method->pack(&form, data, packed);
}

static bool is_same_form(const tn_cpu_form *a, const tn_cpu_form *b) {
    return a->operands.constant == b->operands.constant && a->method == b->method &&
           a->tile == b->tile && a->variant == b->variant &&
           a->operands.quant.zero_points == b->operands.quant.zero_points &&
           memcmp(&a->sizes, &b->sizes, sizeof a->sizes) == 0;
}

/* Layers of one form share their packed weights, as those of an unrolled loop do. */
static tn_status pack_once(tn_cpu_compiler *compiler, tn_cpu_packing *packing) {
    const tn_cpu_form *form = &packing->form;
    const tn_value *filter = form->operands.constant;
    const size_t slots = sizeof compiler->packings / sizeof(tn_cpu_packing *);
    const tn_cpu_packing **earlier = &compiler->packings[filter->id % slots];
    if (*earlier && is_same_form(&(*earlier)->form, form)) {
        packing->weights = (*earlier)->weights;
        return TN_OK;
    }
    const tn_host *host = compiler->host;
    const size_t bytes = tn_cpu_widened_bytes(form, filter);
    char *packed = tn_cpu_allocate_raw(compiler, form->method->packed_bytes(form), 1);
    float *widened = packed && bytes ? host->allocate(host, bytes, compiler->err) : NULL;
    if (!packed || (bytes && !widened))
        return TN_ERROR_MEMORY;
    tn_cpu_pack_filter(*form, filter, widened, packed);
    if (widened)
        host->release(host, widened);
    packing->weights = packed;
    *earlier = packing;
    return TN_OK;
}

/* Sums that are rounded through f32 need not be wide if they are sure to fit 32 bits. */
static bool sums_are_narrow(const tn_cpu_form *form, const tn_node *node) {
    const tn_value *bias = tn_node_input(node, 2);
    const int64_t most =
        node->rounding == TN_ROUNDING_HALF_EVEN ? tn_cpu_largest_column(form) : INT64_MAX;
    const int64_t room = most <= INT16_MAX ? INT32_MAX - most * UINT16_MAX : -1;
    for (size_t i = 0; bias && i < tn_value_count(bias); i++)
        if (tn_value_integer(bias, i) > room || tn_value_integer(bias, i) < -room)
            return false;
    return room >= 0;
}

tn_cpu_form tn_cpu_form_of(const tn_cpu_target *target, const tn_node *node,
                           tn_cpu_geometry sizes) {
    tn_cpu_form form = {.sizes = sizes,
                        .operands = tn_cpu_operands_of(target, node),
                        .output_size = tn_dtype_size(node->outputs[0]->dtype)};
    if (form.operands.has_wide_sums)
        form.operands.has_wide_sums = !sums_are_narrow(&form, node);
    tn_cpu_choose_method(&form);
    tn_cpu_consider_rounding(node, &form);
    return form;
}

static tn_cpu_packing *new_packing(tn_cpu_compiler *compiler, const tn_node *node) {
    tn_cpu_packing *packing = tn_cpu_allocate(compiler, 1, sizeof *packing);
    if (packing)
        packing->form = tn_cpu_form_of(
            compiler->target, node,
            tn_cpu_geometry_of(node, node->inputs[0], node->inputs[1], node->outputs[0], NULL));
    return packing;
}

const tn_cpu_packing *tn_cpu_pack_layer(tn_cpu_compiler *compiler, const tn_node *node) {
    tn_cpu_packing *packing = new_packing(compiler, node);
    return packing && pack_once(compiler, packing) == TN_OK ? packing : NULL;
}

/* ---- Tables that a Gather shares ---- */

static const tn_node *later_product(const tn_region *region, const tn_node *gather) {
    for (size_t i = region->node_count; region->nodes[--i] != gather;) {
        const tn_node *node = region->nodes[i];
        if (node->op == TN_OP_MAT_MUL && node->inputs[1] == gather->inputs[0] &&
            ((const tn_mat_mul_attrs *)node->attrs)->transpose_b && tn_cpu_is_layer(node))
            return node;
    }
    return NULL;
}

tn_status tn_cpu_share_table(tn_cpu_compiler *compiler, const tn_node *gather,
                             const tn_cpu_shared_table **table) {
    const tn_value *weights = gather->inputs[0];
    const tn_node *node = weights->use_count == 2 ? later_product(compiler->region, gather) : NULL;
    if (!node)
        return TN_OK;
    tn_cpu_packing *packing = new_packing(compiler, node);
    tn_cpu_shared_table *made = tn_cpu_allocate(compiler, 1, sizeof *made);
    if (!packing || !made)
        return TN_ERROR_MEMORY;
    const tn_cpu_form *form = &packing->form;
    const tn_cpu_matrix matrix =
        tn_cpu_matrix_of(&form->operands, form->tile, 1, form->sizes.inputs, form->sizes.outputs);
    if (form->method != &tn_cpu_direct_method || !tn_cpu_matrix_keeps(&matrix, weights->dtype))
        return TN_OK;
    TN_TRY(pack_once(compiler, packing));
    *made = (tn_cpu_shared_table){matrix, node, packing, compiler->shared_table};
    *table = compiler->shared_table = made;
    tn_cpu_packed(compiler, weights);
    return TN_OK;
}

const tn_cpu_packing *tn_cpu_shared_packing(const tn_cpu_compiler *compiler,
                                            const tn_node *product) {
    for (const tn_cpu_shared_table *t = compiler->shared_table; t; t = t->previous)
        if (t->product == product)
            return t->packing;
    return NULL;
}
