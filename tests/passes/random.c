/* Seeded random graphs give the same results with the passes, on each backend, as the interpreter
 * gives without them: at full and at partial shapes, and for extreme inputs too.
 *
 * TENON_TEST_GRAPHS sets their number, and TENON_TEST_FIRST_GRAPH the first one's seed. A graph
 * that fails is saved in the build folder, with its inputs. */
#include "random.h"

#include "base/number.h"

#include <stdlib.h>

enum {
    USUAL_GRAPHS = 2000,
    GRAPHS_PER_TEST = 50
};

typedef struct trial {
    long seed;
    const tn_model *model;
    tn_shape declared[RANDOM_MOST_INPUTS]; /* some dimensions are hidden until the run */
    tn_executable *reference;
    tn_executable *tuned[TN_LENGTH(test_backends)]; /* NULL if it did not compile */
} trial;

static long setting(const char *name, long usual) {
    return getenv(name) ? strtol(getenv(name), NULL, 10) : usual;
}

void random_copy_inputs(tn_executable *to, tn_executable *from) {
    for (size_t i = 0; i < tn_executable_input_count(from); i++)
        ASSERT_OK(
            tn_tensor_copy(tn_executable_input(to, i), tn_executable_input(from, i), &test_error));
}

static void report(const trial *t, const char *backend, const char *fault) {
    const char *stem = test_format("%s/random-graph-%ld", getenv("TENON_BUILD_DIR"), t->seed);
    tn_model_save(t->model, test_format("%s.json", stem), NULL);
    for (size_t i = 0; i < tn_executable_input_count(t->reference); i++)
        tn_tensor_save(tn_executable_input(t->reference, i), test_format("%s-%zu.npy", stem, i),
                       NULL);
    ck_abort_msg("%s.json on %s: %s", stem, backend, fault);
}

static void compare(const trial *t, bool has_empty_input) {
    tn_error refusal;
    const bool is_valid = tn_executable_run(t->reference, &refusal) == TN_OK;
    const bool must_fail =
        !is_valid && !has_empty_input && strstr(refusal.message, "cannot be reshaped");
    for (size_t i = 0; i < TN_LENGTH(t->tuned); i++) {
        if (t->tuned[i])
            random_copy_inputs(t->tuned[i], t->reference);
        const bool ran = t->tuned[i] && tn_executable_run(t->tuned[i], &test_error) == TN_OK;
        const char *fault = NULL;
        if (is_valid)
            fault = ran ? random_judge(t->model, t->reference, t->tuned[i]) : test_error.message;
        else if (ran && must_fail)
            fault = test_format("it ran, though %s", refusal.message);
        if (fault)
            report(t, test_backends[i], fault);
    }
}

static void fill(tn_tensor *input, const tn_shape *shape, bool with_extremes) {
    ASSERT_OK(tn_tensor_resize(input, shape, &test_error));
    test_fill_random(input, NULL);
    const int64_t count = tn_tensor_type(input)->dtype == TN_F32 ? tn_shape_count(shape) : 0;
    for (int32_t left = with_extremes && count > 0 ? random_below(4) : 0; left > 0; left--)
        tn_store_number(TN_F32, tn_tensor_data(input), (size_t)random_below(count),
                        random_extreme());
}

/* Hidden dimensions change: all of one length, which often still fits, or only some of them. */
static void compare_at_other_shapes(const trial *t) {
    const tn_graph *graph = tn_model_graph(t->model);
    const int64_t from = 1 + random_below(4), to = random_below(5);
    const bool all = random_below(2);
    bool changed = false;
    for (size_t i = 0; i < graph->input_count; i++) {
        tn_shape shape = graph->inputs[i]->shape;
        for (int32_t axis = 0; axis < shape.rank; axis++) {
            if (t->declared[i].dims[axis] < 0 && shape.dims[axis] == from &&
                (all || random_below(2))) {
                shape.dims[axis] = to;
                changed = true;
            }
        }
        fill(tn_executable_input(t->reference, i), &shape, false);
    }
    if (changed)
        compare(t, to == 0);
}

static void try_graph(long seed) {
    test_seed((uint64_t)seed);
    trial t = {.seed = seed, .model = random_variant(random_graph())};
    const tn_graph *graph = tn_model_graph(t.model);
    const tn_shape *shapes[RANDOM_MOST_INPUTS];
    const int32_t hidden_in_three = random_below(2) ? 0 : 1 + random_below(3);
    for (size_t i = 0; i < graph->input_count; i++) {
        t.declared[i] = graph->inputs[i]->shape;
        shapes[i] = &t.declared[i];
        for (int32_t axis = 0; axis < shapes[i]->rank; axis++)
            if (random_below(3) < hidden_in_three)
                t.declared[i].dims[axis] = TN_UNKNOWN;
    }
    tn_compile_options options = {.input_shapes = shapes, .input_shape_count = graph->input_count};
    for (size_t i = 0; i < TN_LENGTH(t.tuned); i++)
        test_try_compile(t.model, test_backends[i], &options, &t.tuned[i]);
    options.disabled_passes = "all";
    if (test_try_compile(t.model, "interpreter", &options, &t.reference) == TN_ERROR_MODEL)
        return; /* its shape arithmetic was spoilt */
    ck_assert_ptr_nonnull(t.reference);
    for (int with_extremes = 0; with_extremes < 2; with_extremes++) {
        for (size_t i = 0; i < graph->input_count; i++)
            fill(tn_executable_input(t.reference, i), &graph->inputs[i]->shape, with_extremes);
        compare(&t, false);
    }
    for (int round = 0; round < 3 && hidden_in_three > 0; round++)
        compare_at_other_shapes(&t);
}

START_TEST(random_graphs_keep_their_results) {
    script_refuse_cycles();
    for (long index = 0; index < GRAPHS_PER_TEST; index++)
        try_graph(setting("TENON_TEST_FIRST_GRAPH", 0) + (long)_i * GRAPHS_PER_TEST + index);
}
END_TEST

TEST_SUITE(random) {
    const long graphs = setting("TENON_TEST_GRAPHS", USUAL_GRAPHS);
    tcase_add_loop_test(tests, random_graphs_keep_their_results, 0,
                        (int)((graphs + GRAPHS_PER_TEST - 1) / GRAPHS_PER_TEST));
}
