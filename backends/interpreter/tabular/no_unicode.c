/* Stands in for unicode.c in a build without its libraries. */
#include "interpreter/tabular/tabular.h"

static tn_status refuse(const tn_kernel_call *k) {
    return k->call->host->fail(k->err, TN_ERROR_UNSUPPORTED,
                               "this build lacks PCRE2 and utf8proc; see -Dunicode");
}

tn_status tn_run_string_case(const tn_kernel_call *k) {
    return refuse(k);
}

tn_status tn_run_string_match(const tn_kernel_call *k) {
    return refuse(k);
}

tn_status tn_split_by_patterns(const tn_kernel_call *k) {
    return refuse(k);
}
