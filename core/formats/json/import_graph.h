/* The part of the JSON importer that reads graphs, and the labels by which things are named. */
#ifndef TENON_FORMATS_JSON_IMPORT_GRAPH_H
#define TENON_FORMATS_JSON_IMPORT_GRAPH_H

#include "formats/json/import_values.h"

/* Labels, and the things that they stand for. */
typedef struct tn_json_labels {
    const char *what;
    tn_name_map map;
    const char **labels; /* in order, for suggestions */
    size_t count;
} tn_json_labels;

typedef struct tn_json_importer {
    tn_json_source source;
    tn_model *model;
    tn_error *err;
    tn_arena scratch;
    tn_json_labels graphs, variables;
    uint32_t depth;
} tn_json_importer;

void tn_json_clear_labels(tn_json_labels *table);

/* Fails if the label at `at` is taken. */
tn_status tn_json_define(tn_json_labels *table, const tn_json *at, void *thing);

/* Copies a string into the model. Of a label, only the name is kept. */
tn_status tn_json_keep_text(tn_json_importer *in, const tn_json *at, bool is_label,
                            const char **kept);

tn_status tn_json_read_graph(tn_json_importer *in, const tn_json *object, bool is_subgraph,
                             tn_graph **graph);

/* An entry of "graphs" is declared first, and read when it is first found. */
tn_status tn_json_declare_graph(tn_json_importer *in, const tn_json *object);
tn_status tn_json_find_graph(tn_json_importer *in, const tn_json *label, bool is_subgraph,
                             const tn_graph **graph);

/* The first unknown operator gets its place and a suggestion, and the others are listed. */
void tn_json_find_unknown_operators(const tn_json *graph, tn_status *status);

#endif
