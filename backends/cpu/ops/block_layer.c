/* MatMul with block weights, and an input that is rounded to 8 bits. */
#include "cpu/ops/fusion.h"
#include "cpu/product/blocks.h"

typedef struct block_layer {
    const tn_cpu_block_matrix *matrix;
    tn_cpu_fusion fusion;
} block_layer;

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    block_layer *layer = operation->data;
    if (!(layer->matrix = tn_cpu_block_matrix_of(compiler, operation->nodes[0]->inputs[1])))
        return TN_ERROR_MEMORY;
    tn_cpu_fuse_hopefully(compiler, operation, &layer->fusion);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const block_layer *layer = operation->data;
    const tn_node *node = operation->nodes[0];
    const bool is_late = tn_cpu_residual_is_late(plan, &layer->fusion);
    const tn_cpu_fusion fusion =
        is_late ? (tn_cpu_fusion){.after = layer->fusion.before} : layer->fusion;
    const tn_value *result = tn_cpu_result(operation);
    tn_cpu_epilogue *epilogue =
        tn_cpu_blocks_add_steps(plan, layer->matrix, tn_cpu_input(plan, node, 0),
                                tn_cpu_resolved(plan, is_late ? layer->fusion.addend : result));
    if (!epilogue)
        return TN_ERROR_MEMORY;
    tn_cpu_bind_epilogue(plan, epilogue, &fusion, tn_node_input(node, 2));
    return is_late ? tn_cpu_add_late_residual(plan, &layer->fusion, result) : TN_OK;
}

const tn_cpu_operator tn_cpu_block_layer_operator = {
    .op = TN_OP_MAT_MUL,
    .accepts = tn_cpu_multiplies_blocks,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(block_layer),
};
