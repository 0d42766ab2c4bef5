#include "cpu/tensor/weave.h"

#include "cpu/tensor/bytes.h"

typedef uint32_t word __attribute__((may_alias, aligned(1)));

TN_INLINE void exchange(char *woven, char *strand, size_t size, bool unweaves) {
    char *to = unweaves ? strand : woven;
    const char *from = unweaves ? woven : strand;
    if (size == 1)
        *to = *from;
    else
        *(word *)to = *(const word *)from;
}

TN_INLINE void exchange_one(char *woven, char *const *strands, size_t i, size_t ways, size_t size,
                            bool unweaves) {
    TN_UNROLL
    for (size_t s = 0; s < ways; s++)
        exchange(woven + (i * ways + s) * size, strands[s] + i * size, size, unweaves);
}

TN_INLINE void weave(char *woven, char *const *given, size_t count, size_t ways, size_t size,
                     bool unweaves) {
    char *strands[TN_MOST_STRANDS];
    TN_UNROLL
    for (size_t s = 0; s < ways; s++)
        strands[s] = given[s];
    for (size_t start = 0; count >= TN_BLOCK && start < count; start += TN_BLOCK) {
        const size_t i = tn_cpu_min(start, count - TN_BLOCK); /* the last block overlaps */
        TN_INDEPENDENT
        for (size_t j = 0; j < TN_BLOCK; j++)
            exchange_one(woven, strands, i + j, ways, size, unweaves);
    }
    for (size_t i = 0; count < TN_BLOCK && i < count; i++)
        exchange_one(woven, strands, i, ways, size, unweaves);
}

#define WEAVERS(ways, size)                                                                        \
    static void weave_##ways##_##size(char *woven, char *const *strands, size_t count) {           \
        weave(woven, strands, count, ways, size, false);                                           \
    }                                                                                              \
    static void unweave_##ways##_##size(char *woven, char *const *strands, size_t count) {         \
        weave(woven, strands, count, ways, size, true);                                            \
    }

/* clang-format off */
WEAVERS(2, 1)
WEAVERS(3, 1)
WEAVERS(4, 1)
WEAVERS(2, 4)
WEAVERS(3, 4)
WEAVERS(4, 4)
WEAVERS(8, 4)
/* clang-format on */

tn_cpu_weaver *tn_cpu_weaver_for(size_t strands, size_t size, bool unweaves) {
    static const struct {
        size_t strands, size;
        tn_cpu_weaver *weave, *unweave;
    } weavers[] = {
        {2, 1, weave_2_1, unweave_2_1}, {3, 1, weave_3_1, unweave_3_1},
        {4, 1, weave_4_1, unweave_4_1}, {2, 4, weave_2_4, unweave_2_4},
        {3, 4, weave_3_4, unweave_3_4}, {4, 4, weave_4_4, unweave_4_4},
        {8, 4, weave_8_4, unweave_8_4},
    };
    for (size_t i = 0; i < TN_LENGTH(weavers); i++)
        if (weavers[i].strands == strands && weavers[i].size == size)
            return unweaves ? weavers[i].unweave : weavers[i].weave;
    return NULL;
}

typedef struct weave_arguments {
    tn_cpu_weaver *weaver;
    char *woven, *strands[TN_MOST_STRANDS];
    size_t count, size;
} weave_arguments;

static void weave_elements(const void *arguments, size_t begin, size_t end, void *scratch) {
    const weave_arguments *a = arguments;
    char *strands[TN_MOST_STRANDS];
    (void)scratch;
    for (size_t s = 0; s < a->count; s++)
        strands[s] = a->strands[s] + begin * a->size;
    a->weaver(a->woven + begin * a->count * a->size, strands, end - begin);
}

tn_status tn_cpu_add_weave(tn_cpu_plan *plan, tn_cpu_weaver *weaver, const tn_value *woven,
                           tn_value *const *strands, size_t count, size_t size) {
    const size_t bytes = tn_value_bytes(tn_cpu_resolved(plan, woven));
    const tn_cpu_step step = {"weave", weave_elements, bytes / count / size, bytes / 8};
    weave_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->weaver = weaver;
    a->count = count;
    a->size = size;
    tn_cpu_bind(plan, &a->woven, woven);
    for (size_t s = 0; s < count; s++)
        tn_cpu_bind(plan, &a->strands[s], strands[s]);
    return TN_OK;
}
