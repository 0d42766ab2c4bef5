/* The operators' descriptions, made from ops.def. */
#include "base/checked.h"
#include "graph/graph.h"

#include <math.h>

#define TN_ENUM(name, choices) static const char *const name##_choices[] = {choices NULL};
#define TN_CHOICE(number, ID, text) [number] = text,
#include "tenon/ops.def"

/* A field's row needs its set's name for offsetof, and ops.def gives that only once. So each field
 * becomes a tuple, and ROWS pairs the name with each of up to twelve tuples. */
#define ROW(set, name, type, fallback, choices)                                                    \
    {#name, choices, fallback, offsetof(tn_##set##_attrs, name), type},
#define UNPACK(...) __VA_ARGS__
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define ROWS_1(set, field) APPLY(ROW, set, UNPACK field)
#define ROWS_2(set, field, ...) ROWS_1(set, field) ROWS_1(set, __VA_ARGS__)
#define ROWS_3(set, field, ...) ROWS_1(set, field) ROWS_2(set, __VA_ARGS__)
#define ROWS_4(set, field, ...) ROWS_1(set, field) ROWS_3(set, __VA_ARGS__)
#define ROWS_5(set, field, ...) ROWS_1(set, field) ROWS_4(set, __VA_ARGS__)
#define ROWS_6(set, field, ...) ROWS_1(set, field) ROWS_5(set, __VA_ARGS__)
#define ROWS_7(set, field, ...) ROWS_1(set, field) ROWS_6(set, __VA_ARGS__)
#define ROWS_8(set, field, ...) ROWS_1(set, field) ROWS_7(set, __VA_ARGS__)
#define ROWS_9(set, field, ...) ROWS_1(set, field) ROWS_8(set, __VA_ARGS__)
#define ROWS_10(set, field, ...) ROWS_1(set, field) ROWS_9(set, __VA_ARGS__)
#define ROWS_11(set, field, ...) ROWS_1(set, field) ROWS_10(set, __VA_ARGS__)
#define ROWS_12(set, field, ...) ROWS_1(set, field) ROWS_11(set, __VA_ARGS__)
#define ROWS_FOR(set, a, b, c, d, e, f, g, h, i, j, k, l, count, ...) ROWS_##count
#define ROWS(...) ROWS_FOR(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(__VA_ARGS__)

#define TN_ATTRS(set, fields)                                                                      \
    static const tn_attr_info set##_attrs[] = {ROWS(set fields){0}};                               \
    enum {                                                                                         \
        set##_attrs_size = sizeof(tn_##set##_attrs)                                                \
    };
#define TN_INT(name, fallback) , (name, TN_ATTR_INT, fallback, NULL)
#define TN_FLOAT(name, fallback) , (name, TN_ATTR_FLOAT, fallback, NULL)
#define TN_FLAG(name) , (name, TN_ATTR_FLAG, 0, NULL)
#define TN_ONE_OF(name, choices) , (name, TN_ATTR_ONE_OF, 0, choices##_choices)
#define TN_DTYPE(name, fallback) , (name, TN_ATTR_DTYPE, fallback, NULL)
#define TN_INTS(name) , (name, TN_ATTR_INTS, 0, NULL)
#define TN_FLOATS(name) , (name, TN_ATTR_FLOATS, 0, NULL)
#define TN_TEXT(name) , (name, TN_ATTR_TEXT, 0, NULL)
#define TN_BYTES(name) , (name, TN_ATTR_BYTES, 0, NULL)
#define TN_GRAPH(name) , (name, TN_ATTR_GRAPH, 0, NULL)
#include "tenon/ops.def"

static const tn_attr_info no_attrs[] = {{0}};
enum {
    no_attrs_size = 0
};

#define TN_OP(number, ID, name, min_in, max_in, min_out, max_out, set, ...)                        \
    static const tn_op_info info_##ID = {name,   set##_attrs, set##_attrs_size, min_in,            \
                                         max_in, min_out,     max_out,          __VA_ARGS__};
#include "tenon/ops.def"

static const tn_op_info *const operators[] = {
#define TN_OP(number, ID, ...) [number] = TN_BUILD_OP_##ID ? &info_##ID : NULL,
#include "tenon/ops.def"
};

const tn_op_info *tn_op_describe(tn_op op) {
    return (size_t)op < TN_LENGTH(operators) ? operators[op] : NULL;
}

tn_op tn_op_find(const char *name) {
    for (size_t op = 0; name && op < TN_LENGTH(operators); op++)
        if (operators[op] && strcmp(operators[op]->name, name) == 0)
            return (tn_op)op;
    return TN_OP_NONE;
}

#if !TN_BUILD_OS
#define TN_OPS_WITHOUT_TABULAR /* not even their names */
#endif

const char *tn_op_name(tn_op op) {
    /* Bytes for as long as they will do, which spares firmware's flash. */
    typedef __typeof__(__builtin_choose_expr(TN_LENGTH(operators) <= 256, (uint8_t)0,
                                             (uint16_t)0)) op_number;
    static const op_number numbers[] = {
#define TN_OP(number, ...) number,
#include "tenon/ops.def"
    };
    const char *name =
#define TN_OP(number, ID, name, ...) name "\0"
#include "tenon/ops.def"
        ;
    for (size_t i = 0; i < TN_LENGTH(numbers); i++, name += strlen(name) + 1)
        if (numbers[i] == op)
            return name;
    return NULL;
}

void tn_op_default_attrs(tn_op op, void *attrs, size_t size) {
    const tn_op_info *info = tn_op_describe(op);
    if (!info || size == 0)
        return;
    memset(attrs, 0, size);
    for (const tn_attr_info *attr = info->attrs; attr->name && attr->offset < size; attr++) {
        void *field = (char *)attrs + attr->offset;
        if (attr->type == TN_ATTR_INT)
            *(int64_t *)field = (int32_t)attr->fallback;
        else if (attr->type == TN_ATTR_FLOAT)
            *(float *)field = attr->fallback;
        else if (attr->type == TN_ATTR_DTYPE)
            *(int32_t *)field = (int32_t)attr->fallback;
    }
}
