/* tenon conform: checks what a backend claims against the interpreter, on generated graphs. */
#include "files.h"
#include "guard.h"
#include "options.h"
#include "report.h"
#include "trial.h"

#include <stdlib.h>

enum {
    HEAVY_FACTOR = 4
};

typedef struct suite {
    const cli_args *args;
    tn_runtime *runtime;
    tn_backend *backend, *interpreter;
    atomic_size_t damaged;
    cJSON *report;
} suite;

static void record_failure(suite *s, const conform_trial *trial, const char *name,
                           const tn_error *reason) {
    char *folder = cli_path(s->args->output, name);
    tn_error err;
    if (conform_trial_save(trial, folder, &err) != TN_OK)
        cli_complain("%s", err.message);
    cJSON *failure = cli_add_row(cJSON_GetObjectItemCaseSensitive(s->report, "failures"));
    cli_add_text(failure, "path", folder);
    cli_add_text(failure, "reason", reason->message);
    if (!s->args->json)
        cli_print_line("FAIL %s: %s", folder, reason->message);
    free(folder);
}

/* Returns the key under which the case counts. */
static const char *judge(suite *s, const conform_trial *trial, const char *name) {
    tn_error err;
    if (!conform_trial_is_claimed(trial, s->backend))
        return "declined";
    if (s->args->verbose) /* beforehand, so that a crash can be traced to its case */
        cli_complain("running %s", name);
    s->damaged = 0;
    tn_status status = conform_trial_run(trial, s->backend, &err);
    if (status == TN_OK && s->damaged)
        status = cli_fail(&err, "something was written outside a workspace or an allocation");
    if (status == TN_OK)
        return "passed";
    record_failure(s, trial, name, &err);
    return "failed";
}

/* A case depends on its name and the seed alone, so that adding recipes changes no other. */
static uint64_t seed_for(const char *name, uint64_t seed) {
    for (; *name; name++)
        seed = cli_random(&seed) + (unsigned char)*name;
    return seed;
}

static void try_flavor(suite *s, const conform_row *row, const conform_flavor *flavor,
                       cJSON *counts) {
    const bool heavy = tn_op_describe(row->op)->traits & TN_TRAIT_HEAVY;
    const uint64_t cases = s->args->cases * (heavy ? HEAVY_FACTOR : 1);
    char *stem = cli_format("%s_%s", cli_string(counts, "op"), flavor->name);
    for (unsigned number = 0; number < cases; number++) {
        conform_trial trial;
        if (conform_trial_draw(&trial, s->runtime, s->interpreter, row, flavor,
                               seed_for(stem, s->args->seed), number)) {
            char *name = cli_format("%s_%u", stem, number);
            const char *outcome = judge(s, &trial, name);
            cJSON *types = cJSON_GetObjectItemCaseSensitive(counts, "types");
            cli_accumulate(s->report, outcome, 1);
            cli_accumulate(counts, outcome, 1);
            cli_accumulate(cli_find_row(types, "type", flavor->name), outcome, 1);
            free(name);
        }
        conform_trial_clear(&trial);
    }
    free(stem);
}

static void add_counts(cJSON *object) {
    cli_add_number(object, "passed", 0);
    cli_add_number(object, "failed", 0);
    cli_add_number(object, "declined", 0);
}

static void try_row(suite *s, const conform_row *row) {
    const char *name = row->name ? row->name : tn_op_describe(row->op)->name;
    if (s->args->only && strcmp(s->args->only, name) != 0)
        return;
    cJSON *counts = cli_add_row(cJSON_GetObjectItemCaseSensitive(s->report, "operators"));
    cli_add_text(counts, "op", name);
    add_counts(counts);
    const cJSON *types = cJSON_AddArrayToObject(counts, "types"), *type;
    for (const conform_flavor *flavor = conform_flavors;
         flavor != conform_flavors + CONFORM_FLAVORS; flavor++)
        if (flavor->quantized || flavor->weights == flavor->dtype || conform_has_weights(row->op))
            try_flavor(s, row, flavor, counts);
    char *taken = NULL;
    cJSON_ArrayForEach(type, types) {
        if (cli_number(type, "passed") + cli_number(type, "failed") > 0)
            cli_join(&taken, " ", cli_string(type, "type"));
    }
    cli_add_text(counts, "takes", taken ? taken : "");
    free(taken);
}

static void print_report(const suite *s) {
    static const cli_column columns[] = {{"op", "operator"},       {"passed", "passed"},
                                         {"failed", "failed"},     {"declined", "declined"},
                                         {"takes", "types taken"}, {NULL}};
    if (s->args->json) {
        cli_print_json(s->report);
        return;
    }
    cli_print_table(cJSON_GetObjectItemCaseSensitive(s->report, "operators"), columns);
    printf("%.0f passed, %.0f failed\n", cli_number(s->report, "passed"),
           cli_number(s->report, "failed"));
}

static tn_status run_suite(suite *s, tn_error *err) {
    static const conform_row *const tables[] = {conform_layer_rows, conform_tensor_rows,
                                                conform_special_rows};
    const tn_runtime_options options = {sizeof options, guard_allocator(&s->damaged)};
    TRY(tn_runtime_create(&options, &s->runtime, err));
    TRY(tn_backend_create(s->runtime, "interpreter", &s->interpreter, err));
    TRY(tn_backend_create(s->runtime, s->args->backends.items[0], &s->backend, err));
    add_counts(s->report);
    cJSON_AddArrayToObject(s->report, "failures");
    cJSON_AddArrayToObject(s->report, "operators");
    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const conform_row *row = tables[i]; row->recipe; row++)
            try_row(s, row);
    print_report(s);
    if (cli_number(s->report, "failed") > 0)
        return cli_fail_quietly(err);
    return cli_number(s->report, "passed") > 0 ? TN_OK : cli_fail(err, "no case ran");
}

tn_status cli_conform(const cli_args *args, tn_error *err) {
    if (args->backends.count != 1)
        cli_wrong_call("conform needs one backend: -b NAME");
    suite s = {args, .report = cJSON_CreateObject()};
    const tn_status status = run_suite(&s, err);
    cJSON_Delete(s.report);
    tn_backend_release(s.backend);
    tn_backend_release(s.interpreter);
    tn_runtime_release(s.runtime);
    return status;
}
