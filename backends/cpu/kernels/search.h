/* Loops that look for elements, and that check and follow indices. */
#ifndef TENON_CPU_KERNELS_SEARCH_H
#define TENON_CPU_KERNELS_SEARCH_H

#include "cpu/kernels/kernels.h"

/* Up to a vector's lanes of lines, which are searched side by side. A NaN beats every number. */
typedef struct tn_cpu_search_lines {
    size_t lines, line_step;
    size_t length, step;
    bool smallest, last; /* `last` of equals */
} tn_cpu_search_lines;

/* Index i names place start + i * step + index * stride. A negative one counts from the end. */
typedef struct tn_cpu_index_run {
    const void *indices; /* with any alignment */
    bool wide;           /* i64, not i32 */
    int64_t length;
    size_t start, step, stride;
} tn_cpu_index_run;

typedef struct tn_cpu_box {
    float low[2], high[2];
    float area;
} tn_cpu_box;

/* Boxes by their parts. A list of boxes is an array of these, which must be initialized in full. */
typedef struct tn_cpu_box_group {
    float low[2][TN_CPU_MOST_LANES], high[2][TN_CPU_MOST_LANES];
    float area[TN_CPU_MOST_LANES];
} tn_cpu_box_group;

typedef struct tn_cpu_search_kernels {
    /* Gives the index of each line's extreme. */
    void (*find_extremes)(const tn_cpu_search_lines *lines, const float *from, int32_t *indices);
    /* The first or last index of `number`, which is there. A NaN stands for any NaN. */
    size_t (*find_number)(const float *from, size_t count, float number, bool last);
    /* Lists the indices of the elements that are above `bar`, or `below` it; with a NaN on either
     * side, that holds. It looks from `*next` up to `end`, and stops once it has `enough`, with
     * fewer than TN_CPU_MOST_LANES more. Leaves `*next` where it stopped, and returns how many it
     * has. */
    size_t (*list_beyond)(const float *from, size_t *next, size_t end, bool below, float bar,
                          uint32_t *indices, size_t enough);
    /* Whether each index lies from -length up to length. */
    bool (*indices_fit)(const void *indices, bool wide, size_t count, int64_t length);
    /* An index that is out of range counts as 0, and makes the result false. */
    bool (*place_indices)(const tn_cpu_index_run *run, size_t count, size_t *places);
    /* Whether the intersection over union of `box` and any of `count` others is above `limit`. */
    bool (*overlaps_any)(const tn_cpu_box *box, const tn_cpu_box_group *others, size_t count,
                         float limit);
} tn_cpu_search_kernels;

#endif
