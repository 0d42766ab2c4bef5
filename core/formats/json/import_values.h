/* The part of the JSON importer that reads types, quantization and contents. */
#ifndef TENON_FORMATS_JSON_IMPORT_VALUES_H
#define TENON_FORMATS_JSON_IMPORT_VALUES_H

#include "formats/json/reader.h"
#include "formats/tensor/safetensors.h"
#include "graph/model.h"

/* What these functions give lasts as long as the model. */
typedef struct tn_json_source {
    tn_model *model;
    tn_safetensors weights;
    bool *used; /* by tensor of `weights` */
} tn_json_source;

/* Opens the file that the "weights" member names, if there is one. */
tn_status tn_json_open_weights(tn_json_source *source, const tn_json *weights);
void tn_json_close_weights(tn_json_source *source);

tn_status tn_json_dtype(const tn_json *at, int32_t *dtype);

/* Reads whichever of "type", "kind", "shape" and "quantization" the object has. The type is
 * required. With no shape, the rank is unknown. */
tn_status tn_json_type(tn_json_source *source, const tn_json *object, tn_type *type);

/* Reads a number, a list that may be nested, or {"tensor": NAME}. If the shape's rank is unknown,
 * the contents set it. */
tn_status tn_json_contents(tn_json_source *source, const tn_json *at, tn_type *type,
                           const void **data);

#endif
