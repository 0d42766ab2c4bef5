/* Packs blocks with lifetimes into one span of memory. The best packing is hard to find, so this
 * places the blocks greedily in a few different orders, and keeps the best. It allocates nothing:
 * both of its lists are linked through the blocks' reserved fields. */
#include "runtime/planner.h"

#include "base/checked.h"

#define END UINT32_MAX
#define TOO_LARGE (SIZE_MAX / 2)
#define CROWDED SIZE_MAX

enum {
    IN_ORDER = 0,  /* links the blocks in the order of placing */
    BY_OFFSET = 1, /* links the placed blocks from the bottom up */
    /* Other orders than time take quadratic time, so they are tried only up to this many blocks. */
    MOST_FOR_EVERY_ORDER = 1024,
    /* Beyond that number, placing a block looks at about this many of those that are in use. */
    WINDOW = 128,
};

typedef bool precedes_fn(const tn_block *a, const tn_block *b);

static bool is_larger(const tn_block *a, const tn_block *b) {
    return a->size > b->size;
}

static bool starts_earlier(const tn_block *a, const tn_block *b) {
    return a->first < b->first;
}

static bool covers_more(const tn_block *a, const tn_block *b) {
    return (uint64_t)a->size * (a->last - a->first + 1) >
           (uint64_t)b->size * (b->last - b->first + 1);
}

/* A stable merge sort of `count` blocks from `first` on. Returns the head of their list. */
static uint32_t sort(tn_block *blocks, uint32_t first, uint32_t count, precedes_fn *precedes) {
    if (count == 1) {
        blocks[first].reserved[IN_ORDER] = END;
        return first;
    }
    uint32_t left = sort(blocks, first, count / 2, precedes);
    uint32_t right = sort(blocks, first + count / 2, count - count / 2, precedes);
    uint32_t head, *tail = &head;
    while (left != END && right != END) {
        uint32_t *taken = precedes(&blocks[right], &blocks[left]) ? &right : &left;
        *tail = *taken;
        tail = &blocks[*taken].reserved[IN_ORDER];
        *taken = *tail;
    }
    *tail = left != END ? left : right;
    return head;
}

static size_t padded_size(const tn_block *block) {
    return block->size < TOO_LARGE ? tn_align_up(block->size, TN_ALIGNMENT) : TOO_LARGE;
}

/* The most that is in use at once, which no packing can beat. CROWDED if so many blocks are in
 * use at once that looking at them all for each would take quadratic time. */
static size_t lower_bound(tn_block *blocks, uint32_t count) {
    size_t most = 0;
    uint32_t live = END;
    for (uint32_t i = sort(blocks, 0, count, starts_earlier); i != END;
         i = blocks[i].reserved[IN_ORDER]) {
        size_t sum = 0, in_use = 0;
        blocks[i].reserved[BY_OFFSET] = live;
        live = i;
        for (uint32_t *link = &live; *link != END && sum < TOO_LARGE;) {
            tn_block *other = &blocks[*link];
            if (other->last < blocks[i].first) {
                *link = other->reserved[BY_OFFSET];
            } else {
                sum += padded_size(other);
                in_use++;
                link = &other->reserved[BY_OFFSET];
            }
        }
        if (sum >= TOO_LARGE)
            return TOO_LARGE;
        if (count > MOST_FOR_EVERY_ORDER && in_use > WINDOW)
            return CROWDED;
        most = sum > most ? sum : most;
    }
    return most;
}

typedef struct strategy {
    precedes_fn *precedes;
    /* Uses the top of the lower bound as well as the bottom, which suits a chain of layers. */
    bool from_both_ends;
} strategy;

/* The lowest offset at which the block meets no placed one. With `in_time_order`, blocks that have
 * ended are dropped from the list on the way. `*top` becomes the end of the highest one it met. */
static size_t lowest_gap(tn_block *blocks, uint32_t *placed, const tn_block *block,
                         bool in_time_order, size_t *top) {
    size_t gap = SIZE_MAX;
    *top = 0;
    for (uint32_t *link = placed; *link != END;) {
        tn_block *other = &blocks[*link];
        if (in_time_order && other->last < block->first) {
            *link = other->reserved[BY_OFFSET];
            continue;
        }
        link = &other->reserved[BY_OFFSET];
        if (other->last < block->first || other->first > block->last)
            continue;
        if (gap == SIZE_MAX && other->offset >= *top + padded_size(block))
            gap = *top;
        if (other->offset + padded_size(other) > *top)
            *top = other->offset + padded_size(other);
    }
    return gap == SIZE_MAX ? *top : gap;
}

static size_t place_all(tn_block *blocks, uint32_t count, strategy how, size_t bound) {
    size_t total = 0;
    uint32_t placed = END;
    for (uint32_t i = sort(blocks, 0, count, how.precedes); i != END && total < TOO_LARGE;
         i = blocks[i].reserved[IN_ORDER]) {
        tn_block *block = &blocks[i];
        const size_t size = padded_size(block);
        size_t top;
        block->offset = lowest_gap(blocks, &placed, block, how.precedes == starts_earlier, &top);
        if (how.from_both_ends && block->offset != 0 && top + size <= bound)
            block->offset = bound - size;
        total = block->offset + size > total ? block->offset + size : total;

        uint32_t *link = &placed;
        while (*link != END && blocks[*link].offset < block->offset)
            link = &blocks[*link].reserved[BY_OFFSET];
        block->reserved[BY_OFFSET] = *link;
        *link = i;
    }
    return total;
}

/* Where in the list of placed blocks the search for a gap begins. */
typedef struct cursor {
    uint32_t *link;
    size_t offset;  /* the end of the block before it */
    size_t skipped; /* the blocks before it */
} cursor;

static void advance(tn_block *blocks, cursor *at) {
    tn_block *block = &blocks[*at->link];
    *at =
        (cursor){&block->reserved[BY_OFFSET], block->offset + padded_size(block), at->skipped + 1};
}

/* Takes the first gap from `*start` on, and leaves that at most a window behind the block. */
static void place_after(tn_block *blocks, uint32_t index, cursor *start) {
    tn_block *block = &blocks[index];
    cursor at = *start;
    while (*at.link != END) {
        const tn_block *other = &blocks[*at.link];
        if (other->last < block->first) {
            *at.link = other->reserved[BY_OFFSET];
            continue;
        }
        if (other->offset >= at.offset + padded_size(block))
            break;
        advance(blocks, &at);
        if (at.skipped - start->skipped > WINDOW)
            advance(blocks, start);
    }
    block->offset = at.offset;
    block->reserved[BY_OFFSET] = *at.link;
    *at.link = index;
}

/* Time order, in linear time. The search goes back to the bottom only when enough blocks have been
 * placed to pay for that. Until then it reuses the memory of its neighbours alone. */
static size_t place_crowd(tn_block *blocks, uint32_t count) {
    uint32_t placed = END;
    cursor start = {.link = &placed};
    size_t total = 0, credit = 0;
    for (uint32_t i = sort(blocks, 0, count, starts_earlier); i != END && total < TOO_LARGE;
         i = blocks[i].reserved[IN_ORDER]) {
        credit += WINDOW;
        if (credit >= start.skipped) {
            start = (cursor){.link = &placed};
            credit = 0;
        }
        place_after(blocks, i, &start);
        const size_t end = blocks[i].offset + padded_size(&blocks[i]);
        total = end > total ? end : total;
    }
    return total;
}

size_t tn_plan_blocks(tn_block *blocks, size_t count) {
    static const strategy strategies[] = {
        {starts_earlier, true}, {is_larger, false},      {covers_more, false},
        {is_larger, true},      {starts_earlier, false},
    };
    if (count == 0)
        return 0;
    const size_t bound = count < END ? lower_bound(blocks, (uint32_t)count) : TOO_LARGE;
    if (bound == CROWDED)
        return place_crowd(blocks, (uint32_t)count);
    if (bound >= TOO_LARGE)
        return TOO_LARGE;
    size_t best = 0, best_total = SIZE_MAX;
    for (size_t i = 0; i < TN_LENGTH(strategies); i++) {
        if (count > MOST_FOR_EVERY_ORDER && strategies[i].precedes != starts_earlier)
            continue;
        const size_t total = place_all(blocks, (uint32_t)count, strategies[i], bound);
        if (total <= bound + bound / 64)
            return total;
        if (total < best_total) {
            best = i;
            best_total = total;
        }
    }
    return place_all(blocks, (uint32_t)count, strategies[best], bound);
}
