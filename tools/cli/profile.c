#include "profile.h"

#include <stdlib.h>

enum {
    KEPT_RUNS = 255,
};

typedef struct cli_step_times {
    uint64_t total; /* the counter's nanoseconds after the latest run */
    double milliseconds[KEPT_RUNS];
} cli_step_times;

void cli_profile_record(cli_profile *profile, const tn_executable *executable) {
    size_t count = profile->step_count;
    while (tn_executable_counter(executable, count))
        count++;
    if (count > profile->step_count) {
        profile->steps = cli_resize(profile->steps, count, sizeof *profile->steps);
        memset(profile->steps + profile->step_count, 0,
               (count - profile->step_count) * sizeof *profile->steps);
        profile->step_count = count;
    }
    for (size_t i = 0; i < count; i++) {
        cli_step_times *step = &profile->steps[i];
        const uint64_t total = tn_executable_counter(executable, i)->nanoseconds;
        step->milliseconds[profile->runs % KEPT_RUNS] = (double)(total - step->total) / 1e6;
        step->total = total;
    }
    profile->runs++;
}

static void describe_step(cJSON *row, const tn_counter *counter) {
    if (counter->node_count > 0)
        cli_add_node(row, counter->nodes[0]);
    else
        cli_add_text(row, "op", counter->kernel);
    char *fused = cli_format("%s", "");
    for (size_t i = 1; i < counter->node_count; i++)
        cli_join(&fused, "+", tn_op_describe(counter->nodes[i]->op)->name);
    cli_add_text(row, "fused", fused);
    free(fused);
    cli_add_text(row, "backend", counter->backend);
    cli_add_text(row, "kernel", counter->kernel);
}

static void add_rates(cJSON *rows, double total_ms) {
    cJSON *row;
    cJSON_ArrayForEach(row, rows) {
        const double ms = cli_number(row, "ms"), multiply_adds = cli_number(row, "multiply_adds");
        cli_add_number(row, "percent", total_ms > 0 ? 100 * ms / total_ms : 0);
        if (multiply_adds > 0 && ms > 0)
            cli_add_number(row, "gmac_per_s", multiply_adds / ms / 1e6);
    }
}

void cli_profile_finish(cli_profile *profile, const tn_executable *executable, cJSON *result) {
    cJSON *steps = cJSON_AddArrayToObject(result, "steps");
    cJSON *operators = cJSON_AddArrayToObject(result, "operators");
    const size_t kept = profile->runs < KEPT_RUNS ? profile->runs : KEPT_RUNS;
    double total_ms = 0;
    for (size_t i = 0; i < profile->step_count; i++) {
        const tn_counter *counter = tn_executable_counter(executable, i);
        if (counter->calls == 0) /* it ran only at other shapes */
            continue;
        const double ms = cli_median(profile->steps[i].milliseconds, kept);
        const double multiply_adds = (double)counter->multiply_adds / (double)profile->runs;
        cJSON *step = cli_add_row(steps);
        describe_step(step, counter);
        cJSON *rows[] = {step, cli_find_row(operators, "op", cli_string(step, "op"))};
        for (size_t j = 0; j < LENGTH(rows); j++) {
            cli_accumulate(rows[j], "calls", (double)counter->calls / (double)profile->runs);
            cli_accumulate(rows[j], "ms", ms);
            cli_accumulate(rows[j], "multiply_adds", multiply_adds);
        }
        cli_accumulate(result, "multiply_adds", multiply_adds);
        total_ms += ms;
    }
    add_rates(steps, total_ms);
    add_rates(operators, total_ms);
    cli_sort_rows(operators, "ms");
    free(profile->steps);
    *profile = (cli_profile){0};
}

void cli_print_profile(const cJSON *result) {
    static const cli_column steps[] = {
        {"node", "node"},
        {"ms", "ms", 4},
        {"percent", "%", 1},
        {"gmac_per_s", "GMAC/s", 1},
        {"op", "operator"},
        {"fused", "fused"},
        {"backend", "backend"},
        {"kernel", "kernel"},
        {"inputs", "inputs"},
        {"outputs", "outputs"},
        {NULL},
    };
    static const cli_column operators[] = {
        {"op", "operator"},  {"calls", "calls"},          {"ms", "ms", 4},
        {"percent", "%", 1}, {"gmac_per_s", "GMAC/s", 1}, {NULL},
    };
    cli_print_line("Steps of %s", cli_string(result, "model"));
    cli_print_table(cJSON_GetObjectItemCaseSensitive(result, "steps"), steps);
    puts("\nOperators");
    cli_print_table(cJSON_GetObjectItemCaseSensitive(result, "operators"), operators);
    puts("");
}

void cli_print_profile_csv(cJSON *results) {
    static const cli_column columns[] = {
        {"model"},
        {"node"},
        {"name"},
        {"op"},
        {"fused"},
        {"backend"},
        {"kernel"},
        {"inputs"},
        {"outputs"},
        {"calls"},
        {"ms", NULL, 1},
        {"percent", NULL, 1},
        {"multiply_adds"},
        {"gmac_per_s", NULL, 1},
        {NULL},
    };
    cJSON *result, *step;
    cli_print_csv_heading(columns);
    cJSON_ArrayForEach(result, results) {
        cJSON_ArrayForEach(step, cJSON_GetObjectItemCaseSensitive(result, "steps")) {
            cli_add_text(step, "model", cli_string(result, "model"));
            cli_print_csv_row(step, columns);
        }
    }
}

static cJSON *add_event(cJSON *events, const char *phase, const char *name, size_t process) {
    cJSON *event = cli_add_row(events);
    cli_add_text(event, "ph", phase);
    cli_add_text(event, "name", name);
    cli_add_number(event, "pid", (double)process);
    cli_add_number(event, "tid", (double)process);
    return event;
}

void cli_add_trace(cJSON *events, const tn_executable *executable, const char *name,
                   size_t number) {
    cJSON *title = add_event(events, "M", "process_name", number);
    cli_add_text(cJSON_AddObjectToObject(title, "args"), "name", name);
    for (size_t i = 0; tn_executable_counter(executable, i); i++) {
        const tn_counter *counter = tn_executable_counter(executable, i);
        cJSON *details = cJSON_CreateObject();
        describe_step(details, counter);
        cJSON *event = add_event(events, "X", cli_string(details, "op"), number);
        cli_add_text(event, "cat", counter->backend);
        cli_add_number(event, "ts", (double)counter->last_start / 1e3);
        cli_add_number(event, "dur", (double)counter->last_duration / 1e3);
        cJSON_AddItemToObject(event, "args", details);
    }
}
