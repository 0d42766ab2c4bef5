/* Ranking scores, as single integers in a heap. */
#ifndef TENON_COMMON_RANKING_H
#define TENON_COMMON_RANKING_H

#include "tenon/base.h"

/* Grows with the score, where NaN is the largest and the two zeros are equal. */
static inline uint32_t tn_score_order(float score) {
    uint32_t bits;
    score += 0.0F;
    memcpy(&bits, &score, sizeof bits);
    if ((bits & 0x7fffffffU) > 0x7f800000U)
        return UINT32_MAX;
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

/* A heap has its largest key first. This puts `key` in the hole at `place`, and lets it sink. */
static inline void tn_heap_sink(uint64_t *heap, size_t count, size_t place, uint64_t key) {
    for (size_t child = 2 * place + 1; child < count; place = child, child = 2 * place + 1) {
        child += child + 1 < count && heap[child] < heap[child + 1];
        if (key >= heap[child])
            break;
        heap[place] = heap[child];
    }
    heap[place] = key;
}

static inline void tn_heap_arrange(uint64_t *keys, size_t count) {
    for (size_t place = count / 2; place-- > 0;)
        tn_heap_sink(keys, count, place, keys[place]);
}

/* Takes the largest key from a heap of `count`. */
static inline uint64_t tn_heap_pop(uint64_t *heap, size_t count) {
    const uint64_t largest = heap[0];
    tn_heap_sink(heap, count - 1, 0, heap[count - 1]);
    return largest;
}

#endif
