/* The targets for language models and their tokenizers. */
#include "fuzz/fuzz.h"

#include "base/platform/platform.h"
#include "tenon/text.h"

static const char sample[] =
    "<s>The cat's  12345 na\xc3\xafve\r\n\n \xe6\x97\xa5\xf0\x9f\x99\x82 <tool> word";

static void encode(const tn_tokenizer *tokenizer) {
    tn_tokens tokens;
    if (fuzz_succeeds(
            tn_tokenizer_encode(tokenizer, sample, sizeof sample, true, &tokens, &fuzz_error)))
        fuzz_touch(tokens.ids, tokens.count * sizeof *tokens.ids);
    tn_tokens_release(&tokens);
}

static void generate(const char *path) {
    static const int32_t prompt[] = {1, 3, 0};
    const tn_language_options language = {sizeof language, .quantize = fuzz_below(4) ? 0 : TN_Q4_0};
    const tn_compile_options compile = {sizeof compile, .threads = 1, .timeout = FUZZ_TIMEOUT};
    const tn_generate_options options = {sizeof options, 6, 1.1, 9, .seed = fuzz_below(100)};
    tn_generator *generator;
    const tn_tokenizer *tokenizer;
    const tn_piece *piece;
    if (!fuzz_succeeds(
            tn_generator_open(fuzz_runtime, path, &language, &compile, &generator, &fuzz_error)))
        return;
    if (fuzz_succeeds(tn_generator_tokenizer(generator, &tokenizer, &fuzz_error)))
        encode(tokenizer);
    if (fuzz_succeeds(
            tn_generator_start(generator, prompt, LENGTH(prompt), &options, NULL, &fuzz_error)))
        while (fuzz_succeeds(tn_generator_next(generator, &piece, &fuzz_error)))
            fuzz_touch(piece->text, piece->text_size + 1);
    tn_generator_release(generator);
}

void fuzz_gguf(tn_bytes input) {
    /* From memory first, since a mapping would hide a read past the end. */
    tn_model *model;
    fuzz_succeeds(
        tn_model_load_memory(fuzz_runtime, input.data, input.size, TN_BORROW, &model, &fuzz_error));
    tn_model_release(model);
    generate(fuzz_write("input.gguf", input));
}

void fuzz_config(tn_bytes input) {
    tn_mapping weights;
    FUZZ_REQUIRE(
        tn_map_file(SOURCE_DIR "/tests/text/data/folder/model.safetensors", &weights, &fuzz_error));
    fuzz_write("model.safetensors", (tn_bytes){weights.data, weights.size});
    tn_unmap_file(&weights);
    fuzz_write("config.json", input);
    generate(fuzz_path("."));
}

void fuzz_tokenizer(tn_bytes input) {
    tn_tokenizer *tokenizer;
    if (fuzz_succeeds(tn_tokenizer_load(fuzz_write("input.json", input), &tokenizer, &fuzz_error)))
        encode(tokenizer);
    tn_tokenizer_release(tokenizer);
}
