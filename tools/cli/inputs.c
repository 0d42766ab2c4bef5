#include "inputs.h"

#include "cases.h"
#include "elements.h"
#include "files.h"

#include <math.h>
#include <stdlib.h>

/* Splits NAME=FILE. Either part may hold '=' too, so a file that exists decides. */
static const char *find_separator(const char *text) {
    if (cli_source_path_length(text) > 0)
        return NULL;
    for (const char *equals = strchr(text, '='); equals; equals = strchr(equals + 1, '='))
        if (cli_source_path_length(equals + 1) > 0)
            return equals;
    return strchr(text, '=');
}

bool cli_argument_reads(const char *argument, const char *path) {
    const char *equals = find_separator(argument), *text = equals ? equals + 1 : argument;
    char *file = cli_format("%.*s", (int)cli_source_path_length(text), text);
    const bool same = cli_is_same_file(file, path);
    free(file);
    return same;
}

tn_status cli_open_input_files(cli_input_files *files, const cli_model *model,
                               const cli_strings *arguments, tn_error *err) {
    *files = (cli_input_files){cli_alloc(arguments->count, sizeof *files->sources),
                               cli_alloc(arguments->count, sizeof *files->named), arguments->count};
    for (size_t i = 0; i < files->count; i++) {
        const char *text = arguments->items[i], *equals = find_separator(text);
        if (equals)
            TRY(cli_find_input(model, text, (size_t)(equals - text), &files->named[i], err));
        TRY(cli_source_open(&files->sources[i], model->session, equals ? equals + 1 : text, err));
    }
    return TN_OK;
}

void cli_close_input_files(cli_input_files *files) {
    for (size_t i = 0; i < files->count; i++)
        cli_source_close(&files->sources[i]);
    free(files->sources);
    free(files->named);
}

tn_status cli_fill_inputs(const cli_input_files *files, cli_model *model, tn_error *err) {
    for (int with_name = 1; with_name >= 0; with_name--) {
        for (size_t i = 0; i < files->count; i++) {
            cli_input *named = files->named[i];
            if ((named != NULL) != with_name)
                continue;
            if (named && named->tensor)
                return cli_fail(err, "input '%s' is given twice", named->name);
            TRY(cli_source_fill(&files->sources[i], model, named, err));
        }
    }
    return TN_OK;
}

void cli_report_sample_rates(const cli_model *model) {
    for (size_t i = 0; i < model->input_count; i++) {
        const cli_input *input = &model->inputs[i];
        const unsigned rate = input->sample_rate, recorded = input->recorded_rate;
        if (rate && !model->session->args->sample_rate && !input->described.sample_rate)
            cli_complain("input '%s' is at %u Hz, as recorded; the model names no rate, and "
                         "--sample-rate sets one",
                         input->name, rate);
        else if (recorded && recorded != rate)
            cli_complain("input '%s' is at %u Hz, resampled from %u Hz", input->name, rate,
                         recorded);
        else if (rate)
            cli_complain("input '%s' is at %u Hz", input->name, rate);
    }
}

tn_status cli_load_inputs(cli_model *model, tn_error *err) {
    const cli_args *args = model->session->args;
    cli_input_files files;
    tn_status status = cli_open_input_files(&files, model, &args->inputs, err);
    if (status == TN_OK)
        status = cli_fill_inputs(&files, model, err);
    cli_close_input_files(&files);
    TRY(status);
    cli_report_sample_rates(model);
    if (args->shapes.count == 0 && cli_is_case(model->path))
        TRY(cli_load_case_inputs(model, model->path, err));
    return TN_OK;
}

/* In 0..1, which suits logarithms and roots too. */
static double next_random(uint64_t *state) {
    return ldexp((double)(cli_random(state) >> 40) + 0.5, -24);
}

/* Whether the value picks elements of a table, in which case 0 is the one index sure to be valid.
 */
static bool is_index(const tn_graph *graph, const tn_value *value) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        const tn_op_info *op = tn_op_describe(node->op);
        if (tn_node_input(node, 1) == value &&
            (strstr(op->name, "Gather") || strstr(op->name, "Scatter")))
            return true;
    }
    return false;
}

static void fill(const cli_array *array, bool indexes, uint64_t seed) {
    const tn_dtype dtype = array->type.dtype;
    /* Other wide integers are masks, counts, sizes or divisors, for all of which 1 will do. */
    const bool plain = dtype == TN_BOOL || (tn_dtype_is_integer(dtype) && !array->type.quant &&
                                            (indexes || tn_dtype_size(dtype) >= 4));
    double least = 0, greatest = 1;
    if (plain)
        least = greatest = indexes ? 0 : 1;
    else if (tn_dtype_is_integer(dtype))
        cli_integer_range(dtype, &least, &greatest);
    for (size_t i = 0, count = cli_number_count(array); i < count; i++)
        cli_set_stored(array, i, least + (greatest - least) * next_random(&seed));
}

tn_status cli_generate_inputs(cli_model *model, tn_error *err) {
    for (size_t i = 0; i < model->input_count; i++) {
        cli_input *input = &model->inputs[i];
        tn_type type = input->type;
        if (input->tensor || type.kind != TN_KIND_TENSOR)
            continue;
        if (type.shape.rank == TN_UNKNOWN)
            return cli_fail(err, "input '%s' has no declared shape; give it -i or --shape",
                            input->name);
        type.shape = cli_smallest_shape(&type.shape);
        if (!tn_shape_equal(&type.shape, &input->type.shape))
            cli_complain("input '%s' is %s, so using %s; --shape sets another", input->name,
                         cli_shape_text(&input->type.shape).text, cli_shape_text(&type.shape).text);
        TRY(tn_tensor_create(model->session->runtime, &type, &input->tensor, err));
        const cli_array array = cli_tensor_array(input->tensor);
        fill(&array, is_index(model->graph, model->graph->inputs[i]), i + 1);
    }
    return TN_OK;
}
