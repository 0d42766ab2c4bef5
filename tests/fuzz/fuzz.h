/* The fuzz targets, which are one libFuzzer program. docs/limits.md says how to run them. */
#ifndef TENON_TESTS_FUZZ_H
#define TENON_TESTS_FUZZ_H

#include "support.h"

enum {
    FUZZ_MOST_MEMORY = 8 << 20
};
#define FUZZ_TIMEOUT 0.05

/* Made afresh for each input, with the cap on memory. */
extern tn_runtime *fuzz_runtime;

/* Pass &fuzz_error to the calls within fuzz_succeeds and FUZZ_REQUIRE. */
extern tn_error fuzz_error;

_Noreturn void fuzz_report(const char *format, ...) TN_PRINTF(1);

/* A failure is fine, if it comes with one line of text. */
bool fuzz_succeeds(tn_status status);

#define FUZZ_REQUIRE(call)                                                                         \
    (fuzz_succeeds(call) ? (void)0 : fuzz_report("%s: %s", #call, fuzz_error.message))

/* From 0 to limit - 1. The sequence follows from the input, so a finding can be repeated. */
size_t fuzz_below(size_t limit);

/* An integer that is small, or near where some type overflows. */
int64_t fuzz_telling_integer(void);

/* A path in a private folder, and the same after writing a file there. It lasts until the next. */
const char *fuzz_path(const char *name);
const char *fuzz_write(const char *name, tn_bytes contents);

/* Compiles for this backend, and runs at two shapes on made-up inputs. */
void fuzz_run(const tn_model *model, const char *spec);

/* Takes steps on made-up examples. */
void fuzz_train(tn_trainer *trainer, const tn_model *model);

/* Reads every byte, for the sanitizer to check. */
void fuzz_touch(const void *data, size_t size);
void fuzz_touch_tensor(const tn_tensor *tensor);

/* `cpu`, with some instruction set and number of threads. */
const char *fuzz_cpu(void);

/* ---- The targets ---- */

void fuzz_tflite(tn_bytes input);
void fuzz_onnx(tn_bytes input);
void fuzz_json(tn_bytes input);
void fuzz_npy(tn_bytes input);
void fuzz_pb(tn_bytes input);
void fuzz_safetensors(tn_bytes input);
void fuzz_gguf(tn_bytes input);
void fuzz_config(tn_bytes input);
void fuzz_tokenizer(tn_bytes input);
void fuzz_graphs(tn_bytes input);

/* ---- Changes that keep a file well-formed, so that it gets past the first checks ----
 * Each returns the new size, or 0 if it could do nothing. */

size_t fuzz_mutate_words(uint8_t *data, size_t size, size_t capacity);
size_t fuzz_mutate_protobuf(uint8_t *data, size_t size, size_t capacity);
size_t fuzz_mutate_json(uint8_t *data, size_t size, size_t capacity);
size_t fuzz_mutate_safetensors(uint8_t *data, size_t size, size_t capacity);

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

#endif
