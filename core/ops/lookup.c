#include "ops/lookup.h"

#include "base/number.h"
#include "tenon/geometry.h"

#include <stdlib.h>

typedef struct ranked_key {
    const char *key;
    const tn_type *table;
} ranked_key;

static size_t key_length(const tn_type *table) {
    return table->shape.rank == 2 ? (size_t)table->shape.dims[1] : 1;
}

/* Equal keys keep their order. */
static int compare_keys(const void *first, const void *second) {
    const ranked_key *a = first, *b = second;
    const int order = tn_key_order(a->table->dtype, a->key, b->key, key_length(a->table));
    return order ? order : (a->key > b->key) - (a->key < b->key);
}

static void widen_keys(const tn_value *keys, tn_dtype dtype, void *wide) {
    for (size_t i = 0, count = tn_value_count(keys); i < count; i++) {
        if (dtype == TN_STRING)
            ((tn_string *)wide)[i] = ((const tn_string *)keys->data)[i];
        else if (dtype == TN_F64)
            ((double *)wide)[i] = tn_load_number(keys->dtype, keys->data, i);
        else
            ((int64_t *)wide)[i] = tn_value_integer(keys, i);
    }
}

static tn_status sort_keys(tn_emitter *e, const tn_value *keys, tn_value *sorted, int64_t *order) {
    const tn_type table = tn_value_type(sorted);
    const size_t count = (size_t)table.shape.dims[0];
    const size_t size = key_length(&table) * tn_dtype_size(table.dtype);
    char *wide = tn_alloc(e->model->heap, count, size, e->err);
    ranked_key *ranked = wide ? tn_alloc(e->model->heap, count, sizeof *ranked, e->err) : NULL;
    const tn_status status = ranked ? TN_OK : TN_ERROR_MEMORY;
    if (ranked) {
        widen_keys(keys, table.dtype, wide);
        for (size_t i = 0; i < count; i++)
            ranked[i] = (ranked_key){wide + i * size, &table};
        qsort(ranked, count, sizeof *ranked, compare_keys);
        for (size_t i = 0; i < count; i++) {
            memcpy((char *)sorted->data + i * size, ranked[i].key, size);
            order[i] = (int64_t)((size_t)(ranked[i].key - wide) / size);
        }
    }
    tn_free(e->model->heap, ranked);
    tn_free(e->model->heap, wide);
    return status;
}

tn_value *tn_emit_lookup(tn_emitter *e, tn_value *x, const tn_value *keys) {
    if (!tn_is_constant(keys) || keys->shape.rank < 1 || keys->shape.rank > 2 ||
        (keys->shape.rank == 2 && keys->shape.dims[1] == 0))
        return tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "a table's keys must be a constant list");
    if ((x->dtype == TN_STRING) != (keys->dtype == TN_STRING))
        return tn_emit_fail(e, TN_ERROR_MODEL, "%pV cannot be looked up among keys of %s",
                            (const void *)x, tn_dtype_name(keys->dtype));
    const bool is_real = tn_dtype_is_float(x->dtype) || tn_dtype_is_float(keys->dtype);
    const tn_dtype dtype = x->dtype == TN_STRING ? TN_STRING : is_real ? TN_F64 : TN_I64;
    tn_value *sorted = tn_emit_new_constant(e, &(tn_type){dtype, .shape = keys->shape});
    tn_value *order =
        tn_emit_new_constant(e, &(tn_type){TN_I64, .shape = {1, {keys->shape.dims[0]}}});
    if (e->status == TN_OK)
        tn_emit_check(e, sort_keys(e, keys, sorted, order->data));
    if (x->dtype != dtype)
        x = TN_EMIT(e, CAST, &(tn_cast_attrs){dtype}, x);
    return TN_EMIT(e, LOOKUP, NULL, x, sorted, order);
}

tn_value *tn_emit_mapping(tn_emitter *e, tn_value *x, const tn_value *keys, tn_value *values,
                          tn_value *fallback) {
    if (keys->shape.rank != 1 || !tn_shape_equal(&keys->shape, &values->shape))
        return tn_emit_fail(e, TN_ERROR_MODEL, "a table has the keys %pV, and the values %pV",
                            (const void *)keys, (const void *)values);
    fallback = TN_EMIT(e, RESHAPE, NULL, fallback, TN_EMIT_INTS(e, 1));
    return TN_EMIT(e, GATHER, NULL, TN_EMIT(e, CONCAT, NULL, values, fallback),
                   tn_emit_lookup(e, x, keys));
}
