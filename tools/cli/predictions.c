#include "predictions.h"

#include "files.h"
#include "report.h"

#include <stdlib.h>

cJSON *cli_output_keys(const cli_model *model, size_t index) {
    const tn_model_entry *entry = cli_port_metadata(model, "output", index, "keys");
    const tn_shape *shape = &tn_tensor_type(tn_executable_output(model->executable, index))->shape;
    return cli_map_keys(entry, shape);
}

/* ---- CSV ---- */

/* The first dimension that all the outputs share; TN_UNKNOWN if there is none. */
static int64_t shared_rows(const cli_model *model) {
    int64_t rows = TN_UNKNOWN;
    for (size_t i = 0; i < model->graph->output_count; i++) {
        const tn_type *type = tn_tensor_type(tn_executable_output(model->executable, i));
        if (type->kind != TN_KIND_TENSOR || type->shape.rank < 1 ||
            (i > 0 && type->shape.dims[0] != rows))
            return TN_UNKNOWN;
        rows = type->shape.dims[0];
    }
    return rows;
}

bool cli_has_predictions(const cli_model *model) {
    for (size_t i = 0; i < model->input_count; i++)
        if (model->inputs[i].table_rows &&
            (int64_t)model->inputs[i].table_rows == shared_rows(model))
            return true;
    return false;
}

static size_t width_of(const cli_array *array) {
    const size_t rows = (size_t)array->type.shape.dims[0];
    return rows ? cli_number_count(array) / rows : 1;
}

static void put_headings(FILE *file, const cli_model *model, size_t index, bool *any) {
    const cli_array array = cli_tensor_array(tn_executable_output(model->executable, index));
    const char *name = cli_output_name(model, index);
    cJSON *keys = cli_output_keys(model, index);
    const cJSON *key = keys ? keys->child : NULL;
    for (size_t i = 0, width = width_of(&array); i < width; i++, *any = true) {
        char *heading = key          ? cli_format("%s_%s", name, key->valuestring)
                        : width == 1 ? cli_format("%s", name)
                                     : cli_format("%s_%zu", name, i);
        fputs(*any ? "," : "", file);
        cli_put_csv_text(file, heading);
        free(heading);
        key = key ? key->next : NULL;
    }
    cJSON_Delete(keys);
}

/* With the fewest digits that read back as the same number. */
static void put_real(FILE *file, double number, bool is_double) {
    cli_text text;
    for (int digits = is_double ? 15 : 6; digits <= (is_double ? 17 : 9); digits++) {
        snprintf(text.text, sizeof text.text, "%.*g", digits, number);
        if (is_double ? strtod(text.text, NULL) == number
                      : strtof(text.text, NULL) == (float)number)
            break;
    }
    fputs(text.text, file);
}

static void put_cell(FILE *file, const cli_array *array, size_t index) {
    const tn_dtype dtype = array->type.dtype;
    if (dtype == TN_STRING) {
        const char *text = cli_string_element(array, index);
        if (*text)
            cli_put_csv_text(file, text);
        else /* or a lone cell would make a blank line, which readers skip */
            fputs("\"\"", file);
    } else if (tn_dtype_is_integer(dtype) && !array->type.quant) {
        fputs(cli_stored_text(array, index).text, file);
    } else {
        put_real(file, cli_real(array, index), dtype == TN_F64 || dtype == TN_C128);
    }
}

static void put_table(FILE *file, const cli_model *model, size_t rows) {
    bool any = false;
    for (size_t i = 0; i < model->graph->output_count; i++)
        put_headings(file, model, i, &any);
    fputc('\n', file);
    for (size_t row = 0; row < rows; row++) {
        any = false;
        for (size_t i = 0; i < model->graph->output_count; i++) {
            const cli_array array = cli_tensor_array(tn_executable_output(model->executable, i));
            for (size_t column = 0, width = width_of(&array); column < width;
                 column++, any = true) {
                fputs(any ? "," : "", file);
                put_cell(file, &array, row * width + column);
            }
        }
        fputc('\n', file);
    }
}

tn_status cli_write_predictions(const cli_model *model, const char *path, tn_error *err) {
    const int64_t rows = shared_rows(model);
    if (rows == TN_UNKNOWN)
        return cli_fail(err, "the outputs share no first dimension, so they make no table; give "
                             "-o a folder");
    if (!path) {
        put_table(stdout, model, (size_t)rows);
        return TN_OK;
    }
    cli_draft draft;
    cli_draft_open(&draft);
    put_table(draft.stream, model, (size_t)rows);
    return cli_draft_save(&draft, path, err);
}

/* ---- Cases ---- */

static tn_status read_maps(const cJSON *maps, const cJSON *keys, float *values, tn_error *err) {
    for (const cJSON *map = maps->child; map; map = map->next) {
        if (!cJSON_IsObject(map) || cJSON_GetArraySize(map) != cJSON_GetArraySize(keys))
            return cli_fail(err, "got maps of %d keys, expected others", cJSON_GetArraySize(keys));
        for (const cJSON *key = keys->child; key; key = key->next) {
            const cJSON *value = cJSON_GetObjectItemCaseSensitive(map, key->valuestring);
            if (!cJSON_IsNumber(value))
                return cli_fail(err, "got the key '%s', and expected no number for it",
                                key->valuestring);
            *values++ = (float)value->valuedouble;
        }
    }
    return TN_OK;
}

tn_status cli_compare_maps(const cli_model *model, size_t index, const char *path,
                           const cli_tolerance *tolerance, tn_error *err) {
    char *text = NULL;
    size_t size;
    TRY(cli_read_file(path, &text, &size, err));
    cJSON *maps = cJSON_Parse(text), *keys = cli_output_keys(model, index);
    const tn_shape shape = {2, {cJSON_GetArraySize(maps), cJSON_GetArraySize(keys)}};
    const cli_array got = cli_tensor_array(tn_executable_output(model->executable, index));
    const cli_array expected = {{TN_F32, .shape = shape},
                                cli_alloc((size_t)tn_shape_count(&shape), sizeof(float))};
    tn_status status = !cJSON_IsArray(maps) ? cli_fail(err, "%s is not a JSON list", path)
                       : !keys ? cli_fail(err, "got a tensor, expected a sequence of maps")
                               : read_maps(maps, keys, expected.data, err);
    if (status == TN_OK)
        status = cli_compare_arrays(&got, &expected, *tolerance, err);
    free(expected.data);
    cJSON_Delete(keys);
    cJSON_Delete(maps);
    free(text);
    return status;
}
