/* Building the subgraphs of If and While. Tenon's subgraphs see no outer values, so each one that
 * is used becomes a further input, through tn_onnx_capture. */
#ifndef TENON_ONNX_SUBGRAPH_H
#define TENON_ONNX_SUBGRAPH_H

#include "formats/onnx/node.h"

/* The two graphs of one node, which take the same inputs. */
typedef struct tn_onnx_frame {
    struct tn_onnx_frame *outer;
    tn_graph *outer_graph;
    tn_graph *graphs[2];
    size_t side;         /* which of them the emitter is filling */
    tn_value **operands; /* of the node, on the heap */
    size_t operand_count;
    tn_name_map captures; /* by the address of the outer value */
} tn_onnx_frame;

/* Emits an If whose branches are GraphProtos without inputs, and fills the node's outputs. */
void tn_onnx_emit_if(tn_onnx_node *n, tn_value *condition, tn_proto then_branch,
                     tn_proto else_branch);

/* Between beginning and ending a loop, nodes go to its body. */
typedef struct tn_onnx_loop {
    tn_onnx_frame frame;
    /* Within the body: the i64 number of the trip, the condition, then the carried values. */
    tn_value **inputs;
    size_t carried_count;
    bool has_condition;
} tn_onnx_loop;

enum {
    TN_LOOP_TRIP,
    TN_LOOP_CONDITION,
    TN_LOOP_CARRIED
};

/* `trips` and `condition` may each be NULL. If this returns true, the loop must be ended. */
bool tn_onnx_begin_loop(tn_onnx_reader *reader, tn_onnx_loop *loop, tn_value *trips,
                        tn_value *condition, tn_value *const *carried, size_t carried_count);

/* `results` holds the body's next carried values and then those to be stacked. They are replaced
 * by the loop's own. `condition` counts only if the loop began with one. */
void tn_onnx_end_loop(tn_onnx_reader *reader, tn_onnx_loop *loop, tn_value *condition,
                      tn_value **results, size_t count);

#endif
