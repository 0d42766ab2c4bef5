/* tenon backends: lists the backends that can be found. */
#include "report.h"
#include "session.h"

static void add_backend(void *rows, const tn_backend_info *backend) {
    cJSON *row = cli_add_row(rows);
    cli_add_text(row, "name", backend->name);
    cli_add_text(row, "version", backend->version);
    cli_add_text(row, "description", backend->description);
    cli_add_text(row, "file", backend->file);
    if (backend->problem)
        cli_add_text(row, "problem", backend->problem);
}

tn_status cli_backends(const cli_args *args, tn_error *err) {
    static const cli_column columns[] = {
        {"name", "backend"},
        {"version", "version"},
        {"file", "file"},
        {"description", "description"},
        {"problem", "why it cannot be used"},
        {NULL},
    };
    cli_session session;
    cJSON *rows = cJSON_CreateArray();
    tn_status status = cli_session_open(&session, args, err);
    if (status == TN_OK)
        status = tn_runtime_list_backends(session.runtime, add_backend, rows, err);
    if (status == TN_OK && cJSON_GetArraySize(rows) == 0)
        status = cli_fail(err, "no backend was found; TENON_BACKEND_PATH adds folders to search");
    if (status == TN_OK && args->json)
        cli_print_json(rows);
    else if (status == TN_OK)
        cli_print_table(rows, columns);
    cJSON_Delete(rows);
    cli_session_close(&session);
    return status;
}
