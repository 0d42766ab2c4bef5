/* Builds a graph with a loop, which doubles a number until it reaches a limit, and runs it. */
#include <tenon/tenon.h>

#include <stdio.h>

static const tn_type scalar = {TN_F32};

static const tn_value *add_binary(tn_builder *builder, tn_op op, const tn_value *a,
                                  const tn_value *b) {
    const tn_value *inputs[] = {a, b};
    const tn_node_spec node = {sizeof node, op, .inputs = inputs, .input_count = 2};
    return tn_builder_node(builder, &node);
}

/* The condition and the body both take all of the loop's inputs. */
static const tn_graph *add_graph(tn_builder *builder, bool is_body) {
    tn_builder_open_graph(builder, is_body ? "body" : "condition");
    const tn_value *x = tn_builder_input(builder, "x", &scalar);
    const tn_value *limit = tn_builder_input(builder, "limit", &scalar);
    tn_builder_output(builder, NULL,
                      is_body ? add_binary(builder, TN_OP_ADD, x, x)
                              : add_binary(builder, TN_OP_LESS, x, limit));
    return tn_builder_close_graph(builder);
}

/* The builder keeps its first error, so one check at the end is enough. */
static tn_status build(tn_builder *builder, tn_model **model, tn_error *err) {
    tn_while_attrs loop = {.fixed = 1}; /* the last input, the limit, never changes */
    loop.condition = add_graph(builder, false);
    loop.body = add_graph(builder, true);
    const tn_value *inputs[] = {tn_builder_input(builder, "start", &scalar),
                                tn_builder_constant(builder, "limit", &scalar, &(float){100}, 4)};
    const tn_node_spec node = {
        sizeof node,      TN_OP_WHILE,      .attrs = &loop,   .attrs_size = sizeof loop,
        .inputs = inputs, .input_count = 2, .output_count = 1};
    tn_builder_output(builder, "result", tn_builder_node(builder, &node));
    return tn_builder_finish(builder, model, err);
}

int main(void) {
    tn_error err;
    tn_runtime *runtime = NULL;
    tn_builder *builder = NULL;
    tn_model *model = NULL;
    tn_executable *exe = NULL;
    float number = 3;
    const bool failed =
        tn_runtime_create(NULL, &runtime, &err) || tn_builder_create(runtime, &builder, &err) ||
        build(builder, &model, &err) || tn_compile(model, NULL, &exe, &err) ||
        tn_tensor_write(tn_executable_input(exe, 0), &number, sizeof number, &err) ||
        tn_executable_run(exe, &err) ||
        tn_tensor_read(tn_executable_output(exe, 0), &number, sizeof number, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        printf("%g\n", number);

    tn_executable_release(exe);
    tn_model_release(model);
    tn_builder_release(builder);
    tn_runtime_release(runtime);
    return failed;
}
