/* libFuzzer's entry points, and what all the targets share. Choose one with --target=NAME. */
#include "fuzz/fuzz.h"

#include "base/hash.h"
#include "base/platform/platform.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

typedef struct target {
    const char *name;
    void (*run)(tn_bytes input);
    size_t (*mutate)(uint8_t *data, size_t size, size_t capacity);
} target;

static const target targets[] = {
    {"tflite", fuzz_tflite, fuzz_mutate_words},
    {"onnx", fuzz_onnx, fuzz_mutate_protobuf},
    {"json", fuzz_json, fuzz_mutate_json},
    {"npy", fuzz_npy, LLVMFuzzerMutate},
    {"pb", fuzz_pb, fuzz_mutate_protobuf},
    {"safetensors", fuzz_safetensors, fuzz_mutate_safetensors},
    {"gguf", fuzz_gguf, fuzz_mutate_words},
    {"config", fuzz_config, fuzz_mutate_json},
    {"tokenizer", fuzz_tokenizer, fuzz_mutate_json},
    {"graphs", fuzz_graphs, LLVMFuzzerMutate},
};

tn_runtime *fuzz_runtime;
tn_error fuzz_error;

static const target *chosen;
static uint64_t random_state;
static char folder[256];

void fuzz_report(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("FINDING: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}

bool fuzz_succeeds(tn_status status) {
    if (status == TN_OK)
        return true;
    if (fuzz_error.code != status || !fuzz_error.message[0])
        fuzz_report("status %d came with the error %d \"%s\"", status, fuzz_error.code,
                    fuzz_error.message);
    for (const char *c = fuzz_error.message; *c; c++)
        if ((unsigned char)*c < ' ')
            fuzz_report("a message has a control character: %s", fuzz_error.message);
    fuzz_error.code = TN_OK;
    return false;
}

size_t fuzz_below(size_t limit) {
    return (size_t)(cli_random(&random_state) % limit);
}

int64_t fuzz_telling_integer(void) {
    static const unsigned powers[] = {4,  5,  6,  7,  8,  10, 15, 16, 20,
                                      30, 31, 31, 32, 40, 55, 62, 63, 63};
    if (fuzz_below(3))
        return fuzz_below(4) ? (int64_t)fuzz_below(10) : -1 - (int64_t)fuzz_below(5);
    const uint64_t near = ((uint64_t)1 << powers[fuzz_below(LENGTH(powers))]) + fuzz_below(3) - 1;
    return (int64_t)(fuzz_below(4) ? near : 0 - near);
}

const char *fuzz_path(const char *name) {
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

const char *fuzz_write(const char *name, tn_bytes contents) {
    const char *path = fuzz_path(name);
    unlink(path); /* rather than change a file that may be mapped */
    const int file = open(path, O_WRONLY | O_CREAT, 0600);
    if (file < 0 || write(file, contents.data, contents.size) != (ssize_t)contents.size)
        fuzz_report("cannot write %s", path);
    close(file);
    return path;
}

static void remove_file(void *context, const char *name) {
    (void)context;
    unlink(fuzz_path(name));
}

static void remove_folder(void) {
    tn_list_folder(folder, remove_file, NULL);
    rmdir(folder);
}

/* Files for a model to refer to. */
static void make_folder(void) {
    static const uint8_t zeros[256];
    const char *root = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/tenon-fuzz-XXXXXX", root ? root : "/tmp");
    tn_mapping weights;
    if (!mkdtemp(folder))
        fuzz_report("cannot make %s", folder);
    atexit(remove_folder);
    FUZZ_REQUIRE(
        tn_map_file(SOURCE_DIR "/tests/json/data/version_1.safetensors", &weights, &fuzz_error));
    fuzz_write("version_1.safetensors", (tn_bytes){weights.data, weights.size});
    fuzz_write("w.bin", (tn_bytes){zeros, sizeof zeros});
    tn_unmap_file(&weights);
}

/* Slow inputs would soon take all the time, so libFuzzer is told that they reached nothing new. */
static void forget_coverage_if_slow(clock_t start) {
    extern uint8_t counters[] __asm__("__start___sancov_cntrs");
    extern uint8_t counters_end[] __asm__("__stop___sancov_cntrs");
    if (clock() - start > CLOCKS_PER_SEC / 60)
        explicit_bzero(counters, (size_t)(counters_end - counters));
}

int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

int LLVMFuzzerInitialize(const int *count, char ***words) {
    static const char option[] = "--target=";
    for (int i = 1; i < *count; i++)
        for (size_t t = 0; t < LENGTH(targets); t++)
            if (strncmp((*words)[i], option, strlen(option)) == 0 &&
                strcmp((*words)[i] + strlen(option), targets[t].name) == 0)
                chosen = &targets[t];
    if (!chosen) {
        for (size_t t = 0; t < LENGTH(targets); t++)
            fprintf(stderr, "%s %s%s\n", t ? "       or" : "Give one:", option, targets[t].name);
        exit(2);
    }
    make_folder();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const tn_runtime_options options = {sizeof options, .max_memory = FUZZ_MOST_MEMORY};
    const clock_t start = clock();
    random_state = tn_hash(TN_HASH_START, data, size);
    FUZZ_REQUIRE(tn_runtime_create(&options, &fuzz_runtime, &fuzz_error));
    chosen->run((tn_bytes){data, size});
    tn_runtime_release(fuzz_runtime);
    fuzz_runtime = NULL;
    forget_coverage_if_slow(start);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    random_state = seed;
    const size_t changed = fuzz_below(8) ? chosen->mutate(data, size, capacity) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, capacity);
}
