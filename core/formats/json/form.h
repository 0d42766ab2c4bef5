/* What the importer and the exporter of Tenon's JSON form agree on. docs/json.md describes it. */
#ifndef TENON_FORMATS_JSON_FORM_H
#define TENON_FORMATS_JSON_FORM_H

#include "tenon/ops.h"

#define TN_JSON_VERSION 1

/* By tn_kind and by tn_rounding. */
#define TN_JSON_KINDS                                                                              \
    ((const char *const[]){"tensor", "sequence", "optional", "optional_sequence", NULL})
#define TN_JSON_ROUNDINGS ((const char *const[]){"fixed_point", "half_even", NULL})

/* In a file, things refer to each other by label. A model's names may be empty or may repeat, so a
 * label is a name that may be followed by '#' and digits. This is the length without them. */
static inline size_t tn_label_name_length(const char *label) {
    const char *mark = strrchr(label, '#');
    const bool numbered = mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")];
    return numbered ? (size_t)(mark - label) : strlen(label);
}

/* Such an attribute holds a variable's index, and is written as its label. */
static inline bool tn_attr_names_variable(const tn_attr_info *attr) {
    return attr->type == TN_ATTR_INT && strcmp(attr->name, "variable") == 0;
}

/* A complex element is written as two numbers of its part type. */
static inline tn_dtype tn_part_type(tn_dtype dtype) {
    return dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype;
}

static inline size_t tn_part_count(tn_dtype dtype, const tn_shape *shape) {
    return (size_t)tn_shape_count(shape) * (tn_part_type(dtype) == dtype ? 1 : 2);
}

#endif
