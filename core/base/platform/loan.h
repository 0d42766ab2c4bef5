/* A loan is a mapping of a file that is safe to read, because the system holds back whoever would
 * write to that file. It is for a short while, since they wait. Not every system can make one. */
#ifndef TENON_BASE_PLATFORM_LOAN_H
#define TENON_BASE_PLATFORM_LOAN_H

#include "base/platform/platform.h"

typedef struct tn_loan tn_loan;

/* NULL if the file cannot be borrowed, or is too small for it to pay. The bytes outlast the loan,
 * until tn_unmap_file. */
tn_loan *tn_loan_begin(tn_heap *heap, const char *path, tn_mapping *bytes);

/* Gives a part of the bytes memory of its own, at the same address. Nobody may be reading it. */
tn_status tn_loan_keep(const tn_loan *loan, tn_mapping part, tn_error *err);

/* False if the file has changed after all: a writer is held back only so long. */
bool tn_loan_end(tn_heap *heap, tn_loan *loan);

#endif
