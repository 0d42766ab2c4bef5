/* Decides where each value lies, and which ones share memory. The first places are those of the
 * region's own values, by index; temporaries and values from outside get theirs on demand. */
#include "cpu/engine/engine.h"

#define TEMPORARY_ID 0x80000000U /* plus the index of its place */

#define ANY_SIZE SIZE_MAX

enum {
    MOST_SIZES = 64, /* these two are the limits of plan_by_size */
    BY_SIZE_BYTES = 16 << 20,
    SPREAD_BYTES = 8192, /* the least that follow_threads heeds */
};

static tn_cpu_place *place_at(const tn_cpu_instance *instance, uint32_t index) {
    return (tn_cpu_place *)instance->places.items + index;
}

static tn_cpu_place root_place(size_t size) {
    return (tn_cpu_place){.parent = TN_CPU_NONE, .size = size, .first = TN_CPU_NONE};
}

static void *extend(tn_cpu_instance *instance, tn_cpu_list *list, size_t count, size_t size) {
    void *items = tn_cpu_list_extend(list, instance->plan.host, count, size, instance->plan.err);
    if (!items)
        instance->status = TN_ERROR_MEMORY;
    return items;
}

/* TN_CPU_NONE for a value from outside. */
static uint32_t own_place(const tn_cpu_instance *instance, const tn_value *value) {
    if (value->id >= TEMPORARY_ID)
        return value->id - TEMPORARY_ID;
    const tn_region *region = instance->program->region;
    const uint32_t index = tn_cpu_value_index(region, value);
    return index < region->value_count ? index : TN_CPU_NONE;
}

/* TN_CPU_NONE if there is no memory. */
static uint32_t any_place(tn_cpu_instance *instance, const tn_value *value) {
    const uint32_t own = own_place(instance, value);
    if (own != TN_CPU_NONE)
        return own;
    tn_cpu_place *place = extend(instance, &instance->places, 1, sizeof *place);
    if (!place)
        return TN_CPU_NONE;
    *place = root_place(0);
    place->outside = &tn_cpu_resolved(&instance->plan, value)->data;
    const tn_cpu_aligned_copy *copy = instance->program->entries[instance->entry].copies;
    for (; copy; copy = copy->next)
        if (copy->id == value->id)
            place->outside = &copy->data;
    return (uint32_t)instance->places.count - 1;
}

typedef struct location {
    uint32_t root;
    size_t offset;
} location;

/* Also hangs every place on the way straight from the root, so that long chains stay cheap. */
static location locate(const tn_cpu_instance *instance, uint32_t index) {
    location found = {index, 0};
    for (const tn_cpu_place *place; (place = place_at(instance, found.root))->parent != TN_CPU_NONE;
         found.root = place->parent)
        found.offset += place->offset;
    for (size_t rest = found.offset; index != found.root;) {
        tn_cpu_place *place = place_at(instance, index);
        const size_t own = place->offset;
        index = place->parent;
        place->parent = found.root;
        place->offset = rest;
        rest -= own;
    }
    return found;
}

static void touch(tn_cpu_place *root, uint32_t step) {
    root->first = step < root->first ? step : root->first;
    root->last = step > root->last ? step : root->last;
}

/* Moves the tree whose root is `index` into another. */
static void attach(tn_cpu_instance *instance, uint32_t index, location target) {
    tn_cpu_place *place = place_at(instance, index), *root = place_at(instance, target.root);
    place->parent = target.root;
    place->offset = target.offset;
    root->dense = true;
    root->last_reader = (uint32_t)tn_cpu_max(root->last_reader, place->last_reader);
    if (place->first != TN_CPU_NONE) {
        touch(root, place->first);
        touch(root, place->last);
    }
}

const tn_value *tn_cpu_temporary(tn_cpu_plan *plan, size_t bytes) {
    tn_cpu_instance *instance = (tn_cpu_instance *)plan;
    tn_value *value = tn_cpu_plan_allocate(plan, 1, sizeof *value);
    tn_cpu_place *place = value ? extend(instance, &instance->places, 1, sizeof *place) : NULL;
    if (!place)
        return NULL;
    *place = root_place(tn_cpu_product(bytes, 1));
    value->id = TEMPORARY_ID + (uint32_t)instance->places.count - 1;
    return value;
}

/* A large value that threads last worked on lies in their caches, and fetching it all to one core
 * costs far more than handing out a step, however little arithmetic that has. */
static void follow_threads(tn_cpu_instance *instance, const tn_cpu_place *root) {
    tn_cpu_planned_step *steps = instance->steps.items, *step = &steps[instance->steps.count - 1];
    if (root->first == TN_CPU_NONE || root->size < SPREAD_BYTES || step->parts > 1)
        return;
    const size_t parts = tn_cpu_min(steps[root->last].parts, instance->plan.threads);
    step->parts = (uint32_t)tn_cpu_max(tn_cpu_min(parts, step->count / step->rounds), 1);
}

static void add_binding(tn_cpu_instance *instance, tn_cpu_binding wanted, const tn_value *value) {
    wanted.place = any_place(instance, value);
    if (wanted.place == TN_CPU_NONE)
        return;
    tn_cpu_binding *binding = extend(instance, &instance->bindings, 1, sizeof *binding);
    if (!binding)
        return;
    *binding = wanted;
    tn_cpu_place *root = place_at(instance, locate(instance, wanted.place).root);
    root->dense |= !wanted.stride;
    follow_threads(instance, root);
    touch(root, (uint32_t)instance->steps.count - 1);
}

void tn_cpu_bind(tn_cpu_plan *plan, void *pointer, const tn_value *value) {
    if (value)
        add_binding((tn_cpu_instance *)plan, (tn_cpu_binding){.pointer = pointer}, value);
}

void tn_cpu_bind_rows(tn_cpu_plan *plan, void *pointer, size_t *stride, const tn_value *value) {
    if (!value)
        return;
    const tn_shape *shape = &tn_cpu_resolved(plan, value)->shape;
    *stride = shape->rank > 0 ? (size_t)shape->dims[shape->rank - 1] : 1;
    add_binding((tn_cpu_instance *)plan, (tn_cpu_binding){pointer, stride}, value);
}

bool tn_cpu_embed(tn_cpu_plan *plan, const tn_value *part, const tn_value *whole, size_t offset,
                  size_t stride) {
    tn_cpu_instance *instance = (tn_cpu_instance *)plan;
    const uint32_t index = own_place(instance, part);
    if (index == TN_CPU_NONE)
        return false;
    const uint32_t root_index = locate(instance, index).root;
    tn_cpu_place *root = place_at(instance, root_index);
    location target = locate(instance, own_place(instance, whole));
    if (root->outside || root_index == target.root || root->size != place_at(instance, index)->size)
        return false;
    if (stride) {
        /* Once its rows lie apart, only the steps that bound it by rows can make sense of it. */
        if (root->dense || root_index != index || part->use_count != 1)
            return false;
        root->stride = stride;
    }
    target.offset += offset;
    attach(instance, root_index, target);
    return true;
}

bool tn_cpu_view(tn_cpu_plan *plan, const tn_value *output, const tn_value *input, size_t offset) {
    tn_cpu_instance *instance = (tn_cpu_instance *)plan;
    const uint32_t index = own_place(instance, output), source = any_place(instance, input);
    if (source == TN_CPU_NONE)
        return false;
    if (place_at(instance, index)->outside) {
        const bool whole = place_at(instance, source)->size == place_at(instance, index)->size;
        return whole && tn_cpu_embed(plan, input, output, 0, 0);
    }
    /* Its readers would not know that it can be misaligned. */
    if (tn_cpu_is_constant(input))
        return false;
    location target = locate(instance, source);
    target.offset += offset;
    attach(instance, index, target);
    return true;
}

/* Whether the operation reads memory of the same root in any other way than as `index` does. */
static bool reads_overlap(const tn_cpu_instance *instance, uint32_t index) {
    const tn_cpu_operation *operation = &instance->program->entries[instance->entry].operation;
    const location own = locate(instance, index);
    for (size_t n = 0; n < operation->node_count; n++) {
        const tn_node *node = operation->nodes[n];
        for (size_t i = 0; i < node->input_count; i++) {
            const uint32_t other =
                node->inputs[i] ? own_place(instance, node->inputs[i]) : TN_CPU_NONE;
            if (other != TN_CPU_NONE && other != index && locate(instance, other).root == own.root)
                return true;
        }
    }
    return false;
}

bool tn_cpu_in_place(tn_cpu_plan *plan, const tn_value *output, const tn_value *input) {
    tn_cpu_instance *instance = (tn_cpu_instance *)plan;
    const uint32_t index = own_place(instance, output), source = own_place(instance, input);
    if (source == TN_CPU_NONE || place_at(instance, index)->outside ||
        place_at(instance, index)->size != place_at(instance, source)->size)
        return false;
    const location target = locate(instance, source);
    const tn_cpu_place *root = place_at(instance, target.root);
    if (root->outside || root->last_reader > instance->entry || reads_overlap(instance, source))
        return false;
    attach(instance, index, target);
    return true;
}

tn_status tn_cpu_start_places(tn_cpu_instance *instance) {
    const tn_region *region = instance->program->region;
    tn_value *const *running = instance->plan.call->values;
    instance->places.count = instance->bindings.count = instance->blocks.count = 0;
    instance->bound_workspace = NULL;
    tn_cpu_place *places = extend(instance, &instance->places, region->value_count, sizeof *places);
    if (!places)
        return TN_ERROR_MEMORY;
    for (uint32_t i = 0; i < region->value_count; i++) {
        places[i] = root_place(tn_value_bytes(running[region->first_value_id + i]));
        places[i].last_reader = instance->program->last_reader[i];
    }
    for (uint32_t i = 0; i < region->output_count; i++) {
        const tn_value *output = region->outputs[i];
        places[tn_cpu_value_index(region, output)].outside = &running[output->id]->data;
    }
    return TN_OK;
}

static bool needs_block(const tn_cpu_place *place) {
    return place->parent == TN_CPU_NONE && !place->outside && place->first != TN_CPU_NONE;
}

static bool has_size(const tn_cpu_place *place, size_t size) {
    return size == ANY_SIZE || place->size == size;
}

static void resolve_bindings(tn_cpu_instance *instance) {
    tn_cpu_binding *bindings = instance->bindings.items;
    instance->outside_count = 0;
    for (size_t i = 0; i < instance->bindings.count; i++) {
        tn_cpu_binding binding = bindings[i];
        const location found = locate(instance, binding.place);
        const tn_cpu_place *root = place_at(instance, found.root);
        binding.outside = root->outside;
        binding.offset = root->offset + found.offset;
        if (binding.stride && place_at(instance, binding.place)->stride)
            *binding.stride = place_at(instance, binding.place)->stride;
        const size_t slot = binding.outside ? instance->outside_count++ : i;
        bindings[i] = bindings[slot];
        bindings[slot] = binding;
    }
}

/* Adds a block for each place that needs one and has this size, or any size if that is ANY_SIZE.
 * Plans them from `*end` on, and returns the next larger size that there is. */
static size_t plan_blocks(tn_cpu_instance *instance, size_t size, size_t *end) {
    tn_cpu_place *places = instance->places.items;
    tn_block *blocks = instance->blocks.items;
    size_t count = 0, larger = ANY_SIZE;
    for (size_t i = 0; i < instance->places.count; i++) {
        if (!needs_block(&places[i]))
            continue;
        if (has_size(&places[i], size))
            blocks[count++] = (tn_block){places[i].size, places[i].first, places[i].last};
        else if (places[i].size > size)
            larger = tn_cpu_min(larger, places[i].size);
    }
    const size_t bytes = count ? instance->plan.host->plan(blocks, count) : 0;
    for (size_t i = 0, next = 0; next < count; i++)
        if (needs_block(&places[i]) && has_size(&places[i], size))
            places[i].offset = *end + blocks[next++].offset;
    *end = bytes < SIZE_MAX / 2 - *end ? *end + bytes : SIZE_MAX / 2;
    return larger;
}

/* Threads cut each value into ranges. If memory is reused only by values of one size, each range
 * stays with one thread, and its cache lines do not have to be taken from another core. */
static bool plan_by_size(tn_cpu_instance *instance, size_t limit, size_t *bytes) {
    size_t end = 0, size = 0;
    for (size_t i = 0; i < MOST_SIZES && size != ANY_SIZE && end <= limit; i++)
        size = plan_blocks(instance, size, &end);
    if (size != ANY_SIZE || end > limit)
        return false;
    *bytes = end;
    return true;
}

tn_status tn_cpu_finish_places(tn_cpu_instance *instance, size_t *bytes) {
    size_t count = 0;
    for (uint32_t i = 0; i < instance->places.count; i++)
        count += needs_block(place_at(instance, i));
    if (!extend(instance, &instance->blocks, count, sizeof(tn_block)))
        return TN_ERROR_MEMORY;
    *bytes = 0;
    if (!instance->threaded || !plan_by_size(instance, BY_SIZE_BYTES, bytes))
        plan_blocks(instance, ANY_SIZE, bytes);
    resolve_bindings(instance);
    return TN_OK;
}
