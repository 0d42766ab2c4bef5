/* The fused operators of mobile and embedded models. */
#include "ops/operands.h"

#include <math.h>

/* What an operand must be. Its dimensions are given by letters, and a letter has one length
 * throughout a node. */
typedef struct operand_rule {
    const char *what;
    tn_dtype dtype;
    const char *dims;
    bool scaled; /* it has one scale */
} operand_rule;

typedef struct lengths {
    int64_t of['Z' - 'A' + 1];
} lengths;

static int64_t *length_of(lengths *known, char letter) {
    return &known->of[letter - 'A'];
}

static lengths no_lengths(void) {
    lengths known;
    for (size_t i = 0; i < TN_LENGTH(known.of); i++)
        known.of[i] = TN_UNKNOWN;
    return known;
}

/* An absent operand passes. */
static tn_status check_operand(const tn_configure *c, size_t index, operand_rule rule,
                               lengths *known) {
    const tn_value *value = tn_in(c, index);
    if (!value)
        return TN_OK;
    const int32_t rank = (int32_t)strlen(rule.dims);
    TN_TRY(tn_check_dtype(c, rule.what, value, rule.dtype));
    TN_TRY(tn_check_rank(c, rule.what, value, rank, rank));
    if (rule.scaled && (!value->quant || value->quant->count != 1))
        return tn_invalid(c, "%s must be quantized with one scale", rule.what);
    for (int32_t axis = 0; axis < rank; axis++) {
        int64_t *length = length_of(known, rule.dims[axis]);
        if (!tn_dims_agree(*length, tn_dim(value, axis)))
            return tn_invalid(c, "axis %d of %s %pV should have length %lld", (int)axis, rule.what,
                              (const void *)value, (long long)*length);
        if (*length == TN_UNKNOWN)
            *length = tn_dim(value, axis);
    }
    return TN_OK;
}

static tn_status check_operands(const tn_configure *c, const operand_rule *rules, size_t count,
                                lengths *known) {
    for (size_t i = 0; i < count; i++)
        TN_TRY(check_operand(c, i, rules[i], known));
    return TN_OK;
}

static tn_status set_output(const tn_configure *c, size_t index, tn_dtype dtype, const char *dims,
                            lengths *known) {
    tn_shape shape = {(int32_t)strlen(dims)};
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = *length_of(known, dims[axis]);
    return tn_set_output(c, index, dtype, &shape);
}

/* That `product` is the length `a` times the length `b`, as far as they are known. */
static tn_status check_product(const tn_configure *c, const char *what, int64_t product, int64_t a,
                               int64_t b) {
    int64_t expected;
    TN_TRY(tn_dims_multiply(c, a, b, &expected));
    if (!tn_dims_agree(product, expected))
        return tn_invalid(c, "%s should be %lld, and are %lld", what, (long long)expected,
                          (long long)product);
    return TN_OK;
}

/* ---- Integer recurrent layers ---- */

enum {
    LSTM_PEEPHOLES = 9,
    LSTM_PROJECTION = 16,
    LSTM_CELL = 19,
    LSTM_NORM_SCALES = 20
};

/* A run of `count` inputs. Where there is one for each gate, the input gate's comes first. */
typedef struct lstm_group {
    uint8_t first, count;
    bool optional;
    operand_rule rule;
} lstm_group;

static tn_status check_lstm_group(const tn_configure *c, const lstm_group *group, lengths *known) {
    const bool coupled = !tn_in(c, 1);
    const bool wanted = !group->optional || tn_in(c, group->first + group->count - 1U);
    for (size_t i = 0; i < group->count; i++) {
        const bool unused = group->count > 1 && i == 0 && coupled;
        if (!unused && wanted != (tn_in(c, group->first + i) != NULL))
            return tn_invalid(c, "input %zu (%s) is %s", group->first + i, group->rule.what,
                              wanted ? "missing" : "given for only some gates");
        TN_TRY(check_operand(c, group->first + i, group->rule, known));
    }
    return TN_OK;
}

static tn_status configure_integer_lstm(const tn_configure *c) {
    const tn_integer_lstm_attrs *attrs = c->node->attrs;
    const bool wide = tn_in(c, 0)->dtype == TN_I16;
    const tn_dtype stored = wide ? TN_I16 : TN_I8, bias = wide ? TN_I64 : TN_I32;
    const bool projects = tn_in(c, LSTM_PROJECTION) != NULL;
    const lstm_group groups[] = {
        {0, 1, false, {"x", stored, attrs->batch_major ? "BTI" : "TBI", true}},
        {1, 4, false, {"weights", TN_I8, "HI", true}},
        {5, 4, false, {"recurrent weights", TN_I8, projects ? "HP" : "HH", true}},
        {LSTM_PEEPHOLES, 3, true, {"peepholes", TN_I16, "H", true}},
        {12, 4, false, {"bias", bias, "H"}},
        {LSTM_PROJECTION, 1, true, {"projection", TN_I8, "PH", true}},
        {17, 1, true, {"projection bias", bias, "P"}},
        {18, 1, false, {"h", stored, projects ? "BP" : "BH", true}},
        {LSTM_CELL, 1, false, {"c", TN_I16, "BH", true}},
        {LSTM_NORM_SCALES, 4, true, {"norm scales", TN_I16, "H", true}},
    };
    lengths known = no_lengths();
    for (size_t i = 0; i < TN_LENGTH(groups); i++)
        TN_TRY(check_lstm_group(c, &groups[i], &known));
    const float cell_scale = tn_in(c, LSTM_CELL)->quant->scales[0], exponent = log2f(cell_scale);
    if (!(exponent > -15.5F && exponent < -2.5F && fabsf(exponent - roundf(exponent)) < 1e-3F))
        return tn_invalid(c, "c's scale is %g, and must be a power of two from 2^-15 to 2^-3",
                          (double)cell_scale);
    if (attrs->hidden_zero_point < INT16_MIN || attrs->hidden_zero_point > INT16_MAX)
        return tn_invalid(c, "the hidden zero point is out of range");
    if (!projects)
        *length_of(&known, 'P') = *length_of(&known, 'H');
    TN_TRY(set_output(c, 0, stored, attrs->batch_major ? "BTP" : "TBP", &known));
    TN_TRY(set_output(c, 1, stored, "BP", &known));
    return set_output(c, 2, TN_I16, "BH", &known);
}

static tn_status configure_integer_lstm_cell(const tn_configure *c) {
    static const operand_rule rules[] = {{"x", TN_U8, "BI"},
                                         {"weights", TN_U8, "GI", true},
                                         {"bias", TN_I32, "G", true},
                                         {"c", TN_I16, "BH"}};
    lengths known = no_lengths();
    TN_TRY(check_operands(c, rules, TN_LENGTH(rules), &known));
    TN_TRY(
        check_product(c, "the weights' rows", *length_of(&known, 'G'), 4, *length_of(&known, 'H')));
    TN_TRY(set_output(c, 0, TN_U8, "BH", &known));
    TN_TRY(set_output(c, 1, TN_I16, "BH", &known));
    return set_output(c, 2, TN_I16, "BG", &known);
}

static tn_status configure_integer_svdf(const tn_configure *c) {
    const int64_t rank = ((const tn_svdf_attrs *)c->node->attrs)->rank;
    const tn_dtype state = tn_in(c, 3)->dtype == TN_I8 ? TN_I8 : TN_I16;
    const operand_rule rules[] = {{"x", TN_I8, "BI", true},
                                  {"feature weights", TN_I8, "FI", true},
                                  {"time weights", state, "FM", true},
                                  {"state", state, "BS", true},
                                  {"bias", TN_I32, "U"}};
    lengths known = no_lengths();
    TN_TRY(check_operands(c, rules, TN_LENGTH(rules), &known));
    const int64_t filters = *length_of(&known, 'F'), memory = *length_of(&known, 'M');
    int64_t *units = length_of(&known, 'U');
    if (rank <= 0 || memory == 0)
        return tn_invalid(c, "the rank and the memory must be positive");
    if (*units == TN_UNKNOWN && filters != TN_UNKNOWN)
        *units = filters / rank;
    TN_TRY(check_product(c, "the filters", filters, *units, rank));
    TN_TRY(check_product(c, "the state's columns", *length_of(&known, 'S'), filters, memory));
    TN_TRY(set_output(c, 0, TN_I8, "BU", &known));
    TN_TRY(set_output(c, 1, state, "BS", &known));
    if (!tn_out(c, 0)->quant)
        return tn_invalid(c, "y must be quantized");
    return TN_OK;
}

/* ---- Boxes ---- */

/* A count that is an input, once it is known. */
static tn_status read_count(const tn_configure *c, const char *what, size_t index, int64_t *count) {
    TN_TRY(tn_check_list(c, what, tn_in(c, index), 1));
    TN_TRY(tn_check_sizes(c, what, tn_in(c, index)));
    *count = tn_list_item(tn_in(c, index), 0);
    return TN_OK;
}

static tn_status configure_select_boxes(const tn_configure *c) {
    static const operand_rule rules[] = {{"boxes", TN_F32, "NC"}, {"scores", TN_F32, "N"}};
    static const char *const numbers[] = {"overlap threshold", "score threshold", "sigma"};
    lengths known = no_lengths();
    *length_of(&known, 'C') = 4;
    TN_TRY(check_operands(c, rules, TN_LENGTH(rules), &known));
    TN_TRY(read_count(c, "limit", 2, length_of(&known, 'L')));
    for (size_t i = 0; i < TN_LENGTH(numbers); i++) {
        TN_TRY(tn_check_dtype(c, numbers[i], tn_in(c, 3 + i), TN_F32));
        TN_TRY(tn_check_count(c, numbers[i], tn_in(c, 3 + i), 1));
    }
    TN_TRY(tn_check_index_type(c, TN_I32, *length_of(&known, 'N')));
    TN_TRY(set_output(c, 0, TN_I32, "L", &known));
    TN_TRY(set_output(c, 1, TN_F32, "L", &known));
    return set_output(c, 2, TN_I32, "", &known);
}

static tn_status configure_detect(const tn_configure *c) {
    static const operand_rule rules[] = {
        {"offsets", TN_F32, "BNE"}, {"scores", TN_F32, "BNK"}, {"anchors", TN_F32, "NC"}};
    const tn_detect_attrs *attrs = c->node->attrs;
    lengths known = no_lengths();
    *length_of(&known, 'B') = 1;
    *length_of(&known, 'C') = 4;
    TN_TRY(check_operands(c, rules, TN_LENGTH(rules), &known));
    const int64_t encoded = *length_of(&known, 'E'), scored = *length_of(&known, 'K');
    if (attrs->classes <= 0 || attrs->max_detections < 0 || attrs->classes_per_detection <= 0 ||
        (attrs->per_class && attrs->detections_per_class <= 0))
        return tn_invalid(c, "the counts of classes and detections must be positive");
    if (encoded != TN_UNKNOWN && encoded < 4)
        return tn_invalid(c, "a box needs 4 offsets, and has %lld", (long long)encoded);
    if (scored != TN_UNKNOWN && scored != attrs->classes && scored - 1 != attrs->classes)
        return tn_invalid(c, "a box has %lld scores for %lld classes", (long long)scored,
                          (long long)attrs->classes);
    TN_TRY(tn_check_index_type(c, TN_I32, *length_of(&known, 'N')));
    TN_TRY(tn_dims_multiply(c, attrs->max_detections, attrs->classes_per_detection,
                            length_of(&known, 'D')));
    TN_TRY(set_output(c, 0, TN_F32, "BDC", &known));
    TN_TRY(set_output(c, 1, TN_F32, "BD", &known));
    TN_TRY(set_output(c, 2, TN_F32, "BD", &known));
    return set_output(c, 3, TN_F32, "B", &known);
}

/* ---- Hashes and random numbers ---- */

static tn_status configure_hash_signs(const tn_configure *c) {
    const tn_value *x = tn_in(c, 1);
    TN_TRY(tn_check_dtype(c, "seeds", tn_in(c, 0), TN_F32));
    TN_TRY(tn_check_rank(c, "x", x, 1, TN_MAX_RANK));
    if (tn_dtype_size(x->dtype) == 0)
        return tn_invalid(c, "x must have whole bytes for elements");
    lengths known = no_lengths();
    *length_of(&known, 'N') = tn_dim(x, 0);
    TN_TRY(check_operand(c, 2, (operand_rule){"weights", TN_F32, "N"}, &known));
    return tn_set_output(c, 0, TN_I32, &tn_in(c, 0)->shape);
}

/* The last input is the position in the stream, and the second output is the next. */
static tn_status configure_position(const tn_configure *c, lengths *known) {
    TN_TRY(
        check_operand(c, c->node->input_count - 1, (operand_rule){"position", TN_I64, ""}, known));
    return set_output(c, 1, TN_I64, "", known);
}

static tn_status configure_philox(const tn_configure *c) {
    const tn_value *dims = tn_in(c, 0);
    tn_shape shape;
    TN_TRY(tn_check_list(c, "shape", dims, TN_UNKNOWN));
    TN_TRY(tn_check_sizes(c, "shape", dims));
    TN_TRY(tn_shape_of_rank(c, tn_list_length(dims), &shape));
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = tn_list_item(dims, (size_t)axis);
    TN_TRY(tn_set_output(c, 0, TN_F32, &shape));
    lengths known = no_lengths();
    return configure_position(c, &known);
}

static tn_status configure_multinomial(const tn_configure *c) {
    lengths known = no_lengths();
    TN_TRY(check_operand(c, 0, (operand_rule){"logits", TN_F32, "BC"}, &known));
    if (*length_of(&known, 'C') == 0)
        return tn_invalid(c, "there are no classes to draw from");
    TN_TRY(read_count(c, "count", 1, length_of(&known, 'N')));
    TN_TRY(set_output(c, 0, TN_I64, "BN", &known));
    return configure_position(c, &known);
}

const tn_configure_row tn_mobile_rows[] = {
    TN_CONFIGURE(INTEGER_LSTM, configure_integer_lstm),
    TN_CONFIGURE(INTEGER_LSTM_CELL, configure_integer_lstm_cell),
    TN_CONFIGURE(INTEGER_SVDF, configure_integer_svdf),
    TN_CONFIGURE(SELECT_BOXES, configure_select_boxes),
    TN_CONFIGURE(DETECT, configure_detect),
    TN_CONFIGURE(HASH_SIGNS, configure_hash_signs),
    TN_CONFIGURE(PHILOX, configure_philox),
    TN_CONFIGURE(MULTINOMIAL, configure_multinomial),
    {0},
};
