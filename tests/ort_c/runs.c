/* Runs: whose memory they use, what they refuse, binding, and threads. */
#include "client.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define RUN_SUM(session, x, y, out)                                                                \
    Run(session, NULL, NAMES("y", "x"), VALUES(y, x), 2, NAMES("sum"), 1, out)

START_TEST(results_outlive_later_runs_and_the_session) {
    const fields file = model_file(21, sum_graph());
    OrtValue *sums[3] = {0}, *y = value_of("f32[1] 10");
    OrtSession *session;
    CALL(CreateSessionFromArray(kept_env(), file.data, file.size, NULL, &session));
    CALL(RUN_SUM(session, value_of("f32[1,2] 1 2"), y, &sums[0]));
    CALL(RUN_SUM(session, sums[0], y, &sums[1]));
    assert_value(sums[0], "f32[1,2] 11 12");
    API->ReleaseValue(sums[0]);
    CALL(RUN_SUM(session, value_of("f32[300,2] 5"), y, &sums[2]));
    API->ReleaseSession(session);
    assert_value(keep_value(sums[1]), "f32[1,2] 21 22");
    assert_value(keep_value(sums[2]), "f32[300,2] 15");
}
END_TEST

START_TEST(outputs_come_in_the_order_asked_for) {
    OrtValue *out[3] = {NULL, value_of("f32[1,2] 0"), NULL};
    CALL(Run(kept_session(sum_graph(), NULL), NULL, NAMES("x", "y"),
             VALUES(value_of("f32[1,2] 1 2"), value_of("f32[] 5")), 2,
             NAMES("twice", "sum", "twice"), 3, out));
    assert_value(keep_value(out[0]), "f32[1,2] 2 4");
    assert_value(out[1], "f32[1,2] 6 7");
    assert_value(keep_value(out[2]), "f32[1,2] 2 4");
}
END_TEST

START_TEST(a_scalar_input_may_have_any_shape) {
    OrtSession *session = kept_session(sum_graph(), NULL);
    OrtValue *x = value_of("f32[1,2] 1 2"), *sums[2] = {0};
    CALL(RUN_SUM(session, x, value_of("f32[2,1] 10 20"), &sums[0]));
    CALL(RUN_SUM(session, x, value_of("f32[] 10"), &sums[1]));
    assert_value(keep_value(sums[0]), "f32[2,2] 11 12 21 22");
    assert_value(keep_value(sums[1]), "f32[1,2] 11 12");
}
END_TEST

START_TEST(a_scalars_rank_reaches_the_outputs) {
    OrtSession *session =
        kept_session(JOIN(input("x", "f32[]"), node("y = Neg x"), outputs("y")), NULL);
    const char *const shapes[] = {"f32[1]", "f32[]", "f32[1,1]", "f32[1]"};
    for (size_t i = 0; i < TN_LENGTH(shapes); i++)
        assert_value(run_one(session, "x", value_of(test_format("%s 2", shapes[i])), "y"),
                     test_format("%s -2", shapes[i]));
    const fields count =
        JOIN(input("n", "i64[]"), initializer("a", tensor_proto("i64[] 0")),
             initializer("b", tensor_proto("i64[] 1")), node("y = Range a n b"), outputs("y"));
    assert_value(run_one(kept_session(count, NULL), "n", value_of("i64[1] 2"), "y"), "i64[2] 0 1");
}
END_TEST

START_TEST(memory_may_be_unaligned_or_empty) {
    OrtSession *session = kept_session(sum_graph(), NULL);
    char *odd = (char *)data_of(value_of("f32[3] 0")) + 1;
    OrtValue *x, *sum = NULL;
    CALL(CreateTensorWithDataAsOrtValue(NULL, odd, 8, (int64_t[]){1, 2}, 2, ELEMENT_F32, &x));
    memcpy(odd, (float[]){1, 2}, 8);
    CALL(RUN_SUM(session, keep_value(x), value_of("f32[] 1"), &x));
    assert_value(x, "f32[1,2] 2 3");
    CALL(CreateTensorWithDataAsOrtValue(NULL, NULL, 0, (int64_t[]){0, 2}, 2, ELEMENT_F32, &x));
    CALL(RUN_SUM(session, keep_value(x), value_of("f32[] 1"), &sum));
    assert_value(keep_value(sum), "f32[0,2]");
}
END_TEST

START_TEST(wrong_values_are_named) {
    OrtSession *session = kept_session(sum_graph(), NULL);
    OrtValue *x = value_of("f32[1,2] 1"), *y = value_of("f32[] 1"), *sum = NULL;
    OrtValue *small = value_of("f32[1] 0");
    CALL(RUN_SUM(session, x, y, &sum));
    API->ReleaseValue(sum);
    sum = NULL;
    REFUSED(RUN_SUM(session, value_of("i64[1,2] 1"), y, &sum), ORT_INVALID_ARGUMENT,
            "input \"x\": expected a tensor of f32, and got i64");
    REFUSED(RUN_SUM(session, value_of("f32[1,3] 1"), y, &sum), ORT_INVALID_ARGUMENT, "\"x\"");
    REFUSED(Run(session, NULL, NAMES("x"), VALUES(x), 1, NAMES("sum"), 1, &sum),
            ORT_INVALID_ARGUMENT, "input \"y\": it is missing");
    REFUSED(Run(session, NULL, NAMES("z"), VALUES(x), 1, NAMES("sum"), 1, &sum),
            ORT_INVALID_ARGUMENT, "no input is called \"z\"");
    REFUSED(Run(session, NULL, NAMES("x", "y"), VALUES(x, y), 2, NAMES("z"), 1, &sum),
            ORT_INVALID_ARGUMENT, "no output is called \"z\"");
    REFUSED(RUN_SUM(session, x, y, &small), ORT_INVALID_ARGUMENT, "does not fit");
    ck_assert_ptr_null(sum);
    CALL(RUN_SUM(session, x, y, &sum));
    assert_value(keep_value(sum), "f32[1,2] 2");
}
END_TEST

START_TEST(a_binding_updates_state_in_place) {
    OrtSession *session = kept_session(sum_graph(), NULL);
    OrtAllocator *allocator = default_allocator();
    OrtValue *state = value_of("f32[1,2] 1 2"), **values;
    OrtIoBinding *binding;
    size_t *lengths, count;
    char *names;
    CALL(CreateIoBinding(session, &binding));
    CALL(BindInput(binding, "x", state));
    CALL(BindInput(binding, "y", value_of("f32[] 99")));
    CALL(BindInput(binding, "y", value_of("f32[] 10")));
    CALL(BindOutputToDevice(binding, "twice", allocator->Info(allocator)));
    CALL(BindOutput(binding, "sum", state));
    REFUSED(BindInput(binding, "z", state), ORT_INVALID_ARGUMENT, "\"z\"");
    CALL(RunWithBinding(session, NULL, binding));
    CALL(RunWithBinding(session, NULL, binding));
    CALL(GetBoundOutputNames(binding, allocator, &names, &lengths, &count));
    ck_assert(count == 2 && lengths[0] == 5 && lengths[1] == 3 && !memcmp(names, "twicesum", 8));
    CALL(GetBoundOutputValues(binding, allocator, &values, &count));
    API->ClearBoundInputs(binding);
    REFUSED(RunWithBinding(session, NULL, binding), ORT_INVALID_ARGUMENT, "missing");
    API->ReleaseIoBinding(binding);
    assert_value(keep_value(values[0]), "f32[1,2] 22 24");
    ck_assert_ptr_eq(data_of(keep_value(values[1])), data_of(state));
    assert_value(state, "f32[1,2] 21 22");
    CALL(AllocatorFree(allocator, names));
    CALL(AllocatorFree(allocator, lengths));
    CALL(AllocatorFree(allocator, values));
}
END_TEST

typedef struct worker {
    OrtSession *session;
    OrtValue *x, *y;
    float expected;
    int wrong;
} worker;

static void *add_often(void *argument) {
    worker *self = argument;
    for (int i = 0; i < 200; i++) {
        OrtValue *sum = NULL;
        void *data = NULL;
        self->wrong += API->RUN_SUM(self->session, self->x, self->y, &sum) ||
                       API->GetTensorMutableData(sum, &data) || *(float *)data != self->expected;
        API->ReleaseValue(sum);
    }
    return NULL;
}

START_TEST(eight_threads_share_a_session) {
    OrtSession *session = kept_session(sum_graph(), NULL);
    OrtValue *y = value_of("f32[] 0.5");
    pthread_t threads[8];
    worker workers[8];
    for (int i = 0; i < 8; i++)
        workers[i] = (worker){session, value_of(test_format("f32[%d,2] %d", 1 + 900 * i, i)), y,
                              (float)i + 0.5F};
    for (int i = 0; i < 8; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, add_often, &workers[i]), 0);
    for (int i = 0; i < 8; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(workers[i].wrong, 0);
    }
}
END_TEST

typedef struct outcome {
    sem_t is_ready;
    OrtStatus *status;
    size_t count;
} outcome;

static void note_outcome(void *context, OrtValue **outputs, size_t count, OrtStatus *status) {
    outcome *ended = context;
    (void)outputs;
    ended->status = status;
    ended->count = count;
    sem_post(&ended->is_ready);
}

START_TEST(terminating_ends_runs_until_it_is_unset) {
    const fields body = JOIN(input("i", "i64[]"), input("go", "bool[]"), input("a", "i64[]"),
                             node("on = Identity go"), node("b = Max a i"), outputs("on b"));
    OrtSession *session = kept_session(
        JOIN(input("trips", "i64[]"), initializer("zero", tensor_proto("i64[] 0")),
             node_with("last = Loop trips _ zero", graph_attribute("body", body)), outputs("last")),
        NULL);
    const OrtValue *endless = value_of("i64[] 1000000000000000"), *few = value_of("i64[] 4");
    const char *trips = "trips", *name = "last";
    OrtValue *last = NULL;
    OrtRunOptions *options;
    outcome ended;
    sem_init(&ended.is_ready, 0, 0);
    CALL(CreateRunOptions(&options));
    CALL(RunAsync(session, options, &trips, &endless, 1, &name, 1, &last, note_outcome, &ended));
    assert_value(run_one(session, trips, few, name), "i64[] 3");
    CALL(RunOptionsSetTerminate(options));
    sem_wait(&ended.is_ready);
    expect_status(ended.status, ORT_FAIL, "terminate flag", "RunAsync");
    REFUSED(Run(session, options, &trips, &few, 1, &name, 1, &last), ORT_FAIL, "terminate flag");
    CALL(RunOptionsUnsetTerminate(options));
    CALL(RunAsync(session, options, &trips, &few, 1, &name, 1, &last, note_outcome, &ended));
    sem_wait(&ended.is_ready);
    ck_assert(!ended.status && ended.count == 1);
    assert_value(keep_value(last), "i64[] 3");
    API->ReleaseRunOptions(options);
}
END_TEST

TEST_SUITE(runs) {
    tcase_add_test(tests, results_outlive_later_runs_and_the_session);
    tcase_add_test(tests, outputs_come_in_the_order_asked_for);
    tcase_add_test(tests, a_scalar_input_may_have_any_shape);
    tcase_add_test(tests, a_scalars_rank_reaches_the_outputs);
    tcase_add_test(tests, memory_may_be_unaligned_or_empty);
    tcase_add_test(tests, wrong_values_are_named);
    tcase_add_test(tests, a_binding_updates_state_in_place);
    tcase_add_test(tests, eight_threads_share_a_session);
    tcase_add_test(tests, terminating_ends_runs_until_it_is_unset);
}
