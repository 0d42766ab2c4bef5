/* The interpreter: runs each node on its reference kernel, in the memory that the host gave it. */
#include "common/support.h"
#include "interpreter/lookup.h"
#include "interpreter/widen.h"

typedef struct interpreter {
    const tn_host *host;
    uint8_t declined[TN_OP_LIMIT / 8]; /* a bit for each operator */
} interpreter;

typedef struct program {
    const tn_host *host;
    size_t most_operands, most_stand_ins; /* of any one node */
    const tn_kernel *kernels[];           /* one for each node */
} program;

/* Room for the operands of the node at hand. */
typedef struct instance {
    const program *program;
    tn_value **operands; /* follows the stand-ins */
    tn_value stand_ins[];
} instance;

static tn_status create(const tn_host *host, void **backend, tn_error *err) {
    interpreter *self = host->allocate(host, sizeof *self, err);
    if (!self)
        return TN_ERROR_MEMORY;
    *self = (interpreter){host};
    *backend = self;
    return TN_OK;
}

static void destroy(void *backend) {
    const interpreter *self = backend;
    self->host->release(self->host, backend);
}

static tn_op find_op(const tn_host *host, const char *name, size_t length) {
    for (int op = 1; op < TN_OP_LIMIT; op++) {
        const tn_op_info *info = host->describe_op((tn_op)op);
        if (info && strncmp(info->name, name, length) == 0 && info->name[length] == '\0')
            return (tn_op)op;
    }
    return TN_OP_NONE;
}

static tn_status set_config(void *backend, const char *key, const char *value, tn_error *err) {
    interpreter *self = backend, changed = {self->host};
    if (strcmp(key, "unsupported") != 0)
        return self->host->fail(err, TN_ERROR_ARGUMENT,
                                "unknown setting \"%s\"; there is only \"unsupported\"", key);
    while (*value) {
        const size_t length = strcspn(value, "+");
        const tn_op op = find_op(self->host, value, length);
        if (op == TN_OP_NONE)
            return self->host->fail(err, TN_ERROR_ARGUMENT, "unknown operator \"%.*s\"",
                                    (int)length, value);
        changed.declined[op / 8] |= 1U << op % 8;
        value += length + (value[length] == '+');
    }
    *self = changed;
    return TN_OK;
}

static tn_status supports(void *backend, const tn_node *node, tn_error *reason) {
    const interpreter *self = backend;
    const tn_kernel *kernel;
    if (node->op < TN_OP_LIMIT && (self->declined[node->op / 8] >> node->op % 8 & 1))
        return self->host->fail(reason, TN_ERROR_UNSUPPORTED,
                                "%s is declined by the setting \"unsupported\"",
                                self->host->describe_op(node->op)->name);
    return tn_kernel_find(self->host, node, &kernel, reason);
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static void release_program(void *compiled) {
    const program *self = compiled;
    self->host->release(self->host, compiled);
}

static tn_status compile(void *backend, const tn_region *region, void **compiled, tn_error *err) {
    const tn_host *host = ((const interpreter *)backend)->host;
    program *self =
        host->allocate(host, sizeof *self + region->node_count * sizeof self->kernels[0], err);
    if (!self)
        return TN_ERROR_MEMORY;
    *self = (program){host};
    for (size_t i = 0; i < region->node_count; i++) {
        const tn_node *node = region->nodes[i];
        if (tn_kernel_find(host, node, &self->kernels[i], err) != TN_OK) {
            release_program(self);
            return host->blame(err, node);
        }
        self->most_operands = larger(self->most_operands, node->input_count + node->output_count);
        self->most_stand_ins =
            larger(self->most_stand_ins, tn_stand_in_count(self->kernels[i], node));
    }
    *compiled = self;
    return TN_OK;
}

static tn_status instantiate(void *compiled, void **made, tn_error *err) {
    const program *code = compiled;
    const size_t size = sizeof(instance) + code->most_stand_ins * sizeof(tn_value) +
                        code->most_operands * sizeof(tn_value *);
    instance *self = code->host->allocate(code->host, size, err);
    if (!self)
        return TN_ERROR_MEMORY;
    self->program = code;
    self->operands = (tn_value **)(self->stand_ins + code->most_stand_ins);
    *made = self;
    return TN_OK;
}

static void release_instance(void *made) {
    const tn_host *host = ((const instance *)made)->program->host;
    host->release(host, made);
}

/* Gathers the running values of a node's operands. */
static tn_kernel_call gather_operands(instance *self, const tn_call *call, const tn_node *node,
                                      tn_error *err) {
    tn_value **inputs = self->operands, **outputs = inputs + node->input_count;
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? call->values[node->inputs[i]->id] : NULL;
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = tn_call_output(call, node, i);
    return (tn_kernel_call){
        call, node, node->attrs, (const tn_value *const *)inputs, outputs, call->workspace, err};
}

static bool has_work(const tn_kernel_call *k) {
    if (k->call->host->describe_op(k->node->op)->traits & TN_TRAIT_SIZES_ITSELF)
        return true;
    for (size_t i = 0; i < k->node->output_count; i++)
        if (tn_shape_count(&k->outputs[i]->shape) != 0)
            return true;
    return false;
}

static tn_status reshape(void *made, const tn_call *call, tn_needs *needs, tn_error *err) {
    instance *self = made;
    *needs = (tn_needs){0};
    for (size_t i = 0; i < call->region->node_count; i++) {
        const tn_kernel *kernel = self->program->kernels[i];
        const tn_node *node = call->region->nodes[i];
        const tn_kernel_call k = gather_operands(self, call, node, err);
        uint64_t widened = 0;
        if (!has_work(&k))
            continue;
        if (tn_stand_in_count(kernel, node) > 0)
            widened = tn_stand_ins_measure(node, self->operands, self->stand_ins,
                                           call->host->describe_op(node->op)->shape_inputs);
        const size_t own = kernel->scratch_bytes ? kernel->scratch_bytes(&k) : 0;
        if (own > SIZE_MAX / 4 || widened > SIZE_MAX / 4) {
            call->host->fail(err, TN_ERROR_MEMORY, "needs more scratch memory than there can be");
            return call->host->blame(err, node);
        }
        needs->scratch_bytes = larger(needs->scratch_bytes, (size_t)widened + own);
    }
    return TN_OK;
}

static tn_status run_node(instance *self, const tn_kernel *kernel, tn_kernel_call *k) {
    if (!has_work(k))
        return TN_OK;
    if (tn_stand_in_count(kernel, k->node) == 0)
        return kernel->run(k);
    k->scratch = tn_stand_ins_enter(k->node, self->operands, self->stand_ins, k->scratch);
    TN_TRY(kernel->run(k));
    tn_stand_ins_leave(k);
    return TN_OK;
}

static tn_status run(void *made, const tn_call *call, tn_error *err) {
    instance *self = made;
    for (size_t i = 0; i < call->region->node_count; i++) {
        const tn_step step = {"reference", &call->region->nodes[i], 1};
        tn_kernel_call k = gather_operands(self, call, call->region->nodes[i], err);
        if (run_node(self, self->program->kernels[i], &k) != TN_OK)
            return call->host->blame(err, k.node);
        TN_TRY(call->host->step_done(call, &step, err));
    }
    return TN_OK;
}

TN_API tn_plugin_entry tn_register_interpreter_backend;

tn_status tn_register_interpreter_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api api = {
        TN_BACKEND_API_HEADER,
        .name = "interpreter",
        .version = TN_VERSION,
        .description = "reference kernels for every operator",
        .create = create,
        .destroy = destroy,
        .set_config = set_config,
        .supports = supports,
        .compile = compile,
        .release_program = release_program,
        .instantiate = instantiate,
        .release_instance = release_instance,
        .reshape = reshape,
        .run = run,
        .flags = TN_BACKEND_UPDATES_IN_PLACE,
    };
    return tn_plugin_register(host, &api, err);
}
