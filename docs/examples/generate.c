/* Continues a prompt with a language model, and prints the text as it comes. */
#include <stdio.h>
#include <tenon/text.h>

static tn_status continue_text(tn_generator *generator, const char *text, tn_error *err) {
    const tn_generate_options options = {.size = sizeof options, .max_tokens = 64};
    const tn_tokenizer *tokenizer;
    tn_tokens prompt = {0};
    tn_status status = tn_generator_tokenizer(generator, &tokenizer, err);
    if (status == TN_OK)
        status = tn_tokenizer_encode(tokenizer, text, strlen(text), true, &prompt, err);
    if (status == TN_OK)
        status = tn_generator_start(generator, prompt.ids, prompt.count, &options, NULL, err);
    tn_tokens_release(&prompt);

    const tn_piece *piece;
    while (status == TN_OK && (status = tn_generator_next(generator, &piece, err)) == TN_OK) {
        fwrite(piece->text, 1, piece->text_size, stdout);
        fflush(stdout);
        if (piece->finish)
            break;
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "Usage: %s MODEL PROMPT\n", argv[0]);
        return 2;
    }
    tn_runtime *runtime = NULL;
    tn_generator *generator = NULL;
    tn_error err;
    const bool failed = tn_runtime_create(NULL, &runtime, &err) ||
                        tn_generator_open(runtime, argv[1], NULL, NULL, &generator, &err) ||
                        continue_text(generator, argv[2], &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        putchar('\n');
    tn_generator_release(generator);
    tn_runtime_release(runtime);
    return failed;
}
