#ifndef TENON_RUNTIME_PLANNER_H
#define TENON_RUNTIME_PLANNER_H

#include "tenon/plugin.h"

/* See `plan` in plugin.h. Returns SIZE_MAX / 2 or more if the whole cannot fit in memory. */
size_t tn_plan_blocks(tn_block *blocks, size_t count);

#endif
