/* Built programs on disk, in tenon/opencl under the user's cache folder. The cache only saves time,
 * so nothing here reports a failure. */
#ifndef TENON_OPENCL_CACHE_H
#define TENON_OPENCL_CACHE_H

#include "tenon/plugin.h"

#define TN_CL_HASH_START UINT64_C(0xcbf29ce484222325)

/* Continues a hash. The text's end counts too, so "a", "bc" differs from "ab", "c". */
uint64_t tn_cl_hash_text(uint64_t hash, const char *text);

/* Memory from the host, which the caller releases; NULL if the entry is absent or damaged. */
unsigned char *tn_cl_cache_read(const tn_host *host, uint64_t key, size_t *size);

/* Readers see the old entry or the whole new one. */
void tn_cl_cache_write(uint64_t key, const unsigned char *binary, size_t size);

#endif
