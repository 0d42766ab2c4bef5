/* Turns a region into a list of operations. */
#include "cpu/engine/engine.h"

typedef struct value_facts {
    uint32_t producer, consumer; /* indices of nodes; the consumer is any one, or TN_CPU_NONE */
} value_facts;

typedef struct compilation {
    tn_cpu_compiler compiler; /* first, so that it leads back here */
    tn_cpu_program *program;
    tn_cpu_pool pool;      /* released when the program is done */
    value_facts *values;   /* by index in the region */
    bool *taken;           /* by node */
    const tn_node **nodes; /* the operations' lists, end to end */
    size_t node_count;
    tn_cpu_list packed; /* the constants that the present operation has packed */
    tn_status status;   /* a failure that has yet to be reported */
} compilation;

static uint32_t node_index(const compilation *c, const tn_node *node) {
    return c->values[tn_cpu_value_index(c->compiler.region, node->outputs[0])].producer;
}

static const tn_node *free_node(const compilation *c, uint32_t index) {
    const tn_region *region = c->compiler.region;
    return index < region->node_count && !c->taken[index] ? region->nodes[index] : NULL;
}

void *tn_cpu_allocate_raw(tn_cpu_compiler *compiler, size_t count, size_t size) {
    tn_cpu_program *program = ((compilation *)compiler)->program;
    const size_t bytes = tn_cpu_product(count, size);
    tn_cpu_pool *pool = bytes < TN_CPU_LARGEST_SHARED_CHUNK ? &program->pool : &program->large_pool;
    return tn_cpu_pool_take(pool, compiler->host, bytes, compiler->err);
}

void *tn_cpu_allocate(tn_cpu_compiler *compiler, size_t count, size_t size) {
    void *memory = tn_cpu_allocate_raw(compiler, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void tn_cpu_packed(tn_cpu_compiler *compiler, const tn_value *constant) {
    compilation *c = (compilation *)compiler;
    const tn_value **slot =
        tn_cpu_list_extend(&c->packed, compiler->host, 1, sizeof *slot, compiler->err);
    if (!slot) {
        c->status = TN_ERROR_MEMORY;
        return;
    }
    *slot = constant;
    compiler->host->constant_packed(compiler->region, constant);
}

const tn_node *tn_cpu_sole_consumer(const tn_cpu_compiler *compiler, const tn_value *value) {
    const compilation *c = (const compilation *)compiler;
    const uint32_t index = tn_cpu_value_index(compiler->region, value);
    if (index >= compiler->region->value_count || value->use_count != 1)
        return NULL;
    return free_node(c, c->values[index].consumer);
}

const tn_node *tn_cpu_next_node(const tn_cpu_compiler *compiler, const tn_node *node) {
    const compilation *c = (const compilation *)compiler;
    return free_node(c, node_index(c, node) + 1);
}

const tn_node *tn_cpu_free_producer(const tn_cpu_compiler *compiler, const tn_value *value) {
    const compilation *c = (const compilation *)compiler;
    const uint32_t index = tn_cpu_value_index(compiler->region, value);
    if (index >= compiler->region->value_count || value->use_count != 1)
        return NULL;
    return free_node(c, c->values[index].producer);
}

void tn_cpu_absorb(tn_cpu_compiler *compiler, tn_cpu_operation *operation, const tn_node *node) {
    compilation *c = (compilation *)compiler;
    c->taken[node_index(c, node)] = true;
    c->nodes[c->node_count++] = node;
    operation->node_count++;
}

/* Crosses off one packed use of the constant, if there is one. */
static bool was_packed(compilation *c, const tn_value *constant) {
    const tn_value **packed = c->packed.items;
    for (size_t i = 0; i < c->packed.count; i++) {
        if (packed[i] == constant) {
            packed[i] = packed[--c->packed.count];
            return true;
        }
    }
    return false;
}

static tn_status align_constants(compilation *c, tn_cpu_entry *entry, const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (!input || !tn_cpu_is_constant(input) || was_packed(c, input))
            continue;
        const size_t element = tn_dtype_size(input->dtype);
        if (element == 0 || (uintptr_t)input->data % element == 0)
            continue;
        tn_cpu_aligned_copy *copy = tn_cpu_allocate(&c->compiler, 1, sizeof *copy);
        void *data = copy ? tn_cpu_allocate_raw(&c->compiler, tn_value_bytes(input), 1) : NULL;
        if (!data)
            return TN_ERROR_MEMORY;
        memcpy(data, input->data, tn_value_bytes(input));
        *copy = (tn_cpu_aligned_copy){input->id, data, entry->copies};
        entry->copies = copy;
    }
    return TN_OK;
}

/* Leaves the operation in the entry of its last node. */
static tn_status compile_node(compilation *c, const tn_node *node) {
    const tn_cpu_operator *kind = tn_cpu_find_operator(node);
    if (!kind)
        return c->compiler.host->fail(c->compiler.err, TN_ERROR_UNSUPPORTED, "no kernel");
    tn_cpu_entry entry = {{kind, c->nodes + c->node_count, 0, NULL}, NULL};
    tn_cpu_operation *operation = &entry.operation;
    if (kind->data_size && !(operation->data = tn_cpu_allocate(&c->compiler, 1, kind->data_size)))
        return TN_ERROR_MEMORY;
    c->packed.count = 0;
    tn_cpu_absorb(&c->compiler, operation, node);
    if (kind->compile)
        TN_TRY(kind->compile(&c->compiler, operation));
    TN_TRY(c->status);
    size_t last = 0;
    for (size_t i = 0; i < operation->node_count; i++) {
        last = tn_cpu_max(last, node_index(c, operation->nodes[i]));
        if (!kind->reads_unaligned)
            TN_TRY(align_constants(c, &entry, operation->nodes[i]));
    }
    c->program->entries[last] = entry;
    return TN_OK;
}

static void link_values(compilation *c) {
    const tn_region *region = c->compiler.region;
    for (uint32_t n = 0; n < region->node_count; n++) {
        const tn_node *node = region->nodes[n];
        c->taken[n] = false;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] &&
                tn_cpu_value_index(region, node->inputs[i]) < region->value_count)
                c->values[tn_cpu_value_index(region, node->inputs[i])].consumer = n;
        for (size_t i = 0; i < node->output_count; i++)
            c->values[tn_cpu_value_index(region, node->outputs[i])] = (value_facts){n, TN_CPU_NONE};
    }
}

static void note_reads(tn_cpu_program *program, const tn_node *node, uint32_t entry) {
    for (size_t i = 0; i < node->input_count; i++) {
        const uint32_t index =
            node->inputs[i] ? tn_cpu_value_index(program->region, node->inputs[i]) : TN_CPU_NONE;
        if (index < program->region->value_count)
            program->last_reader[index] = entry;
    }
}

/* Closes the gaps that absorbed nodes left among the entries. */
static void schedule(tn_cpu_program *program) {
    for (uint32_t n = 0; n < program->region->node_count; n++) {
        const tn_cpu_entry entry = program->entries[n];
        if (!entry.operation.kind)
            continue;
        for (size_t i = 0; i < entry.operation.node_count; i++)
            note_reads(program, entry.operation.nodes[i], program->entry_count);
        program->entries[program->entry_count++] = entry;
    }
}

static tn_status compile_region(compilation *c) {
    tn_cpu_compiler *compiler = &c->compiler;
    tn_cpu_program *program = c->program;
    const tn_host *host = compiler->host;
    const size_t nodes = compiler->region->node_count, values = compiler->region->value_count;
    program->entries = tn_cpu_allocate(compiler, nodes, sizeof *program->entries);
    program->last_reader = tn_cpu_allocate(compiler, values, sizeof *program->last_reader);
    c->nodes = tn_cpu_allocate(compiler, nodes, sizeof *c->nodes);
    c->values = tn_cpu_pool_take(&c->pool, host, values * sizeof *c->values, compiler->err);
    c->taken = tn_cpu_pool_take(&c->pool, host, nodes * sizeof *c->taken, compiler->err);
    if (!program->entries || !program->last_reader || !c->nodes || !c->values || !c->taken)
        return TN_ERROR_MEMORY;
    link_values(c);
    for (uint32_t n = 0; n < nodes; n++) {
        const tn_node *node = free_node(c, n);
        if (node && compile_node(c, node) != TN_OK)
            return host->blame(compiler->err, node);
    }
    schedule(program);
    return TN_OK;
}

tn_status tn_cpu_compile(void *state, const tn_region *region, void **result, tn_error *err) {
    const tn_cpu_backend *backend = state;
    const tn_host *host = backend->host;
    tn_cpu_program *program = host->allocate(host, sizeof *program, err);
    if (!program)
        return TN_ERROR_MEMORY;
    *program = (tn_cpu_program){.host = host, .region = region, .target = backend->target};
    for (uint32_t i = 0; i < region->node_count; i++)
        program->target.trains |= region->nodes[i]->op == TN_OP_FILTER_GRADIENT;
    compilation c = {
        .compiler = {.host = host, .region = region, .err = err, .target = &program->target},
        .program = program};
    const tn_status status = compile_region(&c);
    tn_cpu_pool_release(&c.pool, host);
    tn_cpu_list_release(&c.packed, host);
    if (status == TN_OK)
        *result = program;
    else
        tn_cpu_release_program(program);
    return status;
}

void tn_cpu_release_program(void *state) {
    tn_cpu_program *program = state;
    tn_cpu_pool_release(&program->pool, program->host);
    tn_cpu_pool_release(&program->large_pool, program->host);
    program->host->release(program->host, program);
}
