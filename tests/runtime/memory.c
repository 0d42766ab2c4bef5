/* The planner, and what real models allocate. */
#define _GNU_SOURCE

#include "runtime/planner.h"
#include "support/models.h"

#include <glob.h>
#include <stdlib.h>

START_TEST(planned_blocks_never_overlap) {
    const size_t count = _i > 1 ? (size_t)test_random_in(1, 60) * _i : 3000;
    const uint32_t longest_life = _i == 1 ? 2000 : 8;
    tn_block *blocks = test_keep(calloc(count, sizeof *blocks), free);
    for (size_t i = 0; i < count; i++) {
        const uint32_t first = (uint32_t)test_random_in(0, (int64_t)count);
        blocks[i] = (tn_block){test_random() % 5000, first, first + test_random() % longest_life};
    }
    const size_t total = tn_plan_blocks(blocks, count);
    for (const tn_block *a = blocks; a != blocks + count; a++) {
        if (a->offset % TN_ALIGNMENT || a->offset + a->size > total)
            ck_abort_msg("block %td is misplaced", a - blocks);
        for (const tn_block *b = blocks; b != a; b++)
            if (a->first <= b->last && b->first <= a->last && a->size && b->size &&
                a->offset < b->offset + b->size && b->offset < a->offset + a->size)
                ck_abort_msg("blocks %td and %td overlap", a - blocks, b - blocks);
    }
}
END_TEST

START_TEST(a_chain_needs_only_its_largest_pair) {
    tn_block blocks[] = {{640, 0, 1}, {1280, 1, 2}, {1280, 2, 3}, {1920, 3, 4}, {64, 4, 5}};
    ck_assert_uint_eq(tn_plan_blocks(blocks, TN_LENGTH(blocks)), 1280 + 1920);
    blocks[0].size = blocks[1].size = SIZE_MAX - 1;
    ck_assert_uint_ge(tn_plan_blocks(blocks, TN_LENGTH(blocks)), SIZE_MAX / 2);
}
END_TEST

/* Three phases, each with a chain of large values that leaves 4,000 small ones alive. */
START_TEST(memory_is_reused_among_thousands_of_live_values) {
    const uint32_t phase = 4000, steps = 3 * phase;
    const size_t small = 1024, large = 100 * small;
    tn_block *blocks = test_keep(calloc(steps, 2 * sizeof *blocks), free);
    for (uint32_t i = 0; i < steps; i++) {
        blocks[i] = (tn_block){.size = large, .first = i, .last = i + 1};
        blocks[steps + i] =
            (tn_block){.size = small, .first = i, .last = i - i % phase + phase - 1};
    }
    ck_assert_uint_le(tn_plan_blocks(blocks, 2 * (size_t)steps),
                      (phase * small + 2 * large) * 11 / 10);
    blocks[steps - 2].size = blocks[steps - 1].size = SIZE_MAX - 1;
    ck_assert_uint_ge(tn_plan_blocks(blocks, 2 * (size_t)steps), SIZE_MAX / 2);
}
END_TEST

static void for_each_model(const char *pattern, void (*check)(const char *path, tn_model *model)) {
    const char *root = test_data_path("models");
    glob_t found;
    if (!root)
        return;
    ck_assert_int_eq(glob(test_format("%s/%s", root, pattern), GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        tn_model *model;
        ASSERT_OK(tn_model_load(test_runtime, found.gl_pathv[i], &model, &test_error));
        check(found.gl_pathv[i], TEST_KEEP(model, model));
    }
    globfree(&found);
}

static const char *backend_under_test;

static void check_second_run(const char *path, tn_model *model) {
    tn_executable *exe = test_compile(model, backend_under_test, NULL);
    for (size_t i = 0; i < tn_executable_input_count(exe); i++) {
        tn_shape shape = tn_tensor_type(tn_executable_input(exe, i))->shape;
        shape.dims[0] = shape.dims[0] == TN_UNKNOWN ? 1 : shape.dims[0];
        ASSERT_OK(tn_tensor_resize(tn_executable_input(exe, i), &shape, &test_error));
        test_fill_random(tn_executable_input(exe, i), NULL);
    }
    test_run(exe);
    const size_t allocations = test_allocations();
    test_run(exe);
    ck_assert_msg(test_allocations() == allocations, "%s allocates in its second run", path);
}

START_TEST(a_second_run_allocates_nothing) {
    backend_under_test = "cpu:threads=2";
    for_each_model("{vision/*,audio/*,advanced/{wake_word,mnist,dtln}*}/model.*", check_second_run);
    backend_under_test = "interpreter";
    for_each_model("{vision/vww*,audio/*,advanced/{wake_word,mnist}*}/model.*", check_second_run);
}
END_TEST

static bool is_live_at(const tn_graph *graph, const tn_value *value, size_t time) {
    bool made = !value->producer, needed = made;
    for (size_t i = 0; i < graph->output_count; i++)
        needed |= graph->outputs[i] == value;
    for (size_t n = 0; n < graph->node_count; n++) {
        made |= n <= time && graph->nodes[n] == value->producer;
        needed |= n == time && graph->nodes[n] == value->producer;
        for (size_t i = 0; n >= time && i < graph->nodes[n]->input_count; i++)
            needed |= graph->nodes[n]->inputs[i] == value;
    }
    return made && needed && value->known != TN_KNOWN_CONSTANT;
}

static void note_graph(void *context, const tn_placement *placed) {
    *(const tn_graph **)context = placed->graph;
}

static void check_arena(const char *path, tn_model *model) {
    tn_shape shape = tn_model_graph(model)->inputs[0]->shape;
    const tn_shape *shapes[] = {&shape};
    shape.dims[0] = shape.dims[0] == TN_UNKNOWN ? 1 : shape.dims[0];
    const tn_executable *exe =
        test_compile(model, "interpreter",
                     &(tn_compile_options){.input_shapes = shapes, .input_shape_count = 1});
    const tn_graph *graph;
    tn_executable_list_placements(exe, note_graph, &graph);
    uint64_t most = 0;
    for (size_t time = 0; time < graph->node_count; time++) {
        uint64_t live = 0;
        for (size_t i = 0; i < graph->value_count; i++)
            live +=
                is_live_at(graph, graph->values[i], time) ? tn_value_bytes(graph->values[i]) : 0;
        most = live > most ? live : most;
    }
    const uint64_t arena = tn_executable_memory(exe, TN_MEMORY_ARENA);
    ck_assert_msg(arena > 0 && arena <= most + most / 20, "%s: the arena is %llu, for %llu live",
                  path, (unsigned long long)arena, (unsigned long long)most);
}

START_TEST(the_arena_is_near_the_most_that_is_live) {
    for_each_model("{vision,audio}/*/model.tflite", check_arena);
}
END_TEST

static const char *const swept_models[] = {
    "models/audio/kws_int8/model.tflite",
    "models/vision/resnet8_f32/model.tflite",
    "models/advanced/wake_word_stream_int8/model.tflite",
    "tflite-ops/f16/attention/model.tflite",
    "tflite-ops/flow/while_rnn/model.tflite",
    "onnx-backend/node/test_loop13_seq/model.onnx",
};

static void load_compile_and_run(const char *path) {
    tn_model *model;
    tn_executable *exe;
    RETRIED(tn_model_load(test_runtime, path, &model, &test_error));
    RETRIED(tn_compile(model, NULL, &exe, &test_error));
    tn_model_release(model);
    for (size_t i = 0; i < tn_executable_input_count(exe); i++) {
        tn_tensor *input = tn_executable_input(exe, i);
        tn_shape shape = tn_tensor_type(input)->shape;
        if (tn_tensor_type(input)->kind != TN_KIND_TENSOR)
            continue;
        for (int32_t axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis] == TN_UNKNOWN ? 1 : shape.dims[axis];
        RETRIED(tn_tensor_resize(input, &shape, &test_error));
        test_fill_random(input, (const double[]){1, 1});
    }
    RETRIED(tn_executable_run(exe, &test_error));
    tn_executable_release(exe);
}

START_TEST(any_allocation_may_fail) {
    const char *path = test_data_path(swept_models[_i]);
    if (!path)
        return;
    load_compile_and_run(path); /* which loads the plugins */
    const size_t before = test_allocations();
    load_compile_and_run(path);
    const size_t count = test_allocations() - before;
    ck_assert_uint_gt(count, 10);
    for (size_t i = 0; i < count; i++) {
        test_fail_allocation(i);
        load_compile_and_run(path);
    }
    test_fail_allocation(SIZE_MAX);
}
END_TEST

TEST_SUITE(memory) {
    tcase_add_loop_test(tests, planned_blocks_never_overlap, 0, 12);
    tcase_add_test(tests, memory_is_reused_among_thousands_of_live_values);
    tcase_add_test(tests, a_chain_needs_only_its_largest_pair);
    tcase_add_test(tests, a_second_run_allocates_nothing);
    tcase_add_test(tests, the_arena_is_near_the_most_that_is_live);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, TN_LENGTH(swept_models));
}
