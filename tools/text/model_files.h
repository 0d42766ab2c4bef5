/* All that a language model's files hold: the graph, the tokenizer, and what they say of chat. */
#ifndef TENON_TEXT_MODEL_FILES_H
#define TENON_TEXT_MODEL_FILES_H

#include "support.h"

typedef struct text_model_files {
    tn_model *model;
    cJSON *genai; /* genai_config.json, if there is one */
    tn_tokenizer *tokenizer;
    tn_error no_tokenizer; /* why there is none */
    text_buffer end_ids;   /* int32_t */
    text_buffer chat_template, beginning_token, end_token;
} text_model_files;

/* `files` starts as zeros. Release it even if this fails. */
tn_status text_model_files_read(text_model_files *files, tn_runtime *runtime, const char *path,
                                const tn_language_options *options, tn_error *err);
void text_model_files_release(text_model_files *files);

bool text_is_end_token(const text_model_files *files, int32_t token);

#endif
