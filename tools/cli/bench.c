/* tenon bench: times models. */
#include "cases.h"
#include "files.h"
#include "inputs.h"
#include "language.h"
#include "profile.h"

#include <stdlib.h>

enum {
    FEWEST_RUNS = 3,
    MOST_RUNS = 1 << 22,
};

static void add_statistics(cJSON *result, double *milliseconds, size_t runs) {
    double total = 0;
    for (size_t i = 0; i < runs; i++)
        total += milliseconds[i];
    cli_add_number(result, "runs", (double)runs);
    cli_add_number(result, "median_ms", cli_median(milliseconds, runs));
    cli_add_number(result, "mean_ms", total / (double)runs);
    cli_add_number(result, "min_ms", milliseconds[0]);
    cli_add_number(result, "p99_ms", milliseconds[(runs * 99 + 99) / 100 - 1]);
}

static tn_status time_runs(const cli_args *args, tn_executable *executable, cJSON *result,
                           tn_error *err) {
    for (const double end = cli_clock() + args->seconds / 10; cli_clock() < end;)
        TRY(tn_executable_run(executable, err));
    tn_executable_reset_counters(executable);

    cli_profile profile = {0};
    double *milliseconds = cli_alloc(MOST_RUNS, sizeof *milliseconds);
    size_t runs = 0;
    tn_status status = TN_OK;
    double now = cli_clock();
    for (const double end = now + args->seconds;
         status == TN_OK && runs < MOST_RUNS && (runs < FEWEST_RUNS || now < end);) {
        const double start = cli_clock();
        status = tn_executable_run(executable, err);
        now = cli_clock();
        milliseconds[runs++] = (now - start) * 1e3;
        if (args->profile)
            cli_profile_record(&profile, executable);
    }
    add_statistics(result, milliseconds, runs);
    free(milliseconds);
    if (args->profile)
        cli_profile_finish(&profile, executable, result);
    return status;
}

/* Adds the time since `start`. */
static void add_time(cJSON *result, const char *key, double start) {
    cli_add_number(result, key, (cli_clock() - start) * 1e3);
}

static tn_status measure(cli_model *model, cJSON *result, tn_error *err) {
    const cli_args *args = model->session->args;
    TRY(cli_load_inputs(model, err));
    TRY(cli_generate_inputs(model, err));

    tn_compile_options options = cli_compile_options(model->session);
    options.profile = args->profile || args->trace;
    double start = cli_clock();
    TRY(cli_model_compile(model, &options, err));
    add_time(result, "compile_ms", start);
    start = cli_clock();
    TRY(tn_executable_run(model->executable, err));
    add_time(result, "first_run_ms", start);
    TRY(time_runs(args, model->executable, result, err));

    uint64_t allocated;
    tn_runtime_memory(model->session->runtime, &allocated, NULL);
    cli_add_number(result, "arena_bytes",
                   (double)tn_executable_memory(model->executable, TN_MEMORY_ARENA));
    cli_add_number(result, "allocated_bytes", (double)allocated);
    return TN_OK;
}

static tn_status bench_model(const cli_session *session, const char *path, cJSON *result,
                             cJSON *events, tn_error *err) {
    const cli_args *args = session->args;
    if (cli_is_language_model(path) || args->prompt_tokens.given || args->new_tokens.given ||
        args->depth.given)
        return cli_bench_language(session, path, result, events, err);
    cli_model model;
    const double start = cli_clock();
    tn_status status = cli_model_open(&model, session, path, err);
    if (status == TN_OK) {
        add_time(result, "load_ms", start);
        status = cli_context(err, measure(&model, result, err), "%s", path);
    }
    if (status == TN_OK && session->args->trace)
        cli_add_trace(events, model.executable, path, (size_t)cJSON_GetArraySize(events) + 1);
    cli_model_close(&model);
    return status;
}

/* A case stands for its model, so that the model is timed on the case's inputs. */
static bool is_model_or_case(const char *path) {
    if (cli_is_folder(path))
        return cli_is_case(path) || cli_is_language_model(path);
    const size_t folder = os_folder_length(path);
    if (folder && strncmp(path + folder, "model.", strlen("model.")) == 0)
        return false;
    return cli_has_extension(path, ".tflite") || cli_has_extension(path, ".circle") ||
           cli_has_extension(path, ".onnx") || cli_has_extension(path, ".ort") ||
           cli_has_extension(path, ".gguf");
}

static tn_status find_models(const cli_strings *operands, cli_strings *paths, tn_error *err) {
    for (size_t i = 0; i < operands->count; i++) {
        const char *operand = operands->items[i];
        const size_t before = paths->count;
        if (cli_is_folder(operand) && !cli_is_language_model(operand))
            TRY(cli_find(operand, is_model_or_case, paths, err));
        else
            cli_strings_take(paths, cli_format("%s", operand));
        if (paths->count == before)
            return cli_fail(err, "%s: there is no model in this folder", operand);
    }
    return TN_OK;
}

/* Language models have figures of their own, and so a table of their own. */
static void print_table_of(const cli_args *args, const cJSON *results, const cli_column *columns) {
    cJSON *rows = cJSON_CreateArray();
    for (cJSON *result = results->child; result; result = result->next)
        if (cJSON_HasObjectItem(result, columns[1].key))
            cJSON_AddItemReferenceToArray(rows, result);
    if (rows->child && args->csv) {
        cli_print_csv_heading(columns);
        for (const cJSON *row = rows->child; row; row = row->next)
            cli_print_csv_row(row, columns);
    } else if (rows->child) {
        cli_print_table(rows, columns);
    }
    cJSON_Delete(rows);
}

static void print_results(const cli_args *args, cJSON *results, bool single) {
    static const cli_column language_columns[] = {
        {"model", "model"},
        {"prompt_tokens", "prompt"},
        {"prompt_tokens_per_s", "tokens/s", 1},
        {"depth", "depth"},
        {"new_tokens", "new"},
        {"new_tokens_per_s", "tokens/s", 1},
        {"first_token_ms", "first token ms", 1},
        {"peak_rss_bytes", "peak memory", CLI_BYTES},
        {NULL},
    };
    static const cli_column columns[] = {
        {"model", "model"},
        {"median_ms", "median ms", 4},
        {"min_ms", "min", 4},
        {"p99_ms", "p99", 4},
        {"runs", "runs"},
        {"load_ms", "load", 2},
        {"compile_ms", "compile", 2},
        {"first_run_ms", "first run", 2},
        {"arena_bytes", "arena", CLI_BYTES},
        {"allocated_bytes", "allocated", CLI_BYTES},
        {NULL},
    };
    const cJSON *result;
    if (args->json) {
        cli_print_json(single ? results->child : results);
    } else if (args->csv && args->profile) {
        cli_print_profile_csv(results);
    } else {
        for (result = results->child; args->profile && result; result = result->next)
            cli_print_profile(result);
        print_table_of(args, results, columns);
        print_table_of(args, results, language_columns);
    }
}

/* A model that fails is reported, and the others are still timed. */
static tn_status bench_all(const cli_session *session, const cli_strings *paths, tn_error *err) {
    const cli_args *args = session->args;
    cJSON *results = cJSON_CreateArray(), *trace = cJSON_CreateObject();
    cJSON *events = cJSON_AddArrayToObject(trace, "traceEvents");
    tn_status status = TN_OK;
    for (size_t i = 0; i < paths->count; i++) {
        cJSON *result = cli_add_row(results);
        cli_add_text(result, "model", paths->items[i]);
        if (args->verbose)
            cli_complain("timing %s", paths->items[i]);
        if (bench_model(session, paths->items[i], result, events, err) != TN_OK) {
            cli_complain("%s", err->message);
            status = cli_fail_quietly(err);
            cJSON_Delete(cJSON_DetachItemViaPointer(results, result));
        }
    }
    if (cJSON_GetArraySize(results) > 0) {
        print_results(args, results,
                      paths->count == 1 && strcmp(paths->items[0], args->operands.items[0]) == 0);
        if (args->trace && cli_write_json(trace, args->trace, err) != TN_OK)
            status = err->code;
    }
    cJSON_Delete(trace);
    cJSON_Delete(results);
    return status;
}

/* Where the trace's own name was forgotten, --trace takes the first model's. */
static tn_status prepare_trace(const cli_session *session, const char *path, tn_error *err) {
    tn_model *model;
    if (!cli_is_regular_file(path) ||
        tn_model_load_mapped(session->runtime, path, &model, err) != TN_OK)
        return cli_make_parent_folder(path, err);
    tn_model_release(model);
    return cli_fail(err, "%s is a model, and --trace would write over it", path);
}

tn_status cli_bench(const cli_args *args, tn_error *err) {
    if (args->json && args->csv)
        cli_wrong_call("choose one of --json and --csv");
    cli_session session;
    cli_strings paths = {0};
    tn_status status = cli_session_open(&session, args, err);
    if (status == TN_OK)
        status = find_models(&args->operands, &paths, err);
    if (status == TN_OK && args->trace)
        status = prepare_trace(&session, args->trace, err);
    if (status == TN_OK)
        status = bench_all(&session, &paths, err);
    cli_strings_clear(&paths);
    cli_session_close(&session);
    return status;
}
