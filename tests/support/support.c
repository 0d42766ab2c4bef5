#define _GNU_SOURCE

#include "support/support.h"

#include "base/hash.h"
#include "base/platform/platform.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LARGEST_SEED = 16384
};

tn_runtime *test_runtime;
tn_error test_error;

static atomic_size_t allocations, outstanding, failing_allocation;
static uint64_t random_state;
static char temporary_folder[TN_PATH_ROOM];

static struct kept {
    void *object;
    void (*release)(void *);
    struct kept *next;
} * kept;

static void *counting_allocate(void *context, size_t size) {
    (void)context;
    const size_t more_than_any_machine = SIZE_MAX > UINT32_MAX ? SIZE_MAX >> 27 : SIZE_MAX;
    if (allocations++ == failing_allocation || size > more_than_any_machine)
        return NULL;
    void *memory = malloc(size);
    outstanding += memory != NULL;
    return memory;
}

static void counting_release(void *context, void *memory) {
    (void)context;
    outstanding--;
    free(memory);
}

size_t test_allocations(void) {
    return allocations;
}

void test_fail_allocation(size_t index) {
    failing_allocation = index == SIZE_MAX ? SIZE_MAX : allocations + index;
}

/* Without fork, a test that failed has left its things behind. */
void test_begin(void) {
    kept = NULL;
    outstanding = 0;
    *temporary_folder = '\0';
    test_restore_process();
    test_set_up();
}

void test_set_up(void) {
    const tn_runtime_options options = {sizeof options, {counting_allocate, counting_release}};
    test_fail_allocation(SIZE_MAX);
    test_seed(1);
    ASSERT_OK(tn_runtime_create(&options, &test_runtime, &test_error));
}

void test_leave_seed(const char *extension, tn_bytes contents) {
    const char *folder = getenv("TENON_TEST_SEEDS");
    if (!folder || contents.size > LARGEST_SEED)
        return;
    const unsigned long long name = tn_hash(TN_HASH_START, contents.data, contents.size);
    FILE *file = fopen(test_format("%s/%llx%s", folder, name, extension), "wb");
    ck_assert(file && fwrite(contents.data, 1, contents.size, file) == contents.size);
    fclose(file);
}

static void leave_as_seed(const char *path) {
    const char *extension = strrchr(path + tn_folder_length(path), '.');
    tn_mapping bytes;
    if (getenv("TENON_TEST_SEEDS") && extension && tn_map_file(path, &bytes, NULL) == TN_OK) {
        test_leave_seed(extension, (tn_bytes){bytes.data, bytes.size});
        tn_unmap_file(&bytes);
    }
}

static void release_kept(void) {
    while (kept) {
        struct kept *next = kept->next;
        kept->release(kept->object);
        free(kept);
        kept = next;
    }
}

void test_tear_down(void) {
    tn_runtime_release(test_runtime); /* first, since objects must outlive their runtime's handle */
    release_kept();                   /* Windows removes no file that is mapped */
    test_restore_process();
    if (*temporary_folder)
        test_remove_folder(temporary_folder, leave_as_seed);
    *temporary_folder = '\0';
    release_kept();
    ck_assert_msg(outstanding == 0, "%zu allocations leaked", (size_t)outstanding);
}

void test_assert_fails(tn_status got, tn_status code, const char *text, const char *file,
                       int line) {
    ck_assert_msg(got != TN_OK, "%s:%d: succeeded, and should fail with \"%s\"", file, line, text);
    ck_assert_msg(got == code && test_error.code == code && strstr(test_error.message, text),
                  "%s:%d: failed with %d \"%s\", and should fail with %d \"%s\"", file, line, got,
                  test_error.message, code, text);
}

void *test_keep(void *object, void (*release)(void *)) {
    struct kept *entry = malloc(sizeof *entry);
    if (!entry)
        abort();
    *entry = (struct kept){object, release, kept};
    kept = entry;
    return object;
}

void test_release_model(void *model) {
    tn_model_release(model);
}

void test_release_executable(void *executable) {
    tn_executable_release(executable);
}

void test_release_tensor(void *tensor) {
    tn_tensor_release(tensor);
}

void test_release_backend(void *backend) {
    tn_backend_release(backend);
}

void test_release_builder(void *builder) {
    tn_builder_release(builder);
}

const char *test_format(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        abort();
    va_end(args);
    return test_keep(text, free);
}

const char *test_data_path(const char *relative) {
    const char *root = getenv("TENON_TEST_DATA");
    const char *path = root ? test_format("%s/%s", root, relative)
                            : test_format("%s/../shared/%s", getenv("TENON_SOURCE_DIR"), relative);
    if (access(path, R_OK) == 0)
        return path;
    printf("skipped %s: there is no %s\n", tcase_name(), path);
    fflush(stdout);
    return NULL;
}

const char *test_temporary_path(const char *name) {
    if (!*temporary_folder) {
        const char *made = test_make_temporary_folder();
        ck_assert_ptr_nonnull(made);
        snprintf(temporary_folder, sizeof temporary_folder, "%s", made);
    }
    return test_format("%s/%s", temporary_folder, name);
}

tn_model *test_load_sparse(const char *path) {
    tn_model *model;
    ASSERT_OK((TEST_IS_WINDOWS ? tn_model_load_mapped : tn_model_load)(test_runtime, path, &model,
                                                                       &test_error));
    return TEST_KEEP(model, model);
}

void test_seed(uint64_t seed) {
    random_state = seed;
}

/* SplitMix64. */
uint32_t test_random(void) {
    uint64_t mixed = random_state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return (uint32_t)((mixed ^ (mixed >> 31)) >> 32);
}

int64_t test_random_in(int64_t low, int64_t high) {
    const uint64_t span = (uint64_t)high - (uint64_t)low + 1, upper = test_random();
    const uint64_t bits = upper << 32 | test_random();
    return (int64_t)((uint64_t)low + (span ? bits % span : bits));
}
