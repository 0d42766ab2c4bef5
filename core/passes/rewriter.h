/* The one mechanism behind every pass.
 *
 * A sweep walks a graph's nodes in order. It points each node's inputs at their replacements,
 * infers it again if anything has changed, and offers it to some rules. A rule looks backwards,
 * through `producer` and `use_count`, and may emit nodes to take the offered one's place. Those are
 * offered in their turn, so a rule need only take one step.
 *
 * If a rule declines, or emits a node that its operator's checks refuse, all that it emitted is
 * taken back. Nodes that lose their last reader go at once, so use counts are always exact. */
#ifndef TENON_PASSES_REWRITER_H
#define TENON_PASSES_REWRITER_H

#include "ops/emit.h"
#include "passes/passes.h"
#include "tenon/geometry.h"

/* Each stage needs the ones before it to have run their course. */
typedef enum tn_pass_stage {
    TN_STAGE_SIMPLIFY, /* constants and shapes come to light */
    TN_STAGE_RAISE,    /* patterns are matched as their exporter spelled them */
    TN_STAGE_LAYOUT,   /* transposes move, and cancel */
    TN_STAGE_FUSE,     /* layers absorb their neighbours */
    TN_STAGE_FINISH,   /* what was left standing for other rules to see is cleared away */
} tn_pass_stage;

enum {
    TN_REWRITES_PER_OPERAND = 16
};

typedef struct tn_rewriter {
    tn_emitter e; /* adds to the graph that is being swept */
    const tn_pass_options *options;
    tn_pass_stage stage;
    bool in_subgraph;
    bool changed;   /* in this sweep */
    size_t fuel;    /* the rewrites left to one node and what comes of it, which bounds a sweep */
    int64_t growth; /* the bytes by which folding has made constants larger */
    double folded_steps; /* roughly, the elements that folding has visited */
    tn_node **pending;   /* a stack of the nodes still to be offered */
    size_t pending_count;
    tn_node **seen;    /* the hash table of `common`, if it has needed one in this sweep */
    uint32_t *symbols; /* of unknown dimensions, by value id and axis; see dimensions.h */
    size_t symbol_count;
    tn_error refusal;
} tn_rewriter;

/* Returns true if the node is no longer needed. */
typedef bool tn_rule(tn_rewriter *r, tn_node *node);

typedef struct tn_rules {
    tn_rule *const *items;
    size_t count;
} tn_rules;

/* Sweeps one graph, but not its subgraphs, and leaves it tidy. Until something changes, nodes are
 * offered only to the `untried` rules. */
tn_status tn_sweep(tn_rewriter *r, tn_graph *graph, tn_rules untried, tn_rules all, tn_error *err);

/* Makes the readers of the node's outputs read these instead. Does nothing and returns false if
 * one is NULL or of another type, or if emitting has failed. */
bool tn_replace_all(tn_rewriter *r, tn_node *node, tn_value *const *values);
bool tn_replace(tn_rewriter *r, tn_node *node, tn_value *value);

/* For a rule that edits the offered node in place. */
void tn_redirect(tn_rewriter *r, tn_value *output, tn_value *replacement);
void tn_release_use(tn_value *value);

/* Gives the nodes emitted from now on this one's name, source index and rounding. */
void tn_stamp(tn_rewriter *r, const tn_node *node);

/* Whether running it does more than make its outputs. A loop does: it may never end. */
bool tn_has_effects(const tn_node *node);

bool tn_is_unused(const tn_node *node);

#endif
