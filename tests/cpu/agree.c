#include "cpu/agree.h"

const char *const test_cpu_isas[TEST_CPU_ISA_COUNT] = {"baseline", "avx2", "neon", "neon_dot",
                                                       "neon_i8mm"};

tn_executable *test_cpu_compile(const tn_model *model, const char *isa, int threads) {
    tn_backend *backend;
    if (tn_backend_create(test_runtime, test_format("cpu:isa=%s", isa), &backend, &test_error)) {
        ck_assert_str_ne(isa, "baseline");
        return NULL;
    }
    tn_backend_release(backend);
    return test_compile(model, test_format("cpu:isa=%s,threads=%d", isa, threads),
                        &(tn_compile_options){.no_fallback = true, .disabled_passes = "all"});
}

void test_cpu_agrees(const tn_model *model, double tolerance) {
    tn_executable *reference =
        test_compile(model, "interpreter", &(tn_compile_options){.disabled_passes = "all"});
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        for (int threads = 1; threads <= 2; threads++) {
            tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[i], threads);
            if (tuned)
                test_assert_agree(reference, tuned, tolerance);
        }
    }
}

const char *test_cpu_kernels(const tn_model *model) {
    tn_executable *executable =
        test_compile(model, "cpu:isa=baseline",
                     &(tn_compile_options){.profile = true, .disabled_passes = "all"});
    ASSERT_OK(tn_executable_run(executable, &test_error));
    const char *names = "";
    const tn_counter *counter;
    for (size_t i = 0; (counter = tn_executable_counter(executable, i)); i++)
        names = test_format("%s%s%s", names, i ? " " : "", counter->kernel);
    return names;
}
