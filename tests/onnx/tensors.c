/* The ways in which a tensor can be stored. */
#include "formats/formats.h"
#include "onnx/writer.h"

static tn_status try_read(fields file, tn_kind kind, tn_tensor **tensor) {
    const tn_status status = tn_onnx_read_tensor(test_runtime, (tn_mapping){file.data, file.size},
                                                 kind, tensor, &test_error);
    if (status == TN_OK)
        TEST_KEEP(tensor, *tensor);
    return status;
}

static const tn_tensor *read_file(fields file, tn_kind kind) {
    tn_tensor *tensor = NULL;
    ASSERT_OK(try_read(file, kind, &tensor));
    return tensor;
}

static const struct {
    const char *tensor;
    uint32_t field;
    int64_t numbers[2];
} listed[] = {
    {"i8[2] -128 5", TENSOR_INT32_DATA, {-128, 5}},
    {"bool[2] 1 0", TENSOR_INT32_DATA, {1, 0}},
    {"f16[2] 1 -2", TENSOR_INT32_DATA, {0x3c00, 0xc000}},
    {"i4[3] 1 -1 7", TENSOR_INT32_DATA, {0xf1, 0x07}},
    {"i64[2] -1 5000000000", TENSOR_INT64_DATA, {-1, 5000000000}},
    {"u32[2] 4000000000 1", TENSOR_UINT64_DATA, {4000000000, 1}},
};

START_TEST(listed_integers_are_read_packed_or_not) {
    const uint32_t field = listed[_i].field;
    const int64_t *numbers = listed[_i].numbers;
    const fields header = tensor_header(listed[_i].tensor);
    const fields packed = child_field(field, JOIN(varint(numbers[0]), varint(numbers[1])));
    const fields first = number_field(field, numbers[0]);
    test_assert_tensor(read_file(JOIN(header, packed), TN_KIND_TENSOR), listed[_i].tensor);
    test_assert_tensor(
        read_file(JOIN(first, header, number_field(field, numbers[1])), TN_KIND_TENSOR),
        listed[_i].tensor);
    tn_tensor *tensor = NULL;
    ASSERT_FAILS(try_read(JOIN(header, first), TN_KIND_TENSOR, &tensor), TN_ERROR_FORMAT, "needs");
}
END_TEST

START_TEST(floats_may_come_in_pieces) {
    const fields piece = child_field(TENSOR_DOUBLE_DATA, (fields){&(double){1.5}, sizeof(double)});
    test_assert_tensor(read_file(JOIN(tensor_header("f64[2]"), piece, piece), TN_KIND_TENSOR),
                       "f64[2] 1.5");
}
END_TEST

START_TEST(sequences_and_optionals_are_read) {
    const fields sequence = JOIN(child_field(SEQUENCE_TENSOR, tensor_proto("i32[1] 4")),
                                 child_field(SEQUENCE_TENSOR, tensor_proto("i32[2] 5 6")));
    test_assert_tensor(tn_tensor_item(read_file(sequence, TN_KIND_SEQUENCE), 1), "i32[2] 5 6");
    const fields optional = child_field(OPTIONAL_SEQUENCE, sequence);
    ck_assert_uint_eq(tn_tensor_item_count(read_file(optional, TN_KIND_OPTIONAL_SEQUENCE)), 2);
    ck_assert(!tn_tensor_is_present(read_file(NO_FIELDS, TN_KIND_OPTIONAL)));
    tn_tensor *tensor = NULL;
    ASSERT_FAILS(try_read((fields){sequence.data, sequence.size - 1}, TN_KIND_SEQUENCE, &tensor),
                 TN_ERROR_FORMAT, "damaged");
}
END_TEST

/* Training writes weights back to where they lie. */
START_TEST(weights_stay_in_the_file) {
    const float numbers[8] = {0};
    const fields packed = child_field(TENSOR_FLOAT_DATA, (fields){numbers, sizeof numbers});
    const fields graph =
        JOIN(input("x", "f32[1,2,2]"), initializer("w", tensor_proto("f32[2,2,1] 1")),
             initializer("r", JOIN(tensor_header("f32[2,2,2]"), packed)), node("c = Conv x w"),
             node("y = RNN c r r direction=bidirectional"), outputs("y"));
    const fields file = model_file(14, graph);
    tn_model *model = NULL;
    ASSERT_OK(try_load(file, &model));
    size_t layers = 0;
    for (size_t i = 0; i < model->main->node_count; i++) {
        const tn_node *layer = model->main->nodes[i];
        if (layer->op != TN_OP_CONV && layer->op != TN_OP_RNN)
            continue;
        ck_assert_uint_lt((uintptr_t)layer->inputs[1]->data - (uintptr_t)file.data, file.size);
        ck_assert_str_eq(layer->inputs[1]->name, layers++ ? "r" : "w");
    }
    ck_assert_uint_eq(layers, 3);
}
END_TEST

START_TEST(sparse_initializers_are_filled_in) {
    const fields sparse = JOIN(
        child_field(SPARSE_VALUES, JOIN(text_field(TENSOR_NAME, "w"), tensor_proto("f32[2] 5 6"))),
        child_field(SPARSE_INDICES, tensor_proto(_i ? "i64[2,2] 0 1 1 0" : "i64[2] 1 2")),
        number_field(SPARSE_DIMS, 2), number_field(SPARSE_DIMS, 2));
    const fields graph =
        JOIN(child_field(GRAPH_SPARSE_INITIALIZER, sparse), node("y = Abs w"), outputs("y"));
    test_assert_tensor(test_run(compile_file(model_file(13, graph), "cpu")), "f32[2,2] 0 5 6 0");
}
END_TEST

TEST_SUITE(tensors) {
    tcase_add_loop_test(tests, listed_integers_are_read_packed_or_not, 0, TN_LENGTH(listed));
    tcase_add_test(tests, floats_may_come_in_pieces);
    tcase_add_test(tests, sequences_and_optionals_are_read);
    tcase_add_test(tests, weights_stay_in_the_file);
    tcase_add_loop_test(tests, sparse_initializers_are_filled_in, 0, 2);
}
