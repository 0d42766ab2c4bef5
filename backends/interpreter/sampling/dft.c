/* A mixed-radix transform: a length n with prime factors p costs n * (the sum of the p). */
#include "interpreter/sampling/sampling.h"

typedef struct complex_number {
    double real, imaginary;
} complex_number;

typedef struct transform {
    const tn_kernel_call *k;
    int64_t length;
    complex_number *roots; /* of unity, in the direction of the transform */
    complex_number *line, *spare;
    int64_t work;
} transform;

static int32_t transformed_axis(const tn_kernel_call *k) {
    return tn_axis_resolve(((const tn_dft_attrs *)k->attrs)->axis, k->inputs[0]->shape.rank);
}

static int64_t transform_length(const tn_kernel_call *k) {
    const tn_dft_attrs *attrs = k->attrs;
    if (tn_kernel_input(k, 1))
        return tn_value_integer(k->inputs[1], 0);
    return (attrs->inverse ? k->outputs[0] : k->inputs[0])->shape.dims[transformed_axis(k)];
}

size_t tn_dft_scratch(const tn_kernel_call *k) {
    return tn_scratch_size(3 * transform_length(k), sizeof(complex_number));
}

/* Exact on the axes, so that what should cancel does. */
static complex_number root_of_unity(int64_t index, int64_t length, bool inverse) {
    const double angle = acos(0) * (double)(4 * index % length) / (double)length;
    complex_number root = {cos(angle), sin(angle)};
    for (int64_t quarter = 4 * index / length; quarter > 0; quarter--)
        root = (complex_number){-root.imaginary, root.real};
    return (complex_number){root.real, inverse ? root.imaginary : -root.imaginary};
}

static int64_t smallest_factor(int64_t n) {
    for (int64_t factor = 2; factor * factor <= n; factor++)
        if (n % factor == 0)
            return factor;
    return n;
}

/* The line holds `groups * radix` interleaved transforms. Joins them, `radix` at a time. */
static tn_status join(transform *t, int64_t radix, int64_t groups) {
    const int64_t part = t->length / groups / radix;
    for (int64_t bin = 0; bin < part * radix; bin++) {
        for (int64_t group = 0; group < groups; group++) {
            const complex_number *terms = t->line + bin % part * radix * groups + group;
            complex_number sum = terms[0];
            for (int64_t i = 1, turn = 0; i < radix; i++) {
                turn += bin * groups;
                turn -= turn >= t->length ? t->length : 0;
                const complex_number a = terms[i * groups];
                const complex_number b = t->roots[turn];
                sum.real += a.real * b.real - a.imaginary * b.imaginary;
                sum.imaginary += a.real * b.imaginary + a.imaginary * b.real;
            }
            t->spare[bin * groups + group] = sum;
        }
        TN_TRY(tn_pace(t->k, &t->work, groups * radix));
    }
    complex_number *joined = t->spare;
    t->spare = t->line;
    t->line = joined;
    return TN_OK;
}

/* Reads the `count` numbers at `first`, `first + stride` and so on. */
static void load_line(const transform *t, int64_t first, int64_t stride, int64_t count) {
    const tn_dft_attrs *attrs = t->k->attrs;
    const tn_value *x = t->k->inputs[0];
    const int64_t parts = x->shape.dims[x->shape.rank - 1];
    for (int64_t i = 0; i < t->length; i++) {
        const bool mirrored = attrs->inverse && attrs->one_sided && 2 * i > t->length;
        const int64_t source = mirrored ? t->length - i : i;
        t->line[i] = (complex_number){0, 0};
        if (source >= count)
            continue;
        const int64_t at = (first + source * stride) * parts;
        t->line[i].real = tn_real_load(x, at);
        if (parts == 2)
            t->line[i].imaginary = (mirrored ? -1 : 1) * tn_real_load(x, at + 1);
    }
}

static void store_line(const transform *t, int64_t first, int64_t stride, int64_t count) {
    tn_value *y = t->k->outputs[0];
    const int64_t parts = y->shape.dims[y->shape.rank - 1];
    const double divisor = ((const tn_dft_attrs *)t->k->attrs)->inverse ? (double)t->length : 1;
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = (first + i * stride) * parts;
        tn_real_store(y, at, t->line[i].real / divisor);
        if (parts == 2)
            tn_real_store(y, at + 1, t->line[i].imaginary / divisor);
    }
}

tn_status tn_run_dft(const tn_kernel_call *k) {
    const int64_t length = transform_length(k);
    complex_number *scratch = k->scratch;
    transform t = {k, length, scratch, scratch + length, scratch + 2 * length};
    for (int64_t i = 0; i < length; i++)
        t.roots[i] = root_of_unity(i, length, ((const tn_dft_attrs *)k->attrs)->inverse);

    const tn_shape *shape = &k->outputs[0]->shape;
    const int32_t axis = transformed_axis(k);
    const int64_t taken = k->inputs[0]->shape.dims[axis];
    const int64_t given = shape->dims[axis];
    int64_t inner = 1;
    for (int32_t i = axis + 1; i < shape->rank - 1; i++)
        inner *= shape->dims[i];
    const int64_t lines = tn_shape_count(shape) / shape->dims[shape->rank - 1] / given;
    for (int64_t line = 0; line < lines; line++) {
        load_line(&t, line / inner * taken * inner + line % inner, inner, taken);
        for (int64_t groups = length; groups > 1;) {
            const int64_t radix = smallest_factor(groups);
            groups /= radix;
            TN_TRY(join(&t, radix, groups));
        }
        store_line(&t, line / inner * given * inner + line % inner, inner, given);
    }
    return TN_OK;
}
