/* Pad and nearest Resize: along each axis, every output index has one source index or none. The
 * last axis that changes makes the rows, and the axes after it a unit. */
#include "common/pad.h"
#include "cpu/ops/move.h"
#include "cpu/ops/resize.h"
#include "tenon/geometry.h"

enum {
    NO_SOURCE = -1
};

/* The outputs from `first` up to `end` are the inputs from `source` on. */
typedef struct axis_map {
    size_t input, output;
    size_t first, end, source;
    size_t *others; /* the sources of the rest, in order; NULL if they have none */
} axis_map;

typedef struct remap_arguments {
    const tn_cpu_copy_kernels *kernels;
    char *output;
    const char *input;
    const void *filler; /* NULL for `zero` */
    tn_cpu_element zero;
    size_t element, unit;
    bool embedded; /* the inputs are already in their places */
    size_t depth;  /* at least 2 */
    axis_map axes[TN_MAX_RANK + 1];
} remap_arguments;

static inline ptrdiff_t source_of(const axis_map *axis, size_t index) {
    if (index >= axis->first && index < axis->end)
        return (ptrdiff_t)(axis->source + index - axis->first);
    if (!axis->others)
        return NO_SOURCE;
    return (ptrdiff_t)axis->others[index < axis->first ? index : index - (axis->end - axis->first)];
}

/* Writes `count` rows, from as many that follow each other in the input. */
static void remap_along(const remap_arguments *a, char *to, const char *from, size_t count,
                        const void *filler) {
    const axis_map *row = &a->axes[a->depth - 1];
    const size_t unit = a->unit;
    const tn_cpu_padded_rows rows = {
        .rows = count,
        .from_row = row->input * unit,
        .before = row->first * unit,
        .middle = (row->end - row->first) * unit,
        .after = (row->output - row->end) * unit,
        .filler = filler,
        .element = a->element,
    };
    if (!row->others) {
        a->kernels->pad(&rows, to, a->embedded ? NULL : from + row->source * unit);
        return;
    }
    for (; count > 0; count--, to += row->output * unit, from += rows.from_row) {
        if (rows.before)
            a->kernels->gather(to, from, row->others, row->first, unit);
        if (rows.middle)
            memcpy(to + rows.before, from + row->source * unit, rows.middle);
        a->kernels->gather(to + rows.before + rows.middle, from, row->others + row->first,
                           row->output - row->end, unit);
    }
}

/* Writes rows `first` up to `end` of a plane, whose source is `from`. */
static void remap_plane(const remap_arguments *a, char *to, const char *from, size_t first,
                        size_t end, const void *filler) {
    const axis_map *down = &a->axes[a->depth - 2], *row = &a->axes[a->depth - 1];
    const size_t size = row->output * a->unit;
    for (size_t index = first, count; index < end; index += count, to += count * size) {
        const ptrdiff_t source = source_of(down, index);
        const bool kept = index >= down->first && index < down->end;
        count = kept ? tn_cpu_min(down->end, end) - index : 1;
        if (source == NO_SOURCE)
            a->kernels->fill(to, size, filler, a->element);
        else if (!kept && index > first && source == source_of(down, index - 1))
            memcpy(to, to - size, size);
        else
            remap_along(a, to, from + (size_t)source * row->input * a->unit, count, filler);
    }
}

static ptrdiff_t source_plane(const remap_arguments *a, size_t plane) {
    size_t source = 0, stride = 1;
    for (size_t i = a->depth - 2; i-- > 0;) {
        const ptrdiff_t index = source_of(&a->axes[i], plane % a->axes[i].output);
        if (index == NO_SOURCE)
            return NO_SOURCE;
        source += (size_t)index * stride;
        stride *= a->axes[i].input;
        plane /= a->axes[i].output;
    }
    return (ptrdiff_t)source;
}

static void remap_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const remap_arguments *a = arguments;
    const axis_map *down = &a->axes[a->depth - 2], *row = &a->axes[a->depth - 1];
    const void *filler = a->filler ? a->filler : &a->zero;
    const size_t size = row->output * a->unit, plane_size = down->input * row->input * a->unit;
    (void)scratch;
    while (begin < end) {
        const size_t first = begin % down->output;
        const size_t count = tn_cpu_min(end - begin, down->output - first);
        const ptrdiff_t plane = source_plane(a, begin / down->output);
        char *to = a->output + begin * size;
        if (plane == NO_SOURCE)
            a->kernels->fill(to, count * size, filler, a->element);
        else
            remap_plane(a, to, a->input + (size_t)plane * plane_size, first, first + count, filler);
        begin += count;
    }
}

static axis_map unchanged_axis(size_t length) {
    return (axis_map){.input = length, .output = length, .end = length};
}

static bool is_unchanged(const axis_map *axis) {
    return axis->input == axis->output && axis->first == 0 && axis->end == axis->output;
}

/* Joins neighbouring axes that do not change, and makes the last of them the unit. */
static void set_axes(remap_arguments *a, const axis_map *axes, size_t rank) {
    a->axes[a->depth++] = unchanged_axis(1);
    for (size_t i = 0; i < rank; i++) {
        axis_map *last = &a->axes[a->depth - 1];
        if (is_unchanged(last) && is_unchanged(&axes[i]))
            *last = unchanged_axis(last->input * axes[i].input);
        else
            a->axes[a->depth++] = axes[i];
    }
    a->unit = a->element;
    if (is_unchanged(&a->axes[a->depth - 1]))
        a->unit *= a->axes[--a->depth].input;
}

/* Where only the last axis gains a constant, the input's producer may leave room for it. */
static bool embed(tn_cpu_plan *plan, const remap_arguments *a, const tn_value *input,
                  const tn_value *output) {
    const axis_map *row = &a->axes[1];
    return a->depth == 2 && a->unit == a->element && !row->others &&
           row->end - row->first == row->input &&
           (size_t)input->shape.dims[input->shape.rank - 1] == row->input &&
           output->shape.dims[output->shape.rank - 1] == (int64_t)row->output &&
           tn_cpu_embed(plan, input, output, row->first * a->unit, row->output);
}

static tn_status add_remap(tn_cpu_plan *plan, const tn_node *node, const axis_map *axes,
                           const tn_value *filler) {
    const tn_value *input = tn_cpu_input(plan, node, 0),
                   *output = tn_cpu_resolved(plan, node->outputs[0]);
    if (tn_value_count(input) == 0)
        return tn_cpu_add_fill(plan, output, filler);
    remap_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->element = tn_dtype_size(output->dtype);
    a->kernels = plan->kernels->copy;
    a->zero = tn_cpu_zero_of(output);
    set_axes(a, axes, (size_t)output->shape.rank);
    if (a->depth == 0)
        return tn_cpu_share(plan, output, input, 0);
    a->embedded = embed(plan, a, input, output);
    const size_t bytes = tn_value_bytes(output);
    const size_t rows = bytes / a->unit / a->axes[a->depth - 1].output;
    const tn_cpu_step step = {
        .kernel = node->op == TN_OP_PAD ? "pad" : "nearest",
        .task = remap_rows,
        .count = rows,
        .cycles = bytes / 16 + rows * 4,
        .arguments = a,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->input, a->embedded ? output : input);
    tn_cpu_bind(plan, &a->filler, filler);
    return TN_OK;
}

/* ---- Pad ---- */

typedef struct repeats {
    axis_map axis;
    int32_t mode;
} repeats;

static void list_repeats(const void *arguments) {
    const repeats *r = arguments;
    const axis_map *axis = &r->axis;
    const size_t kept = axis->end - axis->first;
    for (size_t i = 0; i < axis->output - kept; i++) {
        const ptrdiff_t index =
            (ptrdiff_t)(i < axis->first ? i : i + kept) - (ptrdiff_t)axis->first;
        axis->others[i] = axis->source + (size_t)tn_pad_source(r->mode, index, (int64_t)kept);
    }
}

static tn_status plan_repeats(tn_cpu_plan *plan, axis_map *axis, int32_t mode) {
    const size_t kept = axis->end - axis->first, count = axis->output - kept;
    if (mode == TN_PAD_CONSTANT || count == 0 || kept == 0)
        return TN_OK;
    axis->others = tn_cpu_plan_reserve(plan, count, sizeof *axis->others);
    repeats *r = axis->others ? tn_cpu_add_setup(plan, list_repeats, sizeof *r) : NULL;
    if (!r)
        return TN_ERROR_MEMORY;
    *r = (repeats){*axis, mode};
    return TN_OK;
}

static tn_status reshape_pad(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const int32_t mode = ((const tn_pad_attrs *)node->attrs)->mode;
    const tn_shape *from = &tn_cpu_input(plan, node, 0)->shape;
    const tn_shape *to = &tn_cpu_resolved(plan, node->outputs[0])->shape;
    const tn_value *pads = tn_cpu_input(plan, node, 1);
    const tn_value *filler = mode == TN_PAD_CONSTANT ? tn_node_input(node, 2) : NULL;
    axis_map axes[TN_MAX_RANK];
    for (size_t i = 0; i < (size_t)to->rank; i++) {
        const int64_t before = tn_value_integer(pads, 2 * i),
                      after = tn_value_integer(pads, 2 * i + 1);
        const int64_t first = before > 0 ? before : 0, end = to->dims[i] - (after > 0 ? after : 0);
        if (end <= first)
            return tn_cpu_add_fill(plan, node->outputs[0], filler);
        axes[i] = (axis_map){.input = (size_t)from->dims[i],
                             .output = (size_t)to->dims[i],
                             .first = (size_t)first,
                             .end = (size_t)end,
                             .source = (size_t)(first - before)};
        TN_TRY(plan_repeats(plan, &axes[i], mode));
    }
    return add_remap(plan, node, axes, filler);
}

const tn_cpu_operator tn_cpu_pad_operator = {
    .op = TN_OP_PAD,
    .accepts = tn_cpu_only_moves,
    .reshape = reshape_pad,
    .reads_unaligned = true,
};

/* ---- Resize ---- */

static bool accepts_nearest(const tn_node *node) {
    const tn_resize_attrs *attrs = node->attrs;
    return attrs->mode == TN_RESIZE_NEAREST && attrs->coordinates != TN_COORDINATES_CROP &&
           tn_cpu_only_moves(node);
}

typedef struct nearest_sources {
    tn_resize_axis map;
    size_t *sources;
} nearest_sources;

static void list_nearest(const void *arguments) {
    const nearest_sources *n = arguments;
    for (int64_t index = 0; index < n->map.output; index++)
        n->sources[index] = (size_t)tn_resize_nearest(&n->map, index);
}

static tn_status reshape_nearest(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_shape *shape = &tn_cpu_resolved(plan, node->outputs[0])->shape;
    tn_resize_axis maps[TN_MAX_RANK];
    tn_cpu_resolve_resize(plan, node, maps);
    axis_map axes[TN_MAX_RANK];
    for (int32_t i = 0; i < shape->rank; i++) {
        const tn_resize_axis map = maps[i];
        axes[i] = unchanged_axis((size_t)map.input);
        if (map.unchanged)
            continue;
        size_t *sources = tn_cpu_plan_reserve(plan, (size_t)map.output, sizeof *sources);
        nearest_sources *n = sources ? tn_cpu_add_setup(plan, list_nearest, sizeof *n) : NULL;
        if (!n)
            return TN_ERROR_MEMORY;
        *n = (nearest_sources){map, sources};
        axes[i] =
            (axis_map){.input = (size_t)map.input, .output = (size_t)map.output, .others = sources};
    }
    return add_remap(plan, node, axes, NULL);
}

const tn_cpu_operator tn_cpu_nearest_operator = {
    .op = TN_OP_RESIZE,
    .accepts = accepts_nearest,
    .reshape = reshape_nearest,
    .reads_unaligned = true,
};
