#include "cpu/agree.h"

const char *const test_cpu_isas[TEST_CPU_ISA_COUNT] = {
    "baseline", "avx2", "avx_vnni", "avx512", "avx512_vnni", "neon", "neon_dot", "neon_i8mm"};

tn_executable *test_cpu_compile(const tn_model *model, const char *isa, int threads) {
    static const char *const names[] = {"cpu", "cpu_emulated"};
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        const char *setting = test_format("%s:isa=%s,threads=%d", names[i], isa, threads);
        tn_backend *backend;
        if (tn_backend_create(test_runtime, setting, &backend, &test_error) != TN_OK)
            continue;
        tn_backend_release(backend);
        return test_compile(model, setting,
                            &(tn_compile_options){.no_fallback = true, .disabled_passes = "all"});
    }
    ck_assert_str_ne(isa, "baseline");
    return NULL;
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
