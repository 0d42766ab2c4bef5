#include "script.h"

#include "base/runtime.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    MOST_NAMES = 128,
    MOST_OPERANDS = 16
};

typedef struct binding {
    const char *name;
    const void *thing; /* a value or a graph */
    int64_t variable;
} binding;

typedef struct parser {
    tn_builder *builder;
    binding names[MOST_NAMES];
    size_t name_count;
    const char *open_graphs[4];
    size_t depth;
    const tn_value *last; /* NULL after a `return` */
    const char *at;
} parser;

static bool take(parser *p, const char *text) {
    p->at += strspn(p->at, " ");
    if (strncmp(p->at, text, strlen(text)) != 0)
        return false;
    p->at += strlen(text);
    return true;
}

static const char *take_until(parser *p, const char *stops) {
    p->at += strspn(p->at, " ");
    const size_t length = strcspn(p->at, stops);
    p->at += length;
    return test_format("%.*s", (int)length, p->at - length);
}

static const char *take_word(parser *p) {
    return take_until(p, " ,()=;]");
}

static const binding *find(const parser *p, const char *name) {
    for (size_t i = p->name_count; i-- > 0;)
        if (strcmp(p->names[i].name, name) == 0)
            return &p->names[i];
    ck_abort_msg("the script has no \"%s\"", name);
    return NULL;
}

static void bind(parser *p, const char *name, const void *thing, int64_t variable) {
    ck_assert_uint_lt(p->name_count, MOST_NAMES);
    p->names[p->name_count++] = (binding){name, thing, variable};
}

static size_t take_list(parser *p, int64_t *items) {
    size_t count = 0;
    for (; !take(p, "]"); take(p, ","))
        items[count++] = strtoll(take_word(p), NULL, 10);
    return count;
}

static const tn_value *take_operand(parser *p) {
    if (take(p, "[")) {
        int64_t items[MOST_OPERANDS];
        const size_t count = take_list(p, items);
        const tn_type type = {.dtype = TN_I64, .shape = {1, {(int64_t)count}}};
        return tn_builder_constant(p->builder, NULL, &type, items, count * sizeof *items);
    }
    if (take(p, "#"))
        return test_constant(p->builder, test_format("i64[] %s", take_word(p)));
    const char *word = take_word(p);
    if (isdigit(word[0]) || word[0] == '-')
        return test_constant(p->builder, test_format("f32[] %s", word));
    return word[0] == '_' ? NULL : find(p, word)->thing;
}

static int32_t choice_number(const tn_attr_info *attr, const char *word) {
    for (int32_t i = 0; attr->type == TN_ATTR_ONE_OF && attr->choices[i]; i++)
        if (strcmp(attr->choices[i], word) == 0)
            return i;
    return (int32_t)test_type(test_format("%s[]", word)).dtype;
}

static void take_attribute(parser *p, tn_op op, char *attrs, int64_t (*lists)[MOST_OPERANDS]) {
    const char *name = take_word(p);
    const tn_attr_info *first = tn_op_describe(op)->attrs, *attr = first;
    while (attr->name && strcmp(attr->name, name) != 0)
        attr++;
    ck_assert_msg(attr->name && take(p, "="), "no attribute \"%s\"", name);
    void *field = attrs + attr->offset;
    if (take(p, "[")) {
        *(tn_ints *)field = (tn_ints){lists[attr - first], take_list(p, lists[attr - first])};
        return;
    }
    const char *word = take_word(p);
    if (attr->type == TN_ATTR_INT)
        *(int64_t *)field = isalpha(word[0]) ? find(p, word)->variable : strtoll(word, NULL, 10);
    else if (attr->type == TN_ATTR_FLOAT)
        *(float *)field = strtof(word, NULL);
    else if (attr->type == TN_ATTR_FLAG)
        *(bool *)field = word[0] == '1';
    else if (attr->type == TN_ATTR_GRAPH)
        *(const tn_graph **)field = find(p, word)->thing;
    else
        *(int32_t *)field = choice_number(attr, word);
}

static void take_node(parser *p, const char *op, const char *const *names, size_t name_count) {
    const tn_value *inputs[MOST_OPERANDS];
    int64_t attrs[32], lists[4][MOST_OPERANDS];
    tn_type declared;
    tn_node_spec spec = {
        .size = sizeof spec, .op = tn_op_find(op), .inputs = inputs, .output_count = name_count};
    ck_assert_msg(spec.op != TN_OP_NONE && take(p, "("), "no operator \"%s\"", op);
    for (; !take(p, ")"); take(p, ","))
        inputs[spec.input_count++] = take_operand(p);
    spec.attrs_size = tn_op_describe(spec.op)->attrs_size;
    spec.attrs = spec.attrs_size ? attrs : NULL;
    tn_op_default_attrs(spec.op, attrs, spec.attrs_size);
    while (take(p, ""), *p->at != ';') {
        const bool as_onnx = take(p, "->");
        if (as_onnx || take(p, "=>")) {
            declared = test_type(take_until(p, ";"));
            spec.output_types = &declared;
            spec.rounding = as_onnx ? TN_ROUNDING_HALF_EVEN : TN_ROUNDING_FIXED_POINT;
        } else {
            take_attribute(p, spec.op, (char *)attrs, lists);
        }
    }
    const tn_value *first = tn_builder_node(p->builder, &spec);
    ASSERT_OK(tn_builder_status(p->builder, &test_error));
    for (size_t i = 0; i < name_count; i++)
        bind(p, names[i], first->producer->outputs[i], 0);
    p->last = first;
}

static void take_definition(parser *p, const char *first_name) {
    const char *names[MOST_OPERANDS] = {first_name};
    size_t count = 1;
    while (take(p, ","))
        names[count++] = take_word(p);
    ck_assert_msg(take(p, "="), "no '=' before \"%s\"", p->at);
    if (take(p, "input")) {
        bind(p, first_name, test_input(p->builder, take_until(p, ";")), 0);
    } else if (take(p, "const")) {
        bind(p, first_name, test_constant(p->builder, take_until(p, ";")), 0);
    } else if (take(p, "variable")) {
        const tn_type type = test_type(take_until(p, ";"));
        bind(p, first_name, NULL, tn_builder_variable(p->builder, first_name, &type, NULL, 0));
    } else if (take(p, "graph")) {
        p->open_graphs[p->depth++] = first_name;
        tn_builder_open_graph(p->builder, first_name);
    } else {
        take_node(p, take_word(p), names, count);
    }
}

const tn_value *script_apply(tn_builder *builder, const tn_value *x, const char *script) {
    parser p = {.builder = builder, .at = script};
    if (x)
        bind(&p, "x", x, 0);
    while (take(&p, ""), *p.at) {
        const char *word = take_word(&p);
        if (strcmp(word, "return") == 0) {
            while (take(&p, ""), *p.at != ';') {
                const char *name = take_word(&p);
                tn_builder_output(p.builder, p.depth ? NULL : name, find(&p, name)->thing);
            }
            p.last = NULL;
        } else if (strcmp(word, "end") == 0) {
            bind(&p, p.open_graphs[--p.depth], tn_builder_close_graph(p.builder), 0);
        } else if (isupper(word[0])) {
            take_node(&p, word, NULL, 0);
        } else {
            take_definition(&p, word);
        }
        ck_assert_msg(take(&p, ";"), "no ';' before \"%s\"", p.at);
    }
    return p.last;
}

tn_model *script_model(const char *script) {
    tn_builder *builder = test_builder();
    return test_finish(builder, script_apply(builder, NULL, script));
}

static void refuse_cycles(void *context, tn_log_level level, const char *message) {
    (void)context, (void)level;
    ck_assert_msg(!strstr(message, "does not settle"), "%s", message);
}

void script_refuse_cycles(void) {
    test_runtime->options.log = refuse_cycles;
}

tn_executable *script_compile(const tn_model *model, const char *disabled_passes) {
    script_refuse_cycles();
    const tn_compile_options options = {.disabled_passes = disabled_passes};
    tn_executable *executable = test_compile(model, "interpreter", &options);
    for (size_t i = 0; i < tn_executable_input_count(executable); i++) {
        tn_tensor *input = tn_executable_input(executable, i);
        tn_shape shape = tn_tensor_type(input)->shape;
        for (int32_t axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis] < 0 ? 2 + axis : shape.dims[axis];
        ASSERT_OK(tn_tensor_resize(input, &shape, &test_error));
    }
    return executable;
}

static void append_operator(void *context, const tn_placement *placement) {
    const char **list = context;
    *list =
        test_format("%s%s%s", *list, **list ? " " : "", tn_op_describe(placement->node->op)->name);
}

const char *script_operators(const tn_executable *executable) {
    const char *list = "";
    tn_executable_list_placements(executable, append_operator, &list);
    return list;
}

void script_check(const char *pass, const script_row *row) {
    const tn_model *model = script_model(row->script);
    tn_executable *rewritten = script_compile(model, NULL),
                  *original = script_compile(model, "all");
    const char *with = script_operators(rewritten);
    const char *without = script_operators(script_compile(model, pass));
    ck_assert_str_eq(with, row->operators ? row->operators : without);
    if (row->operators)
        ck_assert_str_ne(with, without);
    for (int run = 0; run < 3; run++) /* state carries over */
        test_assert_agree(original, rewritten, row->tolerance ? row->tolerance : 1e-5);
}
