/* Small files that describe vast models, by naming one table many times. */
#include "formats/tflite/schema.h"
#include "support/models.h"

enum {
    WORDS = 1 << 16,
    SLOTS = 6,
    CALL = 31,
    UNPACK = 88,
    UNKNOWN = 999
};

/* Offsets point forwards, so the file is written from its end. A place is an index of a word. */
static uint32_t words[WORDS], start = WORDS;

static uint32_t put(uint32_t word) {
    ck_assert_uint_gt(start, 0);
    words[--start] = word;
    return start;
}

static uint32_t put_offset(uint32_t place) {
    return put(4 * (place - (start - 1)));
}

/* Slots hold places, but for those in the mask `numbers`. A slot of 0 is absent. */
static uint32_t table(unsigned numbers, const uint32_t slots[SLOTS]) {
    uint16_t vtable[2 + SLOTS] = {sizeof vtable, 4 + 4 * SLOTS};
    for (size_t i = SLOTS; i-- > 0;) {
        if (numbers >> i & 1 || !slots[i])
            put(slots[i]);
        else
            put_offset(slots[i]);
        vtable[2 + i] = (uint16_t)(slots[i] ? 4 + 4 * i : 0);
    }
    const uint32_t place = put(sizeof vtable);
    start -= sizeof vtable / 4;
    memcpy(words + start, vtable, sizeof vtable);
    return place;
}

#define TABLE(numbers, ...) table(numbers, (const uint32_t[SLOTS]){__VA_ARGS__})

static uint32_t copies(uint32_t count, uint32_t (*put_item)(uint32_t), uint32_t item) {
    for (uint32_t i = 0; i < count; i++)
        put_item(item);
    return put(count);
}

static tn_status load(uint32_t code, uint32_t subgraphs) {
    const uint32_t codes = copies(1, put_offset, TABLE(~0U, [CODE_LARGE] = code));
    const uint32_t root = TABLE(0, [MODEL_OPERATOR_CODES] = codes, [MODEL_SUBGRAPHS] = subgraphs);
    memcpy(words + put(0), "TFL3", 4);
    put_offset(root);
    tn_model *model;
    const tn_status status =
        tn_model_load_memory(test_runtime, words + start, (WORDS - start) * sizeof *words,
                             TN_BORROW, &model, &test_error);
    tn_model_release(model);
    return status;
}

START_TEST(calls_cannot_multiply_without_end) {
    uint32_t subgraphs[41];
    subgraphs[40] = TABLE(0, 0);
    for (uint32_t i = 0; i < 40; i++) {
        const uint32_t call = TABLE(0, [OPERATOR_OPTIONS] = TABLE(1, i + 1));
        subgraphs[i] = TABLE(0, [SUBGRAPH_OPERATORS] = copies(2, put_offset, call));
    }
    for (size_t i = TN_LENGTH(subgraphs); i-- > 0;)
        put_offset(subgraphs[i]);
    ASSERT_FAILS(load(CALL, put(TN_LENGTH(subgraphs))), TN_ERROR_LIMIT, "times its file's size");
}
END_TEST

START_TEST(a_wide_operator_cannot_repeat_without_end) {
    const uint32_t count = 5000;
    const uint32_t whole = TABLE(0, [TENSOR_SHAPE] = copies(1, put, count)), part = TABLE(0, 0);
    put_offset(part);
    put_offset(whole);
    const uint32_t tensors = put(2), inputs = copies(1, put, 0), outputs = copies(count, put, 1);
    const uint32_t unpack = TABLE(0, [OPERATOR_INPUTS] = inputs, [OPERATOR_OUTPUTS] = outputs,
                                  [OPERATOR_OPTIONS] = TABLE(1, count));
    const uint32_t subgraph = TABLE(0, [SUBGRAPH_TENSORS] = tensors, [SUBGRAPH_INPUTS] = inputs,
                                    [SUBGRAPH_OPERATORS] = copies(count, put_offset, unpack));
    ASSERT_FAILS(load(UNPACK, copies(1, put_offset, subgraph)), TN_ERROR_LIMIT,
                 "times its file's size");
}
END_TEST

/* Of 64 million operators. */
START_TEST(the_list_of_refusals_comes_soon) {
    const uint32_t operators = copies(8000, put_offset, TABLE(0, 0));
    const uint32_t subgraph = TABLE(0, [SUBGRAPH_OPERATORS] = operators);
    ASSERT_FAILS(load(UNKNOWN, copies(8000, put_offset, subgraph)), TN_ERROR_UNSUPPORTED,
                 "not supported: builtin operator 999");
}
END_TEST

TEST_SUITE(vast) {
    tcase_add_test(tests, calls_cannot_multiply_without_end);
    tcase_add_test(tests, a_wide_operator_cannot_repeat_without_end);
    tcase_add_test(tests, the_list_of_refusals_comes_soon);
}
