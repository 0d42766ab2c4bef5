/* tenon convert: writes a model in Tenon's JSON form. */
#include "files.h"
#include "report.h"
#include "session.h"

static tn_status convert(cli_model *model, tn_error *err) {
    const cli_args *args = model->session->args;
    TRY(cli_make_parent_folder(args->output, err));
    TRY(tn_model_save(model->model, args->output, err));
    if (args->json) {
        cJSON *report = cJSON_CreateObject();
        cli_add_text(report, "model", model->path);
        cli_add_text(report, "output", args->output);
        cli_print_json(report);
        cJSON_Delete(report);
    }
    return TN_OK;
}

tn_status cli_convert(const cli_args *args, tn_error *err) {
    if (!args->output || !cli_has_extension(args->output, ".json"))
        cli_wrong_call("convert needs -o OUT.json");
    return cli_with_model(args, convert, err);
}
