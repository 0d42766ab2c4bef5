/* Gather, GatherND and GatherElements. */
#include "common/weights.h"
#include "cpu/kernels/elementwise.h"
#include "cpu/ops/indices.h"
#include "cpu/ops/packing.h"
#include "cpu/product/block_matrix.h"

#include <stdatomic.h>

enum {
    MOST_SHARED_PLACES = 8192 /* that are kept for several slabs */
};

/* A table that is kept only as a product has packed it, in one way or the other. */
typedef struct packed_table {
    const tn_cpu_block_matrix *blocks;
    const tn_cpu_shared_table *floats;
} packed_table;

typedef struct gather_arguments {
    tn_cpu_indices indices;
    char *output;
    const char *input;
    const tn_value *table; /* the input, if what is picked gets dequantized */
    packed_table packed;   /* instead of the input's data */
    size_t room;           /* for places, in the scratch */
    atomic_bool *strayed;  /* an index was out of range */
} gather_arguments;

/* Writes the real values of `count` of the table's elements, from `first` on. */
static void dequantize(const gather_arguments *a, size_t first, size_t count, float *to) {
    const tn_value *table = a->table;
    const tn_quantization *quant = table->quant;
    if (a->packed.blocks) {
        tn_cpu_block_column_read(a->packed.blocks, first / count, to);
        return;
    }
    const size_t inner = quant && quant->count > 1
                             ? tn_dims_product(&table->shape, quant->axis + 1, table->shape.rank)
                             : SIZE_MAX;
    if (!quant || tn_dtype_size(table->dtype) != 1 || quant->block_size > 0 ||
        (inner == 1 && quant->zero_points)) {
        tn_value placed = *table;
        placed.data = (void *)a->input;
        tn_weights_read(&placed, (int64_t)first, 1, (int64_t)count, to);
        return;
    }
    for (size_t done = 0, length; done < count; done += length) {
        const size_t at = first + done, index = at / inner % quant->count;
        length = tn_cpu_min(inner == 1 ? quant->count - index : inner - at % inner, count - done);
        a->indices.kernels->elementwise->dequantize(
            to + done, a->input + at, length, table->dtype == TN_I8,
            (float)tn_zero_point(quant, index), quant->scales + index, inner == 1);
    }
}

static void gather_units(const void *arguments, size_t begin, size_t end, void *scratch) {
    const gather_arguments *a = arguments;
    const tn_cpu_indices *indices = &a->indices;
    const size_t unit = indices->unit, reals = unit / sizeof(float);
    size_t *places = scratch, listed_first = 0, listed = 0;
    size_t slab = begin / indices->tuples, tuple = begin % indices->tuples;
    while (begin < end) {
        const size_t count = tn_cpu_min(tn_cpu_min(end - begin, indices->tuples - tuple), a->room);
        const size_t first = slab / indices->slabs_per_batch * indices->tuples + tuple;
        if (first != listed_first || count > listed) {
            listed_first = first;
            listed = count;
            if (!tn_cpu_list_places(indices, first, count, places))
                atomic_store(a->strayed, true);
        }
        char *to = a->output + begin * unit;
        for (size_t i = 0; a->table && i < count; i++)
            dequantize(a, (slab * indices->slab + places[i]) * reals, reals,
                       (float *)to + i * reals);
        const tn_cpu_shared_table *floats = a->packed.floats;
        for (size_t i = 0; floats && i < count; i++)
            tn_cpu_matrix_column_read(&floats->matrix, floats->packing->weights, places[i],
                                      to + i * unit);
        if (!a->table && !floats)
            indices->kernels->copy->gather(to, a->input + slab * indices->slab * unit, places,
                                           count, unit);
        begin += count;
        if ((tuple += count) == indices->tuples) {
            tuple = 0;
            slab++;
        }
    }
}

/* Looking first would read long lists of indices twice. */
static tn_status check_afterwards(const void *arguments, const tn_host *host, tn_error *err) {
    const gather_arguments *a = arguments;
    if (!atomic_load(a->strayed))
        return TN_OK;
    atomic_store(a->strayed, false);
    return tn_cpu_check_indices(&a->indices, host, err);
}

/* One index that is known already and in range makes a slice, which may need no copy. */
static bool as_slice(const tn_cpu_indices *a, const tn_value *given, tn_cpu_move *move) {
    if (a->by_element || a->count != 1 || a->depth != 1 || given->known == TN_KNOWN_AT_RUN)
        return false;
    const int64_t index = tn_value_integer(given, 0), length = a->dims[a->axis];
    if (index < -length || index >= length)
        return false;
    const ptrdiff_t inner = (ptrdiff_t)(a->unit / tn_dtype_size(move->to->dtype));
    move->from_offset = (ptrdiff_t)(index < 0 ? index + length : index) * inner;
    tn_loops_init(&move->loops);
    tn_loops_add(&move->loops, (tn_loop){.count = (ptrdiff_t)a->slabs_per_batch,
                                         .strides = {inner, inner * (ptrdiff_t)length}});
    tn_loops_add(&move->loops, (tn_loop){.count = inner, .strides = {1, 1}});
    return true;
}

static bool dequantizes(const tn_node *node) {
    const tn_value *table = node->inputs[0];
    return node->op == TN_OP_GATHER && (table->quant || tn_dtype_is_block(table->dtype)) &&
           tn_cpu_is_f32(node->outputs[0]);
}

static bool accepts(const tn_node *node) {
    const bool gathers = node->op == TN_OP_GATHER || node->op == TN_OP_GATHER_ND ||
                         node->op == TN_OP_GATHER_ELEMENTS;
    return gathers && tn_cpu_has_usual_indices(node) &&
           (tn_cpu_only_moves(node) || dequantizes(node));
}

/* An embedding that is also the weights of a product is kept once, as that packs it. */
static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *table = node->inputs[0];
    packed_table *packed = operation->data;
    if (node->op != TN_OP_GATHER || !tn_cpu_is_constant(table) || table->use_count < 2 ||
        table->shape.rank != 2 || tn_value_count(table) == 0 ||
        tn_axis_resolve(((const tn_gather_attrs *)node->attrs)->axis, table->shape.rank) != 0)
        return TN_OK;
    if (tn_dtype_is_float(table->dtype))
        TN_TRY(tn_cpu_share_table(compiler, node, &packed->floats));
    if (tn_dtype_is_block(table->dtype) && tn_cpu_block_product_count(compiler->region, table) &&
        !(packed->blocks = tn_cpu_block_matrix_of(compiler, table)))
        return TN_ERROR_MEMORY;
    if (packed->floats || packed->blocks)
        tn_cpu_packed(compiler, table);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0), *indices = tn_cpu_input(plan, node, 1);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    gather_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a || !(a->strayed = tn_cpu_plan_allocate(plan, 1, sizeof *a->strayed)))
        return TN_ERROR_MEMORY;
    tn_cpu_describe_indices(plan, node, tn_dtype_size(output->dtype), &a->indices);
    a->table = dequantizes(node) ? input : NULL;
    a->packed = *(const packed_table *)operation->data;
    const bool is_packed = a->packed.blocks || a->packed.floats;
    tn_cpu_move move = {.to = output, .from = input};
    if (!a->table && !is_packed && as_slice(&a->indices, indices, &move))
        return tn_cpu_add_move(plan, &move);
    const size_t units = tn_value_bytes(output) / a->indices.unit;
    const bool has_elements = tn_value_count(input) > 0;
    a->room = tn_cpu_min(a->indices.tuples,
                         a->indices.slabs_per_batch > 1 ? MOST_SHARED_PLACES : TN_CPU_PLACES);
    const tn_cpu_step step = {.kernel = "gather",
                              .task = gather_units,
                              .count = units,
                              .cycles = tn_value_bytes(output) / 16 + units * 2,
                              .scratch = a->room * sizeof(size_t),
                              .check = has_elements ? check_afterwards : tn_cpu_check_indices,
                              .checks_last = has_elements,
                              .arguments = a};
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->input, is_packed ? NULL : input);
    tn_cpu_bind(plan, &a->indices.data, indices);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_gather_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(packed_table),
    .reads_unaligned = true,
};
