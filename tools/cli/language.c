#include "language.h"

#include "files.h"
#include "profile.h"

#include <stdlib.h>

static bool has_file(const char *folder, const char *name) {
    char *path = cli_path(folder, name);
    const bool found = cli_exists(path);
    free(path);
    return found;
}

bool cli_is_language_model(const char *path) {
    if (!cli_is_folder(path))
        return cli_has_extension(path, ".gguf");
    return has_file(path, "model.gguf") || has_file(path, "genai_config.json") ||
           (has_file(path, "config.json") && (has_file(path, "model.safetensors") ||
                                              has_file(path, "model.safetensors.index.json")));
}

tn_language_options cli_language_options(const cli_args *args) {
    return (tn_language_options){sizeof(tn_language_options), args->context, args->cache,
                                 args->quantize, args->mmap};
}

tn_status cli_generator_open(const cli_session *session, const char *path, tn_generator **generator,
                             tn_error *err) {
    const tn_language_options language = cli_language_options(session->args);
    tn_compile_options compile = cli_compile_options(session);
    compile.profile = session->args->profile || session->args->trace;
    return tn_generator_open(session->runtime, path, &language, &compile, generator, err);
}

/* ---- Timing ---- */

enum {
    DEFAULT_PROMPT = 512,
    DEFAULT_NEW = 64,
    MOST_ROUNDS = 64,
};

typedef struct timing {
    tn_generator *generator;
    const cli_args *args;
    int32_t *tokens; /* made up */
    size_t prompt, depth, fresh;
    cli_profile profile;
} timing;

static tn_status time_prompt(timing *t, double *seconds, tn_error *err) {
    tn_generator_forget(t->generator);
    const double start = cli_clock();
    TRY(tn_generator_start(t->generator, t->tokens, t->prompt, NULL, NULL, err));
    *seconds = cli_clock() - start;
    return TN_OK;
}

/* Each step runs one token and chooses the next. The first has `depth` others before it. */
static tn_status time_steps(timing *t, double *seconds, tn_error *err) {
    const tn_generate_options options = {sizeof options, .ignore_end = true};
    tn_executable *executable = tn_generator_describe(t->generator)->executable;
    const tn_piece *piece;
    if (t->depth) {
        TRY(tn_generator_start(t->generator, t->tokens, t->depth, &options, NULL, err));
        TRY(tn_generator_next(t->generator, &piece, err));
    }
    tn_executable_reset_counters(executable);
    const double start = cli_clock();
    if (!t->depth)
        TRY(tn_generator_start(t->generator, t->tokens, 1, &options, NULL, err));
    for (size_t i = 0; i < t->fresh; i++) {
        TRY(tn_generator_next(t->generator, &piece, err));
        if (t->args->profile)
            cli_profile_record(&t->profile, executable);
    }
    *seconds = cli_clock() - start;
    return TN_OK;
}

/* Adds the median speed of the rounds that fit in half the time; of just one for a profile. */
static tn_status add_speed(timing *t, tn_status (*round)(timing *, double *, tn_error *),
                           size_t tokens, const char *key, cJSON *result, tn_error *err) {
    double seconds[MOST_ROUNDS];
    size_t rounds = 0;
    const double end = cli_clock() + (t->args->profile ? 0 : t->args->seconds / 2);
    while (tokens && (rounds == 0 || (rounds < MOST_ROUNDS && cli_clock() < end)))
        TRY(round(t, &seconds[rounds++], err));
    cli_add_number(result, key, tokens ? (double)tokens / cli_median(seconds, rounds) : 0);
    return TN_OK;
}

static size_t chosen_or(cli_setting setting, size_t usual, size_t most) {
    return setting.given ? (size_t)setting.value : usual < most ? usual : most;
}

static tn_status measure(timing *t, double opened, cJSON *result, tn_error *err) {
    const tn_generator_info *info = tn_generator_describe(t->generator);
    t->depth = (size_t)t->args->depth.value;
    t->prompt = chosen_or(t->args->prompt_tokens, DEFAULT_PROMPT, info->context);
    t->fresh = chosen_or(t->args->new_tokens, DEFAULT_NEW, info->context);
    const size_t longest = t->prompt > t->depth + t->fresh ? t->prompt : t->depth + t->fresh;
    if (longest > info->context)
        return cli_fail(err, "this needs a context of %zu tokens, and the model's holds only %zu",
                        longest, info->context);
    t->tokens = cli_alloc(longest + 1, sizeof *t->tokens);
    uint64_t seed = 1;
    for (size_t i = 0; i <= longest; i++)
        t->tokens[i] = (int32_t)(cli_random(&seed) % info->vocabulary);

    TRY(tn_generator_start(t->generator, t->tokens, 1, NULL, NULL, err));
    cli_add_number(result, "first_token_ms", (cli_clock() - opened) * 1e3);
    cli_add_number(result, "prompt_tokens", (double)t->prompt);
    cli_add_number(result, "new_tokens", (double)t->fresh);
    cli_add_number(result, "depth", (double)t->depth);
    tn_executable_reset_counters(info->executable);
    TRY(add_speed(t, time_prompt, t->prompt, "prompt_tokens_per_s", result, err));
    if (t->args->profile && !t->fresh)
        cli_profile_record(&t->profile, info->executable);
    TRY(add_speed(t, time_steps, t->fresh, "new_tokens_per_s", result, err));
    cli_add_number(result, "peak_rss_bytes", (double)os_peak_resident_bytes());
    return TN_OK;
}

tn_status cli_bench_language(const cli_session *session, const char *path, cJSON *result,
                             cJSON *events, tn_error *err) {
    timing t = {.args = session->args};
    const double opened = cli_clock();
    TRY(cli_generator_open(session, path, &t.generator, err));
    const tn_executable *executable = tn_generator_describe(t.generator)->executable;
    const tn_status status = cli_context(err, measure(&t, opened, result, err), "%s", path);
    if (t.args->profile)
        cli_profile_finish(&t.profile, executable, result);
    if (status == TN_OK && t.args->trace)
        cli_add_trace(events, executable, path, (size_t)cJSON_GetArraySize(events) + 1);
    free(t.tokens);
    tn_generator_release(t.generator);
    return status;
}
