#include "base/platform/loan.h"

tn_loan *tn_loan_begin(tn_heap *heap, const char *path, tn_mapping *bytes) {
    (void)heap, (void)path, (void)bytes;
    return NULL;
}

tn_status tn_loan_keep(const tn_loan *loan, tn_mapping part, tn_error *err) {
    (void)loan, (void)part, (void)err;
    return TN_OK;
}

bool tn_loan_end(tn_heap *heap, tn_loan *loan) {
    (void)heap, (void)loan;
    return true;
}
