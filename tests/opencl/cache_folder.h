#ifndef TENON_TESTS_OPENCL_CACHE_FOLDER_H
#define TENON_TESTS_OPENCL_CACHE_FOLDER_H

#include "support/support.h"

#include <stdlib.h>

/* The tests share the kernels that they build, and leave the user's cache alone. */
static inline void use_the_build_folder_as_cache(void) {
    setenv("XDG_CACHE_HOME", test_format("%s/cache", getenv("TENON_BUILD_DIR")), 1);
    setenv("POCL_CACHE_DIR", test_format("%s/cache/pocl", getenv("TENON_BUILD_DIR")), 1);
}

#endif
