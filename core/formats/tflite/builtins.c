/* Finding an operator's lowering, and naming those that have none. */
#include "base/text.h"
#include "formats/tflite/lowering.h"

static const tfl_builtin refused[] = {
    {-8, .name = "RUN_MODEL"},
    {-4, .name = "BCQ_GATHER"},
    {-3, .name = "BCQ_FULLY_CONNECTED"},
    {29, .name = "CONCAT_EMBEDDINGS"},
    {30, .name = "SKIP_GRAM"},
    {51, .name = "DELEGATE"},
#if !TN_BUILD_OS
    {136, .name = "HASHTABLE"},
    {137, .name = "HASHTABLE_FIND"},
    {138, .name = "HASHTABLE_IMPORT"},
    {139, .name = "HASHTABLE_SIZE"},
#endif
    {0},
};

static const tfl_builtin *const families[] = {
    tn_tfl_network,   tn_tfl_elementwise, tn_tfl_movement,   tn_tfl_slicing,   tn_tfl_reductions,
    tn_tfl_indexing,  tn_tfl_control,     tn_tfl_lstm,       tn_tfl_recurrent, tn_tfl_sampling,
    tn_tfl_circle,    tn_tfl_custom,      refused,
#if TN_BUILD_OS
    tn_tfl_stablehlo, tn_tfl_lists,       tn_tfl_transforms, tn_tfl_tables,
#endif

};

/* The StableHLO operators, by code from the first. A dash stands for another kind of operator. */
enum {
    FIRST_STABLEHLO = 162
};
static const char stablehlo_names[] =
    "LOGISTIC ADD DIVIDE MULTIPLY MAXIMUM RESHAPE CLAMP CONCATENATE BROADCAST_IN_DIM CONVOLUTION "
    "SLICE CUSTOM_CALL REDUCE ABS AND COSINE EXPONENTIAL FLOOR LOG MINIMUM NEGATE OR POWER "
    "REMAINDER RSQRT SELECT SUBTRACT TANH SCATTER COMPARE CONVERT DYNAMIC_SLICE "
    "DYNAMIC_UPDATE_SLICE PAD IOTA DOT_GENERAL REDUCE_WINDOW SORT WHILE GATHER TRANSPOSE - "
    "RNG_BIT_GENERATOR - COMPOSITE SHIFT_LEFT CBRT CASE";

int32_t tn_tfl_code(tfl_reader *reader, tn_flat_table table, const char **custom_name) {
    const tn_flat_table entry =
        tn_flat_child_at(reader->codes, tn_flat_integer(table, OPERATOR_CODE, TN_U32, 0));
    const int32_t small = (int32_t)tn_flat_integer(entry, CODE_SMALL, TN_I8, 0);
    const int32_t large = (int32_t)tn_flat_integer(entry, CODE_LARGE, TN_I32, 0);
    *custom_name = tn_flat_string(entry, CODE_CUSTOM_NAME);
    /* Old files have only the small field, in which Circle's own operators are negative. */
    if (reader->circle && (small < 0 || large < 0))
        return small < 0 ? small : large;
    return small > large ? small : large;
}

/* A row with no name if the operator is unknown. The application's operators come before ours. */
static tfl_builtin find_builtin(const tfl_reader *reader, int32_t code, const char *custom_name) {
    if (code == BUILTIN_CUSTOM && tn_find_custom_op(reader->e.model->runtime, custom_name))
        return (tfl_builtin){BUILTIN_CUSTOM, 0, custom_name, tn_tfl_lower_registered};
    for (size_t family = 0; family < TN_LENGTH(families); family++)
        for (const tfl_builtin *row = families[family]; row->name; row++)
            if (row->code == code && (code >= 0 || reader->circle) &&
                (code != BUILTIN_CUSTOM || strcmp(row->name, custom_name) == 0))
                return *row;
    return (tfl_builtin){0};
}

void tn_tfl_lower(tfl_scope *scope, tn_flat_table table) {
    tfl_reader *reader = scope->reader;
    const char *custom_name;
    const int32_t code = tn_tfl_code(reader, table, &custom_name);
    const tfl_builtin builtin = find_builtin(reader, code, custom_name);
    tn_emit_spend(&reader->e, 256); /* for that search, since a call may make no node */
    tfl_operator op = {&reader->e,      scope, builtin.name,
                       builtin.variant, table, .consumed = &(tfl_consumed){0}};
    op.options = tn_flat_child(table, OPERATOR_OPTIONS);
    if (!op.options.start)
        op.options = tn_flat_child(table, OPERATOR_LATER_OPTIONS);
    op.inputs = tn_flat_list(table, OPERATOR_INPUTS, TN_I32);
    op.outputs = tn_flat_list(table, OPERATOR_OUTPUTS, TN_I32);
    op.e->name = "";
    if (op.outputs.count > 0)
        op.e->name = tn_flat_string(
            tn_flat_child_at(scope->tensors, tn_flat_integer_at(op.outputs, 0)), TENSOR_NAME);
    if (!builtin.lower)
        tn_emit_fail(op.e, TN_ERROR_UNSUPPORTED, "operator %d is not supported", (int)code);
    else if (tn_tfl_spend(reader, (uint64_t)op.inputs.count + op.outputs.count)) {
        if (builtin.name != custom_name)
            tn_emit_check(op.e, tn_model_add_source_operator(op.e->model, builtin.name, op.e->err));
        tn_value *result = builtin.lower(&op);
        if (result)
            tn_tfl_set_output(&op, 0, result);
        tn_tfl_refuse_the_rest(&op);
    }
}

/* ---- The list of what is not supported ---- */

enum {
    NAME_LENGTH = 96
};

static bool is_refused(int32_t code) {
    const tfl_builtin *row = refused;
    while (row->name && row->code != code)
        row++;
    return row->name != NULL;
}

static void name_operator(int32_t code, const char *custom_name, const tfl_builtin *builtin,
                          char *name, size_t capacity) {
    const char *rest = stablehlo_names, *item = NULL;
    size_t length = 0;
    bool stablehlo = code >= FIRST_STABLEHLO;
    for (int32_t skipped = FIRST_STABLEHLO; stablehlo && skipped <= code; skipped++)
        stablehlo = tn_next_item(&rest, ' ', &item, &length);
    if (builtin->name)
        tn_format(name, capacity, is_refused(code) ? "%s" : "%s (add it to -Dtflite_operators)",
                  builtin->name);
    else if (stablehlo)
        tn_format(name, capacity, "STABLEHLO_%.*s", (int)length, item);
    else if (code != BUILTIN_CUSTOM)
        tn_format(name, capacity, "builtin operator %d", (int)code);
    else if (strncmp(custom_name, "Flex", 4) == 0)
        tn_format(name, capacity, "%s", custom_name);
    else
        tn_format(name, capacity, "custom operator \"%s\"", custom_name);
}

/* Adds to the message, unless it is there already. */
static void add_refusal(tn_error *err, bool *any, const char *name) {
    const bool first = !*any;
    *any = true;
    if (first) {
        tn_fail(err, TN_ERROR_UNSUPPORTED, "not supported: %s", name);
        return;
    }
    if (!err)
        return;
    const size_t length = strlen(name);
    for (const char *at = err->message; (at = tn_find_text(at + 1, name));)
        if (at[-1] == ' ' && (at[length] == ',' || at[length] == '\0'))
            return;
    tn_error_append(err, ", %s", name);
}

/* Custom names are shared and may be long, so their text counts as well. */
static bool may_survey(const tfl_reader *reader) {
    return reader->work_left > 0 &&
           (!TN_BUILD_OS || reader->file.text_read <= (uint64_t)reader->file.size * NAME_LENGTH);
}

static void survey_subgraph(tfl_reader *reader, tn_flat_table subgraph, bool *any) {
    const tn_flat_vector operators = tn_flat_children(subgraph, SUBGRAPH_OPERATORS);
    for (uint32_t i = 0; i < operators.count && may_survey(reader); i++, reader->work_left--) {
        const char *custom_name;
        const int32_t code = tn_tfl_code(reader, tn_flat_child_at(operators, i), &custom_name);
        const tfl_builtin builtin = find_builtin(reader, code, custom_name);
        if (builtin.lower)
            continue;
        char name[NAME_LENGTH];
        name_operator(code, custom_name, &builtin, name, sizeof name);
        add_refusal(reader->e.err, any, name);
    }
    const tn_flat_vector tensors = tn_flat_children(subgraph, SUBGRAPH_TENSORS);
    for (uint32_t i = 0; i < tensors.count && may_survey(reader); i++, reader->work_left--) {
        const char *refusal = tn_tfl_tensor_refusal(reader, tn_flat_child_at(tensors, i));
        if (refusal)
            add_refusal(reader->e.err, any, refusal);
    }
}

tn_status tn_tfl_list_refusals(tfl_reader *reader) {
    bool any = false;
    /* More items than bytes can only be shared ones, seen again. */
    if (TN_BUILD_OS && reader->work_left > reader->file.size)
        reader->work_left = reader->file.size;
    for (uint32_t i = 0; i < reader->subgraphs.count; i++)
        survey_subgraph(reader, tn_flat_child_at(reader->subgraphs, i), &any);
    return any ? TN_ERROR_UNSUPPORTED : TN_OK;
}
