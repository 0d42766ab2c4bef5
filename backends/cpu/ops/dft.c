/* DFT. It computes in f64, so that bins which should cancel do so as far as f32 can tell. A length
 * with a large prime factor becomes a convolution of a convenient length (Bluestein's algorithm).
 * An item is a batch of lines, which are interleaved so that each lane follows one. */
#include "common/loops.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/fft.h"
#include "tenon/geometry.h"

#include <math.h>

enum {
    ARRAY_GAP = 72 /* elements between arrays, so that they do not share sets of the cache */
};

typedef struct dft_arguments {
    const tn_cpu_fft_kernels *kernels;
    void *output;
    const void *input;
    bool wide; /* f64, not f32 */
    bool inverse, mirrored;
    size_t lines, inner, batch;
    size_t taken, input_parts;  /* of each line of the input */
    size_t given, output_parts; /* and of the output */
    size_t length;
    size_t size; /* of the transforms that are done: the length, or the convolution's */
    tn_cpu_complexes roots;
    tn_cpu_complexes chirp, filter; /* of the convolution; the filter is transformed */
} dft_arguments;

/* Two lists of numbers, of which each pass reads one and writes the other. */
typedef struct buffers {
    tn_cpu_complexes current, spare;
} buffers;

/* A transform of numbers with their parts swapped is their inverse one, swapped. */
static tn_cpu_complexes swapped(tn_cpu_complexes z) {
    return (tn_cpu_complexes){.real = z.imaginary, .imaginary = z.real};
}

/* 0 if there is none that a pass can take. */
static size_t next_radix(size_t length) {
    if (length % 4 == 0)
        return 4;
    for (size_t radix = 2; radix <= TN_CPU_LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

static void transform(const dft_arguments *a, buffers *b, size_t width) {
    tn_cpu_fft_pass pass = {.groups = a->size, .width = width, .roots = a->roots, .root_step = 1};
    while (pass.groups > 1) {
        pass.radix = next_radix(pass.groups);
        pass.groups /= pass.radix;
        a->kernels->pass(&pass, b->spare, b->current);
        *b = (buffers){.current = b->spare, .spare = b->current};
        pass.width *= pass.radix;
        pass.root_step *= pass.radix;
    }
}

static void convolve(const dft_arguments *a, buffers *b, size_t width) {
    a->kernels->multiply(b->current, a->chirp, a->length, width);
    transform(a, b, width);
    a->kernels->multiply(b->current, a->filter, a->size, width);
    b->current = swapped(b->current);
    transform(a, b, width);
    b->current = swapped(b->current);
    a->kernels->multiply(b->current, a->chirp, a->given, width);
}

/* Where a line starts, in a tensor whose lines have `count` numbers. */
static size_t line_start(const dft_arguments *a, size_t line, size_t count) {
    return line / a->inner * count * a->inner + line % a->inner;
}

static void load_part(const dft_arguments *a, double *to, size_t width, size_t first,
                      size_t count) {
    const size_t step = a->inner * a->input_parts;
    if (a->wide)
        for (size_t i = 0; i < count; i++)
            to[i * width] = ((const double *)a->input)[first + i * step];
    else
        for (size_t i = 0; i < count; i++)
            to[i * width] = ((const float *)a->input)[first + i * step];
}

static void store_part(const dft_arguments *a, const double *from, size_t width, size_t first) {
    const size_t step = a->inner * a->output_parts, count = a->given;
    const double scale = a->inverse ? 1 / (double)a->length : 1;
    if (a->wide)
        for (size_t i = 0; i < count; i++)
            ((double *)a->output)[first + i * step] = from[i * width] * scale;
    else
        for (size_t i = 0; i < count; i++)
            ((float *)a->output)[first + i * step] = (float)(from[i * width] * scale);
}

static void load_lines(const dft_arguments *a, tn_cpu_complexes to, size_t first, size_t width) {
    const size_t count = tn_cpu_min(a->taken, a->mirrored ? a->length / 2 + 1 : a->length);
    const size_t imaginaries = a->input_parts == 2 ? count : 0;
    memset(to.real + count * width, 0, (a->size - count) * width * sizeof(double));
    memset(to.imaginary + imaginaries * width, 0, (a->size - imaginaries) * width * sizeof(double));
    for (size_t line = 0; line < width; line++) {
        const size_t start = line_start(a, first + line, a->taken) * a->input_parts;
        load_part(a, to.real + line, width, start, count);
        load_part(a, to.imaginary + line, width, start + 1, imaginaries);
    }
    for (size_t i = a->length / 2 + 1; a->mirrored && i < a->length; i++) {
        for (size_t line = 0; line < width; line++) {
            to.real[i * width + line] = to.real[(a->length - i) * width + line];
            to.imaginary[i * width + line] = -to.imaginary[(a->length - i) * width + line];
        }
    }
}

static size_t array_size(const dft_arguments *a) {
    return tn_cpu_round_up(tn_cpu_product(a->size, a->batch), 8) + ARRAY_GAP;
}

static void transform_batches(const void *arguments, size_t begin, size_t end, void *scratch) {
    const dft_arguments *a = arguments;
    double *arrays = scratch;
    const size_t size = array_size(a);
    buffers b = {.current = {.real = arrays, .imaginary = arrays + size},
                 .spare = {.real = arrays + 2 * size, .imaginary = arrays + 3 * size}};
    for (size_t item = begin; item < end; item++) {
        const size_t first = item * a->batch, width = tn_cpu_min(a->batch, a->lines - first);
        load_lines(a, a->inverse ? swapped(b.current) : b.current, first, width);
        (a->chirp.real ? convolve : transform)(a, &b, width);
        const tn_cpu_complexes bins = a->inverse ? swapped(b.current) : b.current;
        for (size_t line = 0; line < width; line++) {
            const size_t start = line_start(a, first + line, a->given) * a->output_parts;
            store_part(a, bins.real + line, width, start);
            if (a->output_parts == 2)
                store_part(a, bins.imaginary + line, width, start + 1);
        }
    }
}

/* ---- Planning ---- */

static bool reserve(tn_cpu_plan *plan, tn_cpu_complexes *z, size_t count) {
    z->real = tn_cpu_plan_reserve(plan, count, 2 * sizeof(double));
    z->imaginary = z->real ? z->real + count : NULL;
    return z->real != NULL;
}

/* Sets element `at` to e^(-2 pi i turn / turns), exactly where that lies on an axis. */
static void set_root(tn_cpu_complexes to, size_t at, uint64_t turn, uint64_t turns) {
    const uint64_t quadrant = 4 * turn / turns;
    const double angle = 1.5707963267948966 * (double)(4 * turn % turns) / (double)turns;
    const double cosines[] = {cos(angle), -sin(angle), -cos(angle), sin(angle)};
    to.real[at] = cosines[quadrant];
    to.imaginary[at] = cosines[(quadrant + 1) % 4];
}

static bool has_only_small_factors(size_t length) {
    while (length > 1 && next_radix(length))
        length /= next_radix(length);
    return length == 1;
}

/* A power of two, or three quarters of one. */
static size_t convenient_size(size_t least) {
    size_t size = 4;
    while (size < least && size <= SIZE_MAX / 4)
        size *= 2;
    return size / 4 * 3 >= least ? size / 4 * 3 : size;
}

typedef struct tables {
    dft_arguments *dft;
    buffers filter;
} tables;

static void fill_convolution(dft_arguments *a, buffers b) {
    const uint64_t turns = 2 * (uint64_t)a->length;
    memset(b.current.real, 0, 2 * a->size * sizeof(double));
    for (size_t i = 0; i < a->length; i++) {
        set_root(a->chirp, i, (uint64_t)i * i % turns, turns);
        const size_t places[] = {i < a->given ? i : a->size - i, (a->size - i) % a->size};
        for (size_t side = 0; side < 2; side++) {
            b.current.real[places[side]] = a->chirp.real[i] / (double)a->size;
            b.current.imaginary[places[side]] = -a->chirp.imaginary[i] / (double)a->size;
        }
    }
    transform(a, &b, 1);
    a->filter = b.current;
}

static void fill_tables(const void *arguments) {
    const tables *t = arguments;
    for (size_t i = 0; i < t->dft->size; i++)
        set_root(t->dft->roots, i, i, t->dft->size);
    if (t->dft->chirp.real)
        fill_convolution(t->dft, t->filter);
}

static tn_status plan_tables(tn_cpu_plan *plan, dft_arguments *a) {
    const bool direct = has_only_small_factors(a->length);
    a->size = direct ? a->length : convenient_size(a->length + a->given - 1);
    a->batch = tn_cpu_min(a->lines, plan->kernels->lanes / 2);
    while (a->batch > 1 && a->size > plan->target->l2 / (4 * sizeof(double)) / a->batch)
        a->batch /= 2;
    tables *t = tn_cpu_add_setup(plan, fill_tables, sizeof *t);
    if (!t || !reserve(plan, &a->roots, a->size))
        return TN_ERROR_MEMORY;
    t->dft = a;
    return direct || (reserve(plan, &a->chirp, a->length) &&
                      reserve(plan, &t->filter.current, a->size) &&
                      reserve(plan, &t->filter.spare, a->size))
               ? TN_OK
               : TN_ERROR_MEMORY;
}

static bool accepts(const tn_node *node) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    return (dtype == TN_F32 || dtype == TN_F64) && !tn_node_is_quantized(node);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_dft_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0), *length = tn_cpu_input(plan, node, 1);
    const tn_shape *shape = &tn_cpu_resolved(plan, node->outputs[0])->shape;
    const int32_t axis = tn_axis_resolve(attrs->axis, shape->rank), last = shape->rank - 1;
    dft_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (dft_arguments){
        .kernels = plan->kernels->fft,
        .wide = input->dtype == TN_F64,
        .inverse = attrs->inverse,
        .mirrored = attrs->inverse && attrs->one_sided,
        .inner = tn_dims_product(shape, axis + 1, last),
        .taken = (size_t)input->shape.dims[axis],
        .input_parts = (size_t)input->shape.dims[last],
        .given = (size_t)shape->dims[axis],
        .output_parts = (size_t)shape->dims[last],
    };
    a->lines = tn_dims_product(shape, 0, axis) * a->inner;
    a->length = length ? (size_t)tn_value_integer(length, 0) : a->inverse ? a->given : a->taken;
    TN_TRY(plan_tables(plan, a));
    const tn_cpu_step step = {
        .kernel = "fft",
        .task = transform_batches,
        .count = tn_cpu_divide_up(a->lines, a->batch),
        .cycles = tn_cpu_product(tn_cpu_product(a->lines, a->size), a->chirp.real ? 24 : 12),
        .scratch = tn_cpu_product(array_size(a), 4 * sizeof(double)),
        .arguments = a,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind(plan, &a->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_dft_operator = {
    .op = TN_OP_DFT,
    .accepts = accepts,
    .reshape = reshape,
};
