/* Threads that load, compile, clone, run and cancel at once. `tools/dev threads` runs this under
 * ThreadSanitizer. */
#include "base/error.h"
#include "stress/subjects.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 8,
    ROUNDS = 12,
    LENGTH = 20
};

#define BACKEND "cpu:threads=3"

typedef struct common {
    tn_runtime *runtime;
    const char *path;
    tn_model *model;
    tn_backend *backend;
    tn_executable
        *running[THREADS]; /* each run by one thread, and cloned and cancelled by others */
    uint64_t expected;
    atomic_size_t next_thread, cancellations;
} common;

/* A cancelled run leaves the executable as good as it was. */
static tn_status run_and_check(common *c, tn_executable *exe) {
    uint64_t hash = 0;
    tn_status status;
    while ((status = subject_run(exe, tn_model_graph(c->model), LENGTH, &hash)) ==
           TN_ERROR_CANCELLED)
        c->cancellations++;
    return status == TN_OK && hash != c->expected ? TN_ERROR_ARGUMENT : status;
}

/* Even rounds share the model and the backend, and odd ones make their own. */
static tn_status compile_and_run(common *c, size_t round) {
    tn_model *model = NULL;
    tn_backend *backend = NULL;
    tn_executable *exe = NULL;
    tn_status status = TN_OK;
    if (round % 2 && (status = tn_model_load(c->runtime, c->path, &model, NULL)) == TN_OK)
        status = tn_backend_create(c->runtime, BACKEND, &backend, NULL);
    const tn_compile_options options = {sizeof options, backend ? &backend : &c->backend, 1};
    if (status == TN_OK)
        status = tn_compile(model ? model : c->model, &options, &exe, NULL);
    tn_model_release(model);
    tn_backend_release(backend);
    if (status == TN_OK)
        status = run_and_check(c, exe);
    tn_executable_release(exe);
    return status;
}

static tn_status clone_and_run(common *c, const tn_executable *original) {
    tn_executable *clone;
    TN_TRY(tn_executable_clone(original, &clone, NULL));
    const tn_status status = run_and_check(c, clone);
    tn_executable_release(clone);
    return status;
}

static tn_status do_rounds(common *c, size_t self) {
    for (size_t round = 0; round < ROUNDS; round++) {
        tn_executable *other = c->running[(self + round) % THREADS];
        TN_TRY(compile_and_run(c, self + round));
        tn_executable_cancel(other);
        TN_TRY(run_and_check(c, c->running[self]));
        TN_TRY(clone_and_run(c, other));
    }
    return TN_OK;
}

static void *work(void *context) {
    common *c = context;
    return do_rounds(c, c->next_thread++) == TN_OK ? c : NULL;
}

static void on_every_thread(void *(*task)(void *), void *context) {
    pthread_t threads[THREADS];
    size_t succeeded = 0;
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, task, context), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        succeeded += result != NULL;
    }
    ck_assert_uint_eq(succeeded, THREADS);
}

START_TEST(everything_may_happen_at_once) {
    common c = {.path = subject_path((size_t)_i)};
    if (!c.path)
        return;
    /* The tests' counting allocator would order the threads, and hide their races. */
    ASSERT_OK(tn_runtime_create(NULL, &c.runtime, &test_error));
    ASSERT_OK(tn_model_load(c.runtime, c.path, &c.model, &test_error));
    ASSERT_OK(tn_backend_create(c.runtime, BACKEND, &c.backend, &test_error));
    const tn_compile_options options = {sizeof options, &c.backend, 1};
    for (size_t i = 0; i < THREADS; i++) {
        ASSERT_OK(tn_compile(c.model, &options, &c.running[i], &test_error));
        TEST_KEEP(executable, c.running[i]);
    }
    ASSERT_OK(subject_run(c.running[0], tn_model_graph(c.model), LENGTH, &c.expected));
    on_every_thread(work, &c);
    ck_assert_uint_ge(c.cancellations, THREADS);
    tn_backend_release(c.backend);
    tn_model_release(c.model);
    tn_runtime_release(c.runtime);
}
END_TEST

static void *compile_by_default(void *model) {
    tn_executable *exe;
    uint64_t hash;
    const bool ran = tn_compile(model, NULL, &exe, NULL) == TN_OK &&
                     subject_run(exe, tn_model_graph(model), LENGTH, &hash) == TN_OK;
    tn_executable_release(exe);
    return ran ? model : NULL;
}

START_TEST(threads_may_race_to_load_the_plugins) {
    tn_model *model;
    ASSERT_OK(tn_model_load(test_runtime, subject_path(1), &model, &test_error));
    on_every_thread(compile_by_default, TEST_KEEP(model, model));
}
END_TEST

TEST_SUITE(threads) {
    tcase_add_loop_test(tests, everything_may_happen_at_once, 0, SUBJECT_COUNT);
    tcase_add_test(tests, threads_may_race_to_load_the_plugins);
}
