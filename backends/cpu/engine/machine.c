#include "cpu/engine/machine.h"

enum {
    USUAL_L1 = 32 * 1024,
    USUAL_L2 = 512 * 1024,
};

#if defined __x86_64__ || defined __aarch64__
/* Blocks were tuned for sizes near the usual ones. */
static void note_cache(size_t *noted, size_t bytes, size_t usual) {
    if (bytes >= usual / 2)
        *noted = tn_cpu_min(bytes, 4 * usual);
}
#endif

#if defined __x86_64__
#include <cpuid.h>

enum {
    EAX,
    EBX,
    ECX,
    EDX,
};

/* A leaf that the CPU lacks reads as zeros. */
static void ask_cpu(unsigned leaf, unsigned subleaf, unsigned answer[4]) {
    if (!__get_cpuid_count(leaf, subleaf, &answer[EAX], &answer[EBX], &answer[ECX], &answer[EDX]))
        memset(answer, 0, 4 * sizeof *answer);
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

static uint32_t detect_features(void) {
    enum {
        AVX_STATE = 0x06, /* the registers that the system saves */
        AVX512_STATE = 0xe6,
        BIT_AVX_VNNI = 1 << 4, /* which older compilers have no names for */
        BIT_AVX512_BF16 = 1 << 5,
    };
    unsigned basic[4], extended[4], newer[4], state, high;
    ask_cpu(1, 0, basic);
    if (!has_all(basic[ECX], bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    __asm__("xgetbv" : "=a"(state), "=d"(high) : "c"(0));
    ask_cpu(7, 0, extended);
    ask_cpu(7, 1, newer);
    if (!has_all(state, AVX_STATE) || !(extended[EBX] & bit_AVX2))
        return 0;
    const uint32_t narrow = TN_CPU_HAS_AVX2 | (newer[EAX] & BIT_AVX_VNNI ? TN_CPU_HAS_AVX_VNNI : 0);
    if (!has_all(state, AVX512_STATE) ||
        !has_all(extended[EBX], bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return narrow;
    return narrow | TN_CPU_HAS_AVX512 |
           (extended[ECX] & bit_AVX512VNNI ? TN_CPU_HAS_AVX512_VNNI : 0) |
           (newer[EAX] & BIT_AVX512_BF16 ? TN_CPU_HAS_AVX512_BF16 : 0);
}

/* Intel and AMD list their caches in the same way, under different leaves. */
static void detect_caches(tn_cpu_target *target) {
    enum {
        INSTRUCTIONS = 2
    };
    unsigned cache[4];
    ask_cpu(4, 0, cache);
    const unsigned leaf = cache[EAX] & 31 ? 4 : 0x8000001d;
    for (unsigned index = 0; index < 3; index++) {
        ask_cpu(leaf, index, cache);
        const unsigned type = cache[EAX] & 31, level = cache[EAX] >> 5 & 7;
        const size_t ways = (cache[EBX] >> 22) + 1, line = (cache[EBX] & 0xfff) + 1;
        const size_t bytes = ways * line * ((size_t)cache[ECX] + 1);
        if (type != INSTRUCTIONS && level == 1)
            note_cache(&target->l1, bytes, USUAL_L1);
        if (type != INSTRUCTIONS && level == 2)
            note_cache(&target->l2, bytes, USUAL_L2);
    }
}

#elif defined __aarch64__
#include "common/platform/platform.h"

static uint32_t detect_features(void) {
    const tn_arm_cpu cpu = tn_ask_about_arm_cpu();
    return (cpu.has_dot ? TN_CPU_HAS_NEON_DOT : 0) | (cpu.has_i8mm ? TN_CPU_HAS_NEON_I8MM : 0);
}

static void detect_caches(tn_cpu_target *target) {
    const tn_arm_cpu cpu = tn_ask_about_arm_cpu();
    note_cache(&target->l1, cpu.l1, USUAL_L1);
    note_cache(&target->l2, cpu.l2, USUAL_L2);
}

#else

static uint32_t detect_features(void) {
    return 0;
}

/* Other CPUs do not tell a program. */
static void detect_caches(tn_cpu_target *target) {
    (void)target;
}

#endif

static bool can_run(const tn_cpu_target *target, const tn_cpu_isa *isa) {
    return (isa->needs & ~target->features) == 0;
}

tn_cpu_target tn_cpu_detect_target(void) {
    tn_cpu_target target = {
        .features = detect_features(), .l1 = USUAL_L1, .l2 = USUAL_L2, .isa = tn_cpu_isas};
#ifdef TN_CPU_EMULATED
    if (target.features & TN_CPU_HAS_AVX2) /* which the emulation is compiled for */
        target.features = UINT32_MAX;
#endif
    detect_caches(&target);
    while (!can_run(&target, target.isa))
        target.isa++;
    return target;
}

tn_status tn_cpu_select_isa(const tn_host *host, const char *name, tn_cpu_target *target,
                            tn_error *err) {
    char choices[256];
    size_t length = 0;
    for (const tn_cpu_isa *isa = tn_cpu_isas; isa->name; isa++) {
        if (!can_run(target, isa))
            continue;
        if (strcmp(name, isa->name) == 0) {
            target->isa = isa;
            return TN_OK;
        }
        for (const char *letter = isa->name; *letter; letter++)
            choices[length++] = *letter;
        choices[length++] = ',';
        choices[length++] = ' ';
    }
    return host->fail(err, TN_ERROR_ARGUMENT, "isa \"%s\" is not available; this CPU has %.*s",
                      name, (int)length - 2, choices);
}
