/* Built against the headers in version_1. */
#include "operators.h"

#include "tenon/ops.h"

#define TN_ATTRS(set, fields)                                                                      \
    static const char *const set##_fields[] = {fields NULL};                                       \
    enum {                                                                                         \
        set##_size = sizeof(tn_##set##_attrs)                                                      \
    };
#define TN_INT(name, fallback) #name,
#define TN_FLOAT(name, fallback) #name,
#define TN_FLAG(name) #name,
#define TN_ONE_OF(name, choices) #name,
#define TN_DTYPE(name, fallback) #name,
#define TN_INTS(name) #name,
#define TN_TEXT(name) #name,
#define TN_BYTES(name) #name,
#define TN_GRAPH(name) #name,
#include "tenon/ops.def"

static const char *const no_fields[] = {NULL};
enum {
    no_size = 0
};

const version_1_operator version_1_operators[] = {
#define TN_OP(number, ID, name, min_in, max_in, min_out, max_out, set, ...)                        \
    {number, name, set##_size, set##_fields},
#include "tenon/ops.def"
};

const size_t version_1_operator_count = sizeof version_1_operators / sizeof version_1_operators[0];
