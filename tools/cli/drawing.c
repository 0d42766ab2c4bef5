/* Draws a compiled model in Graphviz's DOT language. */
#include "files.h"
#include "regions.h"

#include <errno.h>
#include <stdlib.h>

typedef struct drawing {
    FILE *file;
    tn_placement *placements;
    size_t count;
    cli_strings backends; /* in order of appearance, which picks their colours */
} drawing;

/* Writes within a quoted label, where Graphviz also reads HTML entities. */
static void put_name(FILE *file, const char *name) {
    char *text = cli_format("%.60s", name);
    cli_make_printable(text);
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', file);
        fputc(*at, file);
        if (*at == '&')
            fputs("amp;", file);
    }
    free(text);
}

/* Graphviz expands a tooltip twice, so that even an escaped \N becomes the node's id. */
static void put_tooltip(FILE *file, const char *name) {
    char *text = cli_format("%s", name);
    for (char *at = text; (at = strchr(at, '\\'));)
        *at = '?';
    put_name(file, text);
    free(text);
}

static const char *colour_of(drawing *d, const char *backend) {
    static const char *const colours[] = {"#a6cee3", "#fdbf6f", "#b2df8a", "#cab2d6", "#fb9a99"};
    size_t index = 0;
    if (strcmp(backend, "host") == 0)
        return "#dddddd";
    while (index < d->backends.count && strcmp(d->backends.items[index], backend) != 0)
        index++;
    if (index == d->backends.count)
        cli_strings_take(&d->backends, cli_format("%s", backend));
    return colours[index % LENGTH(colours)];
}

/* One graph. `makers` has each value's producer, by id. */
typedef struct sheet {
    const tn_graph *graph;
    size_t number;
    const tn_placement **makers;
} sheet;

/* `reader` is NULL for a graph's output. */
static void put_edge(const drawing *d, const sheet *s, const tn_value *value,
                     const tn_placement *reader, const char *target) {
    const tn_placement *maker = s->makers[value->id];
    const bool within = maker && reader && maker->region == reader->region;
    const bool copied = !within && ((maker && maker->on_device) || (reader && reader->on_device));
    const tn_type type = cli_value_type(value);
    if (maker)
        fprintf(d->file, "node%td", maker - d->placements);
    else
        fprintf(d->file, "input%zu_%u", s->number, (unsigned)value->id);
    fprintf(d->file, " -> %s [label=\" %s\"%s];\n", target, cli_type_text(&type).text,
            copied ? ", style=dashed" : "");
}

static void put_node(drawing *d, const sheet *s, const tn_placement *placed) {
    const tn_node *node = placed->node;
    char id[32];
    snprintf(id, sizeof id, "node%td", placed - d->placements);
    fprintf(d->file, "%s [fillcolor=\"%s\", label=\"%s #%d\\n", id, colour_of(d, placed->backend),
            tn_op_describe(node->op)->name, (int)node->source_index);
    put_name(d->file, placed->backend);
    fputs("\", tooltip=\"", d->file);
    put_tooltip(d->file, node->name);
    fputs("\"];\n", d->file);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->known != TN_KNOWN_CONSTANT)
            put_edge(d, s, node->inputs[i], placed, id);
}

static void put_port(const drawing *d, const char *id, const tn_value *value) {
    fprintf(d->file, "%s [shape=ellipse, fillcolor=white, label=\"", id);
    put_name(d->file, value->name);
    fputs("\"];\n", d->file);
}

static void put_graph(drawing *d, const tn_graph *graph, size_t number) {
    const sheet s = {graph, number, cli_alloc(graph->value_count, sizeof(tn_placement *))};
    const tn_placement *end = d->placements + d->count;
    char id[64];
    fprintf(d->file, "subgraph cluster%zu {\nlabel=\"", number);
    put_name(d->file, graph->name);
    fputs("\";\n", d->file);
    for (const tn_placement *placed = d->placements; placed != end; placed++)
        for (size_t i = 0; placed->graph == graph && i < placed->node->output_count; i++)
            s.makers[placed->node->outputs[i]->id] = placed;
    for (size_t i = 0; i < graph->input_count; i++) {
        snprintf(id, sizeof id, "input%zu_%u", number, (unsigned)graph->inputs[i]->id);
        put_port(d, id, graph->inputs[i]);
    }
    for (const tn_placement *placed = d->placements; placed != end; placed++)
        if (placed->graph == graph)
            put_node(d, &s, placed);
    for (size_t i = 0; i < graph->output_count; i++) {
        snprintf(id, sizeof id, "output%zu_%zu", number, i);
        put_port(d, id, graph->outputs[i]);
        if (graph->outputs[i]->known != TN_KNOWN_CONSTANT)
            put_edge(d, &s, graph->outputs[i], NULL, id);
    }
    fputs("}\n", d->file);
    free(s.makers);
}

static void put_model(FILE *file, const tn_executable *executable) {
    drawing d = {file};
    d.placements = cli_placements(executable, &d.count);
    fputs("digraph model {\nnode [shape=box, style=filled, fontname=sans];\n"
          "edge [fontname=sans, fontsize=10];\n",
          file);
    for (size_t i = 0; i < d.count; i++) {
        size_t earlier = i;
        while (earlier > 0 && d.placements[earlier - 1].graph != d.placements[i].graph)
            earlier--;
        if (earlier == 0)
            put_graph(&d, d.placements[i].graph, i);
    }
    fputs("}\n", file);
    cli_strings_clear(&d.backends);
    free(d.placements);
}

static tn_status run_dot(FILE *source, FILE *svg, tn_error *err) {
    rewind(source);
    const int ending = os_run_filter("dot", "-Tsvg", source, svg);
    if (ending < 0)
        return cli_fail(err, "SVG needs Graphviz's dot: %s; a .dot file does not", strerror(errno));
    return ending == 0 ? TN_OK : cli_fail(err, "dot could not draw the model");
}

static tn_status put_svg(FILE *stream, const tn_executable *executable, tn_error *err) {
    FILE *source = os_open_scratch(), *svg = os_open_scratch();
    if (source && svg)
        put_model(source, executable);
    const tn_status status =
        !source || !svg || fflush(source) != 0 || ferror(source)
            ? cli_fail(err, "cannot write a temporary file: %s", strerror(errno))
            : run_dot(source, svg, err);
    if (svg) {
        rewind(svg);
        for (int byte; (byte = getc(svg)) != EOF;)
            putc(byte, stream);
        fclose(svg);
    }
    if (source)
        fclose(source);
    return status;
}

tn_status cli_draw(const tn_executable *executable, const char *path, tn_error *err) {
    const bool svg = cli_has_extension(path, ".svg");
    if (!svg && !cli_has_extension(path, ".dot"))
        return cli_fail(err, "%s: --graph writes .dot or .svg", path);
    TRY(cli_make_parent_folder(path, err));
    cli_draft draft;
    cli_draft_open(&draft);
    if (!svg) {
        put_model(draft.stream, executable);
    } else if (put_svg(draft.stream, executable, err) != TN_OK) {
        cli_draft_discard(&draft);
        return err->code;
    }
    return cli_draft_save(&draft, path, err);
}
