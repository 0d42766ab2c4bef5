/* The operators of ai.onnx.ml that prepare features and translate labels. */
#include "base/text.h"
#include "formats/onnx/lower/classic.h"
#include "ops/lookup.h"

#include <math.h>

tn_value *tn_onnx_tensor_vector(const tn_onnx_node *n, const char *name) {
    const tn_proto tensor = tn_proto_child(tn_onnx_attribute(n, name), ATTRIBUTE_TENSOR);
    if (!tensor.data)
        return NULL;
    tn_value *value = tn_onnx_constant(n->reader, tensor, "");
    return tn_onnx_reshape_to(n->e, value, 1, (const int64_t[]){(int64_t)tn_value_count(value)});
}

/* Writers leave the lists that they do not use absent or empty. */
static tn_value *first_filled(tn_value *a, tn_value *b) {
    return a && (tn_value_count(a) || !b) ? a : b;
}

tn_value *tn_onnx_labels(const tn_onnx_node *n, const char *strings, const char *ints) {
    tn_value *labels = first_filled(tn_onnx_string_vector(n, strings), tn_onnx_int_vector(n, ints));
    return labels ? labels : tn_onnx_invalid(n, "it needs %s or %s", strings, ints);
}

tn_value *tn_onnx_feature_rows(const tn_onnx_node *n, tn_value *x, tn_dtype dtype) {
    x = cast(n->e, x, dtype);
    if (x->shape.rank == 2)
        return x;
    return x->shape.rank > 2 ? tn_onnx_to_matrix(n->e, x, 1)
                             : tn_onnx_to_matrix(n->e, as_vector(n->e, x), -1);
}

/* ---- Numbers ---- */

static void lower_scaler(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *offset = tn_onnx_float_vector(n, "offset"), *scale = tn_onnx_float_vector(n, "scale");
    tn_value *y = widen(e, n->in[0]);
    y = offset ? BINARY(e, SUB, y, cast(e, offset, y->dtype)) : y;
    n->out[0] = cast(e, scale ? BINARY(e, MUL, y, cast(e, scale, y->dtype)) : y, TN_F32);
}

static void lower_normalizer(tn_onnx_node *n) {
    enum {
        MAX,
        L1,
        L2
    };
    tn_emitter *e = n->e;
    const int32_t norm = tn_onnx_choice(n, "norm", "MAX,L1,L2");
    tn_value *x = cast(e, n->in[0], TN_F32);
    tn_value *terms = norm == MAX ? x : norm == L1 ? UNARY(e, ABS, x) : UNARY(e, SQUARE, x);
    tn_value *size =
        reduce(e, norm == MAX ? TN_REDUCE_MAX : TN_REDUCE_SUM, terms, TN_EMIT_INTS(e, -1), true);
    size = norm == L2 ? UNARY(e, SQRT, size) : size;
    n->out[0] =
        BINARY(e, DIV, x, choose(e, BY_NUMBER(e, EQUAL, size, 0), number_like(e, x, 1), size));
}

static void lower_binarizer(tn_onnx_node *n) {
    tn_value *above =
        BY_NUMBER(n->e, GREATER, widen(n->e, n->in[0]), tn_onnx_float(n, "threshold", 0));
    n->out[0] = cast(n->e, above, n->in[0]->dtype);
}

static void lower_imputer(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *values = first_filled(tn_onnx_float_vector(n, "imputed_value_floats"),
                                    tn_onnx_int_vector(n, "imputed_value_int64s"));
    const float real = tn_onnx_float(n, "replaced_value_float", 0);
    tn_value *whole = TN_EMIT_INTS(e, tn_onnx_int(n, "replaced_value_int64", 0));
    if (!values) {
        tn_onnx_invalid(n, "it has no imputed values");
        return;
    }
    tn_value *missing = values->dtype == TN_I64 ? BINARY(e, EQUAL, x, cast(e, whole, x->dtype))
                        : isnan(real)           ? BINARY(e, NOT_EQUAL, x, x)
                                                : BY_NUMBER(e, EQUAL, x, real);
    n->out[0] = choose(e, missing, cast(e, values, x->dtype), x);
}

static void lower_array_feature_extractor(tn_onnx_node *n) {
    tn_value *y = gather(n->e, n->in[0], flatten(n->e, n->in[1]), -1);
    n->out[0] = tn_onnx_rank(n, n->in[0]) == 1 ? unsqueeze(n->e, y, 0) : y;
}

/* Each input is cut, or padded with zeros, to its width. */
static void lower_feature_vectorizer(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_ints widths = tn_onnx_ints(n, "inputdimensions");
    tn_value **parts = tn_onnx_scratch(n->reader, n->input_count, sizeof *parts);
    if (widths.count != n->input_count)
        tn_onnx_invalid(n, "inputdimensions needs a width for each input");
    for (size_t i = 0; tn_onnx_ok(n->reader) && i < n->input_count; i++) {
        tn_value *x = tn_onnx_feature_rows(n, tn_onnx_required(n, i), TN_F32);
        tn_value *rest = BINARY(e, SUB, TN_EMIT_INTS(e, widths.items[i]), dims_of(e, x, 1, 2));
        tn_value *pads = CONCAT(e, 0, TN_EMIT_INTS(e, 0, 0, 0), rest);
        parts[i] = BINARY(e, PAD, x, reshape(e, pads, TN_EMIT_INTS(e, 2, 2)));
    }
    if (tn_onnx_ok(n->reader))
        n->out[0] = tn_emit(e, TN_OP_CONCAT, &(tn_axis_attrs){1}, NULL, parts, n->input_count);
}

/* ---- Categories ---- */

static void lower_one_hot_encoder(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *categories = tn_onnx_labels(n, "cats_strings", "cats_int64s");
    tn_value *count = integer(e, (int64_t)tn_value_count(categories));
    tn_value *x = n->in[0]->dtype == TN_STRING ? n->in[0] : cast(e, n->in[0], TN_I64);
    tn_value *index = tn_emit_lookup(e, x, categories);
    if (!tn_onnx_flag(n, "zeros", true)) /* an unknown category is then an index out of range */
        index = gather(e, count_to(e, count), index, 0);
    n->out[0] = TN_EMIT(e, ONE_HOT, NULL, index, count, tn_emit_scalar(e, TN_F32, 1),
                        tn_emit_scalar(e, TN_F32, 0));
}

/* For a key that is not there. All the defaults are consumed, since writers give unused ones. */
static tn_value *default_value(const tn_onnx_node *n, tn_dtype dtype) {
    tn_value *tensor = tn_onnx_tensor_vector(n, "default_tensor");
    tn_onnx_dismiss(n, "default_string,default_int64,default_float");
    if (tensor)
        return tensor;
    if (dtype == TN_STRING)
        return tn_onnx_string_scalar(n, "default_string", "_Unused");
    return cast(n->e,
                tn_dtype_is_float(dtype)
                    ? tn_emit_scalar(n->e, TN_F32, tn_onnx_float(n, "default_float", -0.0F))
                    : TN_EMIT_INTS(n->e, tn_onnx_int(n, "default_int64", -1)),
                dtype);
}

static void translate(tn_onnx_node *n, tn_value *keys, tn_value *values) {
    if (!keys || !values)
        tn_onnx_invalid(n, "it needs keys and values");
    else
        n->out[0] = tn_emit_mapping(n->e, n->in[0], keys, values, default_value(n, values->dtype));
}

/* In whichever direction starts at the input's type. */
static void translate_between(tn_onnx_node *n, tn_value *strings, tn_value *ints) {
    const bool from_strings = n->in[0]->dtype == TN_STRING;
    translate(n, from_strings ? strings : ints, from_strings ? ints : strings);
}

static void lower_category_mapper(tn_onnx_node *n) {
    translate_between(n, tn_onnx_string_vector(n, "cats_strings"),
                      tn_onnx_int_vector(n, "cats_int64s"));
}

static tn_value *list_of_any_type(const tn_onnx_node *n, const char *stem) {
    static const struct {
        char suffix[8];
        tn_value *(*read)(const tn_onnx_node *n, const char *name);
    } forms[] = {{"tensor", tn_onnx_tensor_vector},
                 {"strings", tn_onnx_string_vector},
                 {"int64s", tn_onnx_int_vector},
                 {"floats", tn_onnx_float_vector}};
    tn_value *list = NULL;
    for (size_t i = 0; i < TN_LENGTH(forms); i++) {
        char name[24];
        tn_format(name, sizeof name, "%s_%s", stem, forms[i].suffix);
        list = first_filled(list, forms[i].read(n, name));
    }
    return list;
}

/* 0, 1, ... count - 1. */
static tn_value *constant_range(tn_emitter *e, int64_t count) {
    tn_value *range = tn_emit_new_constant(e, &(tn_type){TN_I64, .shape = {1, {count}}});
    for (int64_t i = 0; e->status == TN_OK && i < count; i++)
        ((int64_t *)range->data)[i] = i;
    return range;
}

static void lower_label_encoder(tn_onnx_node *n) {
    tn_value *classes = tn_onnx_string_vector(n, "classes_strings"); /* of the first version */
    if (classes)
        translate_between(n, classes, constant_range(n->e, (int64_t)tn_value_count(classes)));
    else
        translate(n, list_of_any_type(n, "keys"), list_of_any_type(n, "values"));
}

/* ---- Maps, which are rows with a column for each key; see maps.c ---- */

static void lower_zip_map(tn_onnx_node *n) {
    tn_value *keys = tn_onnx_labels(n, "classlabels_strings", "classlabels_int64s");
    tn_value *shape = TN_EMIT_INTS(n->e, -1, (int64_t)tn_value_count(keys));
    tn_value *rows = tn_onnx_feature_rows(n, n->in[0], TN_F32);
    if (rows->shape.dims[1] != TN_UNKNOWN && rows->shape.dims[1] != (int64_t)tn_value_count(keys))
        tn_onnx_invalid(n, "it has %zu labels for the scores %pV", tn_value_count(keys),
                        (const void *)rows);
    n->out[0] = reshape(n->e, rows, shape);
    tn_onnx_note_keys(n->reader, n->out[0], keys);
}

static void lower_dict_vectorizer(tn_onnx_node *n) {
    tn_value *keys = tn_onnx_labels(n, "string_vocabulary", "int64_vocabulary");
    n->out[0] = UNARY(n->e, IDENTITY, tn_onnx_open_map(n, keys));
}

/* The sparse form has the keys below max_map. The dense one has whichever it is given, in order. */
static void lower_cast_map(tn_onnx_node *n) {
    static const tn_dtype types[] = {TN_F32, TN_STRING, TN_I64};
    const tn_dtype dtype = types[tn_onnx_choice(n, "cast_to", "TO_FLOAT,TO_STRING,TO_INT64")];
    const bool is_sparse = tn_onnx_choice(n, "map_form", "DENSE,SPARSE");
    const int64_t count = tn_onnx_int(n, "max_map", 1);
    tn_value *x = tn_onnx_open_map(n, constant_range(n->e, is_sparse ? count : 0));
    n->out[0] = UNARY(n->e, IDENTITY, cast(n->e, x, dtype));
}

const tn_onnx_operator tn_onnx_feature_operators[] = {
    {"ArrayFeatureExtractor", lower_array_feature_extractor, 2},
    {"Binarizer", lower_binarizer, 1},
    {"CastMap", lower_cast_map, 1},
    {"CategoryMapper", lower_category_mapper, 1},
    {"DictVectorizer", lower_dict_vectorizer, 1},
    {"FeatureVectorizer", lower_feature_vectorizer, 1},
    {"Imputer", lower_imputer, 1},
    {"LabelEncoder", lower_label_encoder, 1},
    {"Normalizer", lower_normalizer, 1},
    {"OneHotEncoder", lower_one_hot_encoder, 1},
    {"Scaler", lower_scaler, 1},
    {"ZipMap", lower_zip_map, 1},
    {0},
};
