/* tenon generate: continues a prompt with a language model. */
#include "files.h"
#include "language.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

typedef struct generation {
    const cli_args *args;
    tn_runtime *runtime;
    tn_generator *generator;
    tn_tokens encoded;
    int32_t *listed;  /* by --tokens */
    tn_tokens prompt; /* one of those two */
    char *text;       /* of the prompt */
    size_t text_size;
    tn_tensor *logits;
    cJSON *report;
} generation;

static void parse_tokens(generation *g, const char *text) {
    g->prompt.ids = g->listed = cli_alloc(strlen(text), sizeof *g->listed);
    for (const char *at = text; *(at += strspn(at, ", \t\r\n"));) {
        char *end;
        const unsigned long long id = strtoull(at, &end, 10);
        if (!isdigit((unsigned char)*at) || id > INT32_MAX)
            cli_wrong_call("--tokens takes ids such as 1,2,3, not '%.40s'", at);
        g->listed[g->prompt.count++] = (int32_t)id;
        at = end;
    }
}

static tn_status read_prompt(generation *g, tn_error *err) {
    const cli_args *args = g->args;
    if (args->tokens) {
        parse_tokens(g, args->tokens);
    } else if (args->prompt) {
        g->text = cli_format("%s", args->prompt);
        g->text_size = strlen(g->text);
    } else {
        TRY(strcmp(args->prompt_file, "-") == 0
                ? cli_read_stream(stdin, &g->text, &g->text_size, err)
                : cli_read_file(args->prompt_file, &g->text, &g->text_size, err));
    }
    return TN_OK;
}

static tn_status encode_prompt(generation *g, tn_error *err) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const tn_tokenizer *tokenizer;
    if (tn_generator_tokenizer(g->generator, &tokenizer, err) != TN_OK)
        return cli_context(err, err->code, "give --tokens instead of text");
    const size_t mark = strlen(byte_order_mark);
    const size_t skip = g->args->prompt_file && !strncmp(g->text, byte_order_mark, mark) ? mark : 0;
    const tn_status status =
        tn_tokenizer_encode(tokenizer, g->text + skip, g->text_size - skip, true, &g->encoded, err);
    g->prompt = g->encoded;
    return cli_context(err, status, "%s", g->args->prompt_file ? g->args->prompt_file : "--prompt");
}

static tn_status run_prompt(generation *g, tn_error *err) {
    const cli_args *args = g->args;
    const tn_generator_info *info = tn_generator_describe(g->generator);
    const tn_generate_options options = {
        .size = sizeof options,
        .max_tokens = (size_t)args->max_tokens.value,
        .repetition_penalty = args->repetition_penalty,
        .temperature = args->temperature,
        .top_k = (size_t)args->top_k,
        .top_p = args->top_p,
        .min_p = args->min_p,
        .seed = args->sampling_seed.given ? args->sampling_seed.whole
                                          : (uint64_t)time(NULL) << 24 ^ os_process_id(),
        .stops = (const char *const *)args->stops.items,
        .stop_count = args->stops.count,
        .ignore_end = args->ignore_end,
    };
    const tn_type type = {TN_F32,
                          .shape = {2, {(int64_t)g->prompt.count, (int64_t)info->vocabulary}}};
    if (args->logits && g->prompt.count <= info->context)
        TRY(tn_tensor_create(g->runtime, &type, &g->logits, err));
    return tn_generator_start(g->generator, g->prompt.ids, g->prompt.count, &options,
                              g->logits ? tn_tensor_data(g->logits) : NULL, err);
}

/* A model may write anything, so a terminal gets none of the characters that would drive it. */
static void show(const tn_piece *piece, bool has_text, bool is_first) {
    const bool is_terminal = os_is_terminal(stdout);
    const unsigned char *text = (const unsigned char *)piece->text;
    if (!has_text && piece->token >= 0)
        printf("%s%d", is_first ? "" : ",", (int)piece->token);
    for (size_t i = 0; i < piece->text_size; i++) {
        const bool is_wide_control = text[i] == 0xc2 && text[i + 1] < 0xa0;
        const bool drives =
            is_terminal && (is_wide_control || (iscntrl(text[i]) && !isspace(text[i])));
        putchar(drives ? '?' : text[i]);
        i += drives && is_wide_control;
    }
    fflush(stdout);
}

/* cJSON's strings end at a zero byte, so the text is spelled here, piece by piece. */
static void add_to_json_text(FILE *json, const tn_piece *piece) {
    for (size_t i = 0; i < piece->text_size; i++) {
        const unsigned char c = (unsigned char)piece->text[i];
        if (c < ' ' || c == '"' || c == '\\' || c == 0x7f)
            fprintf(json, "\\u%04x", c);
        else
            fputc(c, json);
    }
}

static tn_status continue_prompt(generation *g, double *seconds, tn_finish *finish, tn_error *err) {
    const tn_tokenizer *tokenizer;
    tn_error reason;
    const bool has_text = tn_generator_tokenizer(g->generator, &tokenizer, &reason) == TN_OK;
    if (!has_text && reason.code == TN_ERROR_UNSUPPORTED)
        cli_complain("warning: there will be ids but no text: %s", reason.message);
    const bool wants_none = g->args->max_tokens.given && g->args->max_tokens.value == 0;
    cJSON *tokens = cJSON_AddArrayToObject(g->report, "tokens");
    cli_draft json;
    cli_draft_open(&json);
    fputc('"', json.stream);
    tn_status status = TN_OK;
    size_t steps = 0;
    const double start = cli_clock();
    for (*finish = wants_none ? TN_FINISH_MAX_TOKENS : TN_FINISH_NONE;
         !*finish && !ferror(stdout);) {
        const tn_piece *piece;
        if ((status = tn_generator_next(g->generator, &piece, err)) != TN_OK)
            break;
        if (piece->token >= 0)
            cJSON_AddItemToArray(tokens, cJSON_CreateNumber(piece->token));
        if (g->args->json)
            add_to_json_text(json.stream, piece);
        else
            show(piece, has_text, steps == 0);
        *finish = piece->finish;
        steps++;
    }
    /* The first token came with the prompt. */
    *seconds = steps > 1 ? (cli_clock() - start) / (double)(steps - 1) : 0;
    fputc('"', json.stream);
    os_memory_stream_flush(&json);
    cJSON_AddRawToObject(g->report, "text", json.text);
    cli_draft_discard(&json);
    if (!g->args->json)
        putchar('\n');
    return status;
}

static tn_status generate(generation *g, const cli_session *session, tn_error *err) {
    static const char *const finishes[] = {"", "end_token", "stop_text", "max_tokens", "context"};
    const cli_args *args = g->args;
    TRY(read_prompt(g, err));
    if (args->logits)
        TRY(cli_make_parent_folder(args->logits, err));
    TRY(cli_generator_open(session, args->operands.items[0], &g->generator, err));
    if (g->text)
        TRY(encode_prompt(g, err));
    const double start = cli_clock();
    TRY(run_prompt(g, err));
    const double prompt_speed = (double)g->prompt.count / (cli_clock() - start);
    if (g->logits)
        TRY(tn_tensor_save(g->logits, args->logits, err));
    cJSON_AddItemToObject(g->report, "prompt_tokens",
                          cJSON_CreateIntArray(g->prompt.ids, (int)g->prompt.count));

    double seconds;
    tn_finish finish;
    TRY(continue_prompt(g, &seconds, &finish, err));
    const double speed = seconds > 0 ? 1 / seconds : 0;
    cli_add_text(g->report, "finish", finishes[finish]);
    cli_add_number(g->report, "prompt_tokens_per_s", prompt_speed);
    cli_add_number(g->report, "new_tokens_per_s", speed);
    if (args->json)
        cli_print_json(g->report);
    fflush(stdout);
    if (finish == TN_FINISH_CONTEXT)
        cli_complain("warning: the context of %zu tokens is full",
                     tn_generator_describe(g->generator)->context);
    fprintf(stderr, "prompt: %zu tokens, %.1f tokens/s; new: %d tokens, %.1f tokens/s\n",
            g->prompt.count, prompt_speed,
            cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(g->report, "tokens")), speed);
    return TN_OK;
}

tn_status cli_generate(const cli_args *args, tn_error *err) {
    if (!!args->prompt + !!args->prompt_file + !!args->tokens != 1)
        cli_wrong_call("generate needs one of --prompt, --prompt-file and --tokens");
    cli_session session;
    tn_status status = cli_session_open(&session, args, err);
    generation g = {args, session.runtime, .report = cJSON_CreateObject()};
    if (status == TN_OK)
        status = generate(&g, &session, err);
    cJSON_Delete(g.report);
    tn_tensor_release(g.logits);
    tn_tokens_release(&g.encoded);
    free(g.listed);
    free(g.text);
    tn_generator_release(g.generator);
    cli_session_close(&session);
    return status;
}
