/* tenon check: runs test cases. */
#include "cases.h"
#include "files.h"
#include "report.h"

/* Its process opens its own session: a device's driver does not survive a fork. */
static void run_alone(const void *args, const char *folder, tn_error *outcome) {
    cli_session session;
    *outcome = (tn_error){0};
    tn_status status = cli_session_open(&session, args, outcome);
    if (status == TN_OK)
        status = cli_run_case(&session, folder, outcome);
    cli_session_close(&session);
    outcome->code = status;
}

static tn_status run_isolated(const cli_args *args, const char *folder, tn_error *err) {
    os_run_isolated((os_task){run_alone, args}, folder, err);
    return err->code;
}

static void record(const cli_args *args, cJSON *report, const char *path, tn_status status,
                   const tn_error *outcome) {
    cli_accumulate(report, status == TN_OK ? "passed" : "failed", 1);
    if (status == TN_OK) {
        if (args->verbose)
            cli_complain("passed %s", path);
        return;
    }
    /* The library's messages start with the model's path, which the line already has. */
    const char *reason = outcome->message;
    if (strncmp(reason, path, strlen(path)) == 0 && strspn(reason + strlen(path), "/\\:") > 0)
        reason += strlen(path) + strspn(reason + strlen(path), "/\\: ");
    cJSON *failure = cli_add_row(cJSON_GetObjectItemCaseSensitive(report, "failures"));
    cli_add_text(failure, "path", path);
    cli_add_text(failure, "reason", reason);
    if (!args->json) {
        cli_print_line("FAIL %s: %s", path, reason);
        fflush(stdout);
    }
}

static void check_path(const cli_session *session, const char *path, cJSON *report) {
    const cli_args *args = session->args;
    cli_strings cases = {0};
    tn_error outcome;
    tn_status status = cli_find(path, cli_looks_like_case, &cases, &outcome);
    if (status == TN_OK && cases.count == 0)
        status =
            cli_fail(&outcome, "no case found: a case is a folder that holds a " CLI_CASE_MODELS);
    if (status != TN_OK)
        record(args, report, path, status, &outcome);
    for (size_t i = 0; i < cases.count; i++) {
        status = args->isolate ? run_isolated(args, cases.items[i], &outcome)
                               : cli_run_case(session, cases.items[i], &outcome);
        record(args, report, cases.items[i], status, &outcome);
    }
    cli_strings_clear(&cases);
}

tn_status cli_check(const cli_args *args, tn_error *err) {
    cli_session session = {args};
    if (args->isolate)
        os_serve_isolated((os_task){run_alone, args});
    tn_status status = args->isolate ? TN_OK : cli_session_open(&session, args, err);
    if (status == TN_OK) {
        cJSON *report = cJSON_CreateObject();
        cli_add_number(report, "passed", 0);
        cli_add_number(report, "failed", 0);
        cJSON_AddArrayToObject(report, "failures");
        for (size_t i = 0; i < args->operands.count; i++)
            check_path(&session, args->operands.items[i], report);
        if (args->json)
            cli_print_json(report);
        else
            printf("%.0f passed, %.0f failed\n", cli_number(report, "passed"),
                   cli_number(report, "failed"));
        if (cli_number(report, "failed") > 0)
            status = cli_fail_quietly(err);
        cJSON_Delete(report);
    }
    cli_session_close(&session);
    return status;
}
