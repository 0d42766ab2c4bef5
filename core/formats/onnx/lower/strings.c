/* The operators on strings, and string attributes. */
#include "formats/onnx/lower/classic.h"

static tn_value *string_constant(tn_emitter *e, tn_string text) {
    tn_value *value = tn_emit_new_constant(e, &(tn_type){TN_STRING});
    if (e->status == TN_OK)
        tn_emit_check(e, tn_strings_keep(&e->model->arena, memcpy(value->data, &text, sizeof text),
                                         1, e->err));
    return value;
}

static tn_value *literal(tn_emitter *e, const char *text) {
    return string_constant(e, (tn_string){text, strlen(text)});
}

tn_value *tn_onnx_string_scalar(const tn_onnx_node *n, const char *name, const char *fallback) {
    const tn_proto attribute = tn_onnx_attribute(n, name);
    const tn_proto text = tn_proto_child(attribute, ATTRIBUTE_STRING);
    return attribute.data ? string_constant(n->e, (tn_string){tn_proto_chars(text), text.size})
                          : literal(n->e, fallback);
}

tn_value *tn_onnx_string_vector(const tn_onnx_node *n, const char *name) {
    tn_emitter *e = n->e;
    const tn_proto attribute = tn_onnx_attribute(n, name);
    if (!attribute.data)
        return NULL;
    tn_bytes data = {0};
    if (tn_emit_spend(e, 0))
        tn_emit_check(
            e, tn_onnx_strings(attribute, ATTRIBUTE_STRINGS, &e->model->arena, &data, e->err));
    const tn_type type = {TN_STRING, .shape = {1, {(int64_t)(data.size / sizeof(tn_string))}}};
    return tn_emit_constant(e, "", &type, data.data, data.size);
}

static void lower_concat(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, STRING_CONCAT, n->in[0], n->in[1]);
}

static void lower_full_match(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, STRING_MATCH, n->in[0], tn_onnx_string_scalar(n, "pattern", ""));
}

static void split(tn_onnx_node *n, const tn_string_split_attrs *attrs, tn_value *patterns,
                  tn_value *padding) {
    tn_emit_node(n->e, TN_OP_STRING_SPLIT, attrs, TN_LIST(tn_value *, n->in[0], patterns, padding),
                 n->out, 2, NULL);
}

static void lower_split(tn_onnx_node *n) {
    split(n, &(tn_string_split_attrs){tn_onnx_int(n, "maxsplit", -1), 1},
          tn_onnx_string_scalar(n, "delimiter", ""), literal(n->e, ""));
}

static void lower_tokenizer(tn_onnx_node *n) {
    tn_string_split_attrs attrs = {-1, tn_onnx_int(n, "mincharnum", 1), TN_SPLIT_INTO_MATCHES,
                                   tn_onnx_flag(n, "mark", false)};
    tn_value *patterns = tn_onnx_string_scalar(n, "tokenexp", "(?s)."); /* each character */
    tn_value *separators = tn_onnx_string_vector(n, "separators");
    const size_t count = separators && tn_onnx_ok(n->reader) ? tn_value_count(separators) : 0;
    if (count > 1 || (count == 1 && ((const tn_string *)separators->data)->size > 0)) {
        attrs.by = TN_SPLIT_AT_MATCHES;
        patterns = separators;
    }
    split(n, &attrs, patterns, tn_onnx_string_scalar(n, "pad_value", ""));
}

static void lower_hash(tn_onnx_node *n) {
    tn_value *y = TN_EMIT(n->e, MURMUR_HASH, &(tn_hash_attrs){tn_onnx_int(n, "seed", 0)}, n->in[0]);
    n->out[0] =
        tn_onnx_flag(n, "positive", true) ? y : TN_EMIT(n->e, BITCAST, &(tn_cast_attrs){TN_I32}, y);
}

static tn_value *in_case(tn_emitter *e, tn_value *x, bool upper) {
    return TN_EMIT(e, STRING_CASE, &(tn_string_case_attrs){upper}, x);
}

/* If no word is left, one empty string is. */
static tn_value *drop_words(tn_emitter *e, tn_value *x, tn_value *dropped, bool heeds_case) {
    tn_value *words = flatten(e, x);
    tn_value *same =
        BINARY(e, EQUAL, unsqueeze(e, heeds_case ? words : in_case(e, words, false), 1),
               heeds_case ? dropped : in_case(e, dropped, false));
    tn_value *kept = UNARY(e, NOT, reduce(e, TN_REDUCE_MAX, same, TN_EMIT_INTS(e, 1), false));
    tn_value *none = UNARY(e, NOT, reduce(e, TN_REDUCE_MAX, kept, NULL, true));
    tn_value *places = flatten(e, UNARY(e, NON_ZERO, CONCAT(e, 0, kept, none)));
    words = gather(e, CONCAT(e, 0, words, as_vector(e, literal(e, ""))), places, 0);
    return reshape(e, words, CONCAT(e, 0, dims_of(e, x, 0, -1), shape_of(e, words)));
}

static void lower_normalizer(tn_onnx_node *n) {
    enum {
        NONE,
        LOWER,
        UPPER
    };
    const int32_t change = tn_onnx_choice(n, "case_change_action", "NONE,LOWER,UPPER");
    const bool heeds_case = tn_onnx_flag(n, "is_case_sensitive", false);
    tn_value *dropped = tn_onnx_string_vector(n, "stopwords"), *y = n->in[0];
    tn_onnx_dismiss(n, "locale"); /* Unicode's own mappings serve every one */
    if (dropped && tn_value_count(dropped) > 0)
        y = drop_words(n->e, y, dropped, heeds_case);
    n->out[0] = change == NONE ? y : in_case(n->e, y, change == UPPER);
}

const tn_onnx_operator tn_onnx_string_operators[] = {
    {"RegexFullMatch", lower_full_match, 1},
    {"StringConcat", lower_concat, 2},
    {"StringNormalizer", lower_normalizer, 1},
    {"StringSplit", lower_split, 1},
    {0},
};

const tn_onnx_operator tn_onnx_microsoft_string_operators[] = {
    {"MurmurHash3", lower_hash, 1},
    {"Tokenizer", lower_tokenizer, 1},
    {0},
};
