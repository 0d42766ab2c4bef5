/* The GGUF container: typed settings by name, and tensors. Nothing in a file is trusted. */
#ifndef TENON_FORMATS_LANGUAGE_GGUF_H
#define TENON_FORMATS_LANGUAGE_GGUF_H

#include "formats/language/weights.h"

typedef enum tn_gguf_kind {
    TN_GGUF_NUMBER,
    TN_GGUF_TEXT,
    TN_GGUF_ARRAY,
} tn_gguf_kind;

/* It points into the file. */
typedef struct tn_gguf_setting {
    tn_bytes key;
    tn_gguf_kind kind;
    double number;
    tn_bytes bytes; /* of a text, or of an array's items */
} tn_gguf_setting;

typedef struct tn_gguf {
    tn_gguf_setting *settings; /* in the model's arena */
    size_t setting_count;
} tn_gguf;

/* Reads one file, and adds its tensors to `weights`. */
tn_status tn_gguf_read(tn_mapping bytes, tn_gguf *file, tn_weights *weights, tn_error *err);

/* NULL if there is none of that name. */
const tn_gguf_setting *tn_gguf_find(const tn_gguf *file, const char *key);

#endif
