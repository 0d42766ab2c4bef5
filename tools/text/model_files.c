#include "model_files.h"

#include "platform/files.h"

#include "tokenizer.h"

static tn_status add_end(text_model_files *files, int32_t id, tn_error *err) {
    return id < 0 ? TN_OK : text_append(&files->end_ids, &id, sizeof id, err);
}

bool text_is_end_token(const text_model_files *files, int32_t token) {
    for (size_t i = 0; i < files->end_ids.size / sizeof token; i++)
        if (((const int32_t *)files->end_ids.data)[i] == token)
            return true;
    return false;
}

/* A model whose tokenizer is of another kind can still be given ids. A damaged one is an error. */
static tn_status settle_tokenizer(text_model_files *files, tn_status status, const char *where,
                                  tn_error *err) {
    if (status == TN_OK)
        return TN_OK;
    tn_tokenizer_release(files->tokenizer);
    files->tokenizer = NULL;
    text_context(&files->no_tokenizer, status, where);
    if (status != TN_ERROR_UNSUPPORTED && err)
        *err = files->no_tokenizer;
    return status == TN_ERROR_UNSUPPORTED ? TN_OK : status;
}

static tn_status keep_text(text_buffer *buffer, text_span text, tn_error *err) {
    return text.size ? text_assign(buffer, text, err) : TN_OK;
}

/* ---- A GGUF file ---- */

static tn_status read_gguf_text(text_model_files *files, const char *path, tn_error *err) {
    /* Files name one end token, though models that chat often end their turn with another. */
    static const char *const turn_ends[] = {"<|im_end|>",     "<|eot_id|>",    "<|eom_id|>",
                                            "<|end|>",        "<end_of_turn>", "<|endoftext|>",
                                            "<|end_of_text|>"};
    const tn_model *model = files->model;
    const int32_t end = text_gguf_index(model, "ggml.eos_token_id");
    TRY(add_end(files, end, err));
    TRY(add_end(files, text_gguf_index(model, "ggml.eot_token_id"), err));
    TRY(keep_text(&files->chat_template, text_gguf_setting(model, "chat_template"), err));
    TRY(settle_tokenizer(files,
                         text_tokenizer_from_gguf(model, &files->tokenizer, &files->no_tokenizer),
                         path, err));
    const tn_tokenizer *tokenizer = files->tokenizer;
    if (!tokenizer)
        return TN_OK;
    for (size_t i = 0; end >= 0 && i < LENGTH(turn_ends); i++)
        TRY(add_end(files,
                    text_look_up(tokenizer, &tokenizer->added[0].table, text_of(turn_ends[i])),
                    err));
    TRY(keep_text(&files->beginning_token,
                  text_spelling(tokenizer, text_gguf_index(model, "ggml.bos_token_id")), err));
    return keep_text(&files->end_token, text_spelling(tokenizer, end), err);
}

/* ---- A folder ---- */

/* One id, or a list of them. */
static tn_status add_ends(text_model_files *files, const cJSON *settings, tn_error *err) {
    const cJSON *ends = text_member(settings, "eos_token_id"), *item;
    cJSON_ArrayForEach(item, ends) {
        TRY(add_end(files, text_index(item), err));
    }
    return add_end(files, text_index(ends), err);
}

static tn_status read_tokenizer_settings(text_model_files *files, const cJSON *settings,
                                         tn_error *err) {
    const cJSON *templates = text_member(settings, "chat_template"), *item;
    TRY(keep_text(&files->chat_template, text_of(cJSON_GetStringValue(templates)), err));
    cJSON_ArrayForEach(item, templates) {
        if (strcmp(text_string(item, "name", ""), "default") == 0)
            TRY(keep_text(&files->chat_template, text_of(text_string(item, "template", "")), err));
    }
    const char *const keys[] = {"bos_token", "eos_token"};
    text_buffer *const names[] = {&files->beginning_token, &files->end_token};
    for (size_t i = 0; i < LENGTH(keys); i++) {
        const char *within = text_string(text_member(settings, keys[i]), "content", "");
        TRY(keep_text(names[i], text_of(text_string(settings, keys[i], within)), err));
    }
    tn_tokenizer *tokenizer = files->tokenizer;
    if (!tokenizer)
        return TN_OK;
    if (tokenizer->beginning < 0 && text_flag(settings, "add_bos_token", false))
        tokenizer->beginning = text_find_token(tokenizer, text_in(&files->beginning_token));
    return add_end(files, text_find_token(tokenizer, text_in(&files->end_token)), err);
}

static tn_status read_tokenizer(text_model_files *files, const cJSON *root, tn_error *err) {
    return settle_tokenizer(files,
                            text_tokenizer_from_json(root, &files->tokenizer, &files->no_tokenizer),
                            "tokenizer.json", err);
}

static tn_status read_folder_text(text_model_files *files, const char *folder, tn_error *err) {
    static const struct {
        const char *name;
        tn_status (*read)(text_model_files *files, const cJSON *root, tn_error *err);
    } readers[] = {
        {"tokenizer.json", read_tokenizer},
        {"tokenizer_config.json", read_tokenizer_settings},
        {"generation_config.json", add_ends},
        {"config.json", add_ends},
    };
    for (size_t i = 0; i < LENGTH(readers); i++) {
        cJSON *root;
        TRY(text_read_json(folder, readers[i].name, &root, err));
        const tn_status status = root ? readers[i].read(files, root, err) : TN_OK;
        cJSON_Delete(root);
        TRY(text_context(err, status, folder));
    }
    TRY(add_ends(files, text_member(files->genai, "model"), err));
    return text_read_file(folder, "chat_template.jinja", &files->chat_template, err);
}

static tn_status load_genai(text_model_files *files, tn_runtime *runtime, const char *folder,
                            const tn_language_options *options, tn_error *err) {
    const cJSON *decoder = text_member(text_member(files->genai, "model"), "decoder");
    const char *name = text_string(decoder, "filename", NULL);
    if (!name || os_folder_length(name) > 0)
        return text_fail(err, TN_ERROR_FORMAT, "%s: genai_config.json names no decoder beside it",
                         folder);
    if (options->quantize || options->cache)
        return text_fail(err, TN_ERROR_ARGUMENT,
                         "%s: an ONNX model keeps the types of its weights and its cache", folder);
    text_buffer path = {0};
    tn_status status = text_join_path(&path, folder, name, err);
    if (status == TN_OK)
        status = (options->mapped ? tn_model_load_mapped : tn_model_load)(runtime, path.data,
                                                                          &files->model, err);
    free(path.data);
    return status;
}

tn_status text_model_files_read(text_model_files *files, tn_runtime *runtime, const char *path,
                                const tn_language_options *options, tn_error *err) {
    text_fail(&files->no_tokenizer, TN_ERROR_NOT_FOUND, "%s has no tokenizer", path);
    TRY(text_read_json(path, "genai_config.json", &files->genai, err));
    TRY(files->genai ? load_genai(files, runtime, path, options, err)
                     : tn_model_load_language(runtime, path, options, &files->model, err));
    return strcmp(tn_model_format(files->model), "gguf") == 0 ? read_gguf_text(files, path, err)
                                                              : read_folder_text(files, path, err);
}

void text_model_files_release(text_model_files *files) {
    tn_model_release(files->model);
    cJSON_Delete(files->genai);
    tn_tokenizer_release(files->tokenizer);
    free(files->end_ids.data);
    free(files->chat_template.data);
    free(files->beginning_token.data);
    free(files->end_token.data);
}
