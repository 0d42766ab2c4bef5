/* The string operators that work on bytes. */
#include "common/loops.h"
#include "interpreter/tabular/tabular.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static tn_status join(const tn_kernel_call *k, tn_string a, tn_string b, tn_string *joined) {
    char *bytes = k->call->host->allocate_text(k->call, a.size + b.size, k->err);
    if (!bytes)
        return TN_ERROR_MEMORY;
    memcpy(bytes, a.data, a.size);
    memcpy(bytes + a.size, b.data, b.size);
    *joined = (tn_string){bytes, a.size + b.size};
    return TN_OK;
}

tn_status tn_run_string_pairs(const tn_kernel_call *k) {
    const tn_value *y = k->outputs[0];
    const tn_shape *shapes[] = {&k->inputs[0]->shape, &k->inputs[1]->shape};
    size_t written = 0;
    int64_t work = 0;
    tn_loops loops;
    tn_cursor at;
    tn_loops_broadcast(&loops, &y->shape, shapes, TN_LENGTH(shapes));
    const tn_loop *row = tn_loops_row(&loops);
    for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops)) {
        for (ptrdiff_t i = 0; i < row->count; i++, written++) {
            const tn_string a = tn_string_at(k->inputs[0], at.offsets[0] + i * row->strides[0]);
            const tn_string b = tn_string_at(k->inputs[1], at.offsets[1] + i * row->strides[1]);
            if (y->dtype == TN_STRING)
                TN_TRY(join(k, a, b, (tn_string *)y->data + written));
            else
                ((bool *)y->data)[written] =
                    (a.size == b.size && !memcmp(a.data, b.data, a.size)) ==
                    (k->node->op == TN_OP_EQUAL);
            TN_TRY(tn_pace(k, &work, (int64_t)a.size));
        }
    }
    return TN_OK;
}

/* ---- Numbers ---- */

/* A terminated copy, in which the first `from` is `to`. */
static tn_status swap_mark(const tn_kernel_call *k, tn_string text, const char *from,
                           const char *to, tn_string *swapped) {
    TN_TRY(join(k, text, (tn_string){"", 1}, swapped));
    const char *mark = strcmp(from, to) != 0 ? strstr(swapped->data, from) : NULL;
    if (mark) {
        const size_t before = (size_t)(mark - swapped->data), after = before + strlen(from);
        const tn_string rest = {swapped->data + after, swapped->size - after};
        TN_TRY(join(k, (tn_string){text.data, before}, (tn_string){to, strlen(to)}, swapped));
        TN_TRY(join(k, *swapped, rest, swapped));
    }
    swapped->size--;
    return TN_OK;
}

/* Spelled as ONNX Runtime does. */
static tn_status print_number(const tn_kernel_call *k, size_t index, const char *decimal) {
    const tn_value *x = k->inputs[0];
    const double real = x->dtype == TN_F64 ? ((const double *)x->data)[index] : 0;
    char text[32];
    if (x->dtype == TN_I64)
        snprintf(text, sizeof text, "%lld", (long long)tn_value_integer(x, index));
    else if (x->dtype == TN_U64)
        snprintf(text, sizeof text, "%llu", (unsigned long long)((const uint64_t *)x->data)[index]);
    else if (isfinite(real))
        snprintf(text, sizeof text, "%.8g", real);
    else
        snprintf(text, sizeof text, "%s", isnan(real) ? "NaN" : real < 0 ? "-INF" : "INF");
    return swap_mark(k, (tn_string){text, strlen(text)}, decimal, ".",
                     (tn_string *)k->outputs[0]->data + index);
}

static tn_status parse_number(const tn_kernel_call *k, size_t index, const char *decimal) {
    const tn_value *y = k->outputs[0];
    const tn_string given = tn_string_at(k->inputs[0], index);
    tn_string text = {0};
    TN_TRY(swap_mark(k, given, ".", decimal, &text));
    char *end;
    const double real = strtod(text.data, &end);
    bool valid = end > text.data && end + strspn(end, " \t\r\n") == text.data + text.size &&
                 (*decimal == '.' || !memchr(given.data, *decimal, given.size));
    if (y->dtype == TN_F64) {
        ((double *)y->data)[index] = real;
    } else {
        errno = 0;
        const bool is_signed = y->dtype == TN_I64;
        const int64_t whole =
            is_signed ? strtoll(text.data, &end, 10) : (int64_t)strtoull(text.data, &end, 10);
        const bool is_exact = !*end && !errno;
        valid &= (is_exact || fabs(real) < 0x1p63) && (is_signed || real > -1);
        ((int64_t *)y->data)[index] = is_exact || !valid ? whole : (int64_t)real;
    }
    return valid ? TN_OK
                 : TN_KERNEL_FAIL(k, "\"%.*s\" is not a number that fits %s",
                                  given.size < 60 ? (int)given.size : 60, given.data,
                                  tn_dtype_name(y->dtype));
}

/* The C library spells numbers with the decimal mark of the application's locale. */
tn_status tn_run_string_cast(const tn_kernel_call *k) {
    char half[16];
    snprintf(half, sizeof half, "%.1f", 0.5);
    half[strlen(half) - 1] = '\0';
    const char *decimal = half + 1;
    for (size_t i = 0, count = tn_value_count(k->inputs[0]); i < count; i++)
        TN_TRY((k->inputs[0]->dtype == TN_STRING ? parse_number : print_number)(k, i, decimal));
    return TN_OK;
}

/* ---- Splitting ---- */

static bool is_space(char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static bool may_cut(const tn_kernel_call *k, const tn_string_pieces *pieces) {
    return pieces->count < (uint64_t)((const tn_string_split_attrs *)k->attrs)->most_cuts;
}

static void cut_at_spaces(const tn_kernel_call *k, tn_string text, tn_string_pieces *pieces) {
    const char *at = text.data, *end = at + text.size;
    while (end > at && is_space(end[-1]))
        end--;
    while (at < end) {
        while (is_space(*at))
            at++;
        const char *start = at;
        while (at < end && !(is_space(*at) && may_cut(k, pieces)))
            at++;
        tn_add_piece(pieces, start, at);
    }
}

static tn_status cut_at_delimiter(const tn_kernel_call *k, void *context, tn_string text,
                                  tn_string_pieces *pieces) {
    (void)context;
    const tn_string delimiter = tn_string_at(k->inputs[1], 0);
    if (delimiter.size == 0 || text.size == 0) {
        cut_at_spaces(k, text, pieces);
        return TN_OK;
    }
    const char *start = text.data, *end = start + text.size;
    for (const char *at = start; (size_t)(end - at) >= delimiter.size && may_cut(k, pieces);) {
        if (memcmp(at, delimiter.data, delimiter.size) == 0) {
            tn_add_piece(pieces, start, at);
            start = at += delimiter.size;
        } else {
            at++;
        }
    }
    tn_add_piece(pieces, start, end);
    return TN_OK;
}

tn_status tn_split_strings(const tn_kernel_call *k, tn_cutter *cut, void *context) {
    const tn_value *x = k->inputs[0];
    const size_t count = tn_value_count(x);
    size_t most = 0;
    int64_t work = 0;
    for (size_t i = 0; i < count; i++) {
        tn_string_pieces pieces = {0};
        TN_TRY(cut(k, context, tn_string_at(x, i), &pieces));
        TN_TRY(tn_pace(k, &work, (int64_t)tn_string_at(x, i).size));
        most = pieces.count > most ? pieces.count : most;
    }
    const size_t marks = most > 0 && ((const tn_string_split_attrs *)k->attrs)->marks;
    const size_t width = most + 2 * marks;
    tn_shape shape = x->shape;
    TN_TRY(k->call->host->resize_output(k->call, k->outputs[1], &shape, k->err));
    shape.dims[shape.rank++] = (int64_t)width;
    TN_TRY(k->call->host->resize_output(k->call, k->outputs[0], &shape, k->err));
    for (size_t i = 0; i < count; i++) {
        tn_string *row = width ? (tn_string *)k->outputs[0]->data + i * width : NULL;
        tn_string_pieces pieces = {row ? row + marks : NULL};
        TN_TRY(cut(k, context, tn_string_at(x, i), &pieces));
        ((int64_t *)k->outputs[1]->data)[i] = (int64_t)pieces.count;
        for (size_t j = marks + pieces.count; j < width; j++)
            row[j] = tn_string_at(k->inputs[2], 0);
        if (marks && row) {
            row[0] = (tn_string){"\2", 1};
            row[1 + pieces.count] = (tn_string){"\3", 1};
        }
    }
    return TN_OK;
}

tn_status tn_run_string_split(const tn_kernel_call *k) {
    return ((const tn_string_split_attrs *)k->attrs)->by == TN_SPLIT_AT_DELIMITER
               ? tn_split_strings(k, cut_at_delimiter, NULL)
               : tn_split_by_patterns(k);
}
