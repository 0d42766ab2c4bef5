/* Tenon: runs and trains neural-network models. This header includes all of libtenon's API for
 * applications. Tokenizers and text generation are a library of their own: see text.h.
 *
 * Rules that hold for every function:
 *
 * Errors     A function that can fail returns a tn_status, which is 0 on success, and takes a
 *            caller-owned tn_error last, which may be NULL. After a failure its objects are still
 *            usable and its result handle is NULL. The library never aborts, exits or prints.
 * Ownership  The caller releases each handle that it gets through a `**` parameter. Handles hold
 *            references to what they need, so they may be released in any order. Releasing NULL
 *            does nothing. A pointer that is returned directly is borrowed from its object.
 * Threads    Runtimes and models may be shared freely. Every other object serves one thread at a
 *            time, unless a function says otherwise.
 * Paths      They are UTF-8 on Windows too.
 * Growth     Option structs start with their size: zero them, set `size`, then set what you need.
 *            Structs that the library hands out by pointer may gain fields at the end.
 */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include "tenon/base.h"
#include "tenon/builder.h"
#include "tenon/executable.h"
#include "tenon/graph.h"
#include "tenon/language.h"
#include "tenon/model.h"
#include "tenon/ops.h"
#include "tenon/runtime.h"
#include "tenon/tensor.h"
#include "tenon/train.h"

#endif
