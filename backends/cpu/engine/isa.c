#include "cpu/engine/isa.h"

#ifdef TN_CPU_HAS_AVX2
#include <cpuid.h>

extern const tn_cpu_operator *const *const tn_cpu_families_avx2[];

static bool has_avx2(void) {
    const unsigned wanted = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    const unsigned sse_and_avx_state = 6;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & wanted) != wanted)
        return false;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & sse_and_avx_state) != sse_and_avx_state)
        return false;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX2);
}
#endif

#ifdef TN_CPU_HAS_NEON
#include <sys/auxv.h>

#include "cpu/int8/dot_tiles.h"

extern const tn_cpu_operator *const *const tn_cpu_families_neon[];
extern const tn_cpu_dot_tiles tn_cpu_dot_tiles_neon, tn_cpu_dot_tiles_neon_dot,
    tn_cpu_dot_tiles_neon_i8mm;

/* Linux's bits, which older C libraries have no names for. */
enum {
    CAPABILITY_DOT = 1 << 20,
    CAPABILITY2_I8MM = 1 << 13,
};

static bool has_dot(void) {
    return getauxval(AT_HWCAP) & CAPABILITY_DOT;
}

static bool has_i8mm(void) {
    return getauxval(AT_HWCAP2) & CAPABILITY2_I8MM;
}
#endif

extern const tn_cpu_operator *const *const tn_cpu_families_baseline[];

static bool always(void) {
    return true;
}

/* Best first. */
static const tn_cpu_isa sets[] = {
#ifdef TN_CPU_HAS_AVX2
    {"avx2", has_avx2, tn_cpu_families_avx2},
#endif
#ifdef TN_CPU_HAS_NEON
    {"neon_i8mm", has_i8mm, tn_cpu_families_neon, &tn_cpu_dot_tiles_neon_i8mm},
    {"neon_dot", has_dot, tn_cpu_families_neon, &tn_cpu_dot_tiles_neon_dot},
    {"neon", always, tn_cpu_families_neon, &tn_cpu_dot_tiles_neon},
#endif
    {"baseline", always, tn_cpu_families_baseline},
};

const tn_cpu_isa *tn_cpu_best_isa(void) {
    const tn_cpu_isa *isa = sets;
    while (!isa->available())
        isa++;
    return isa;
}

tn_status tn_cpu_find_isa(const tn_host *host, const char *name, const tn_cpu_isa **isa,
                          tn_error *err) {
    char choices[TN_LENGTH(sets) * 24];
    size_t length = 0;
    for (size_t i = 0; i < TN_LENGTH(sets); i++) {
        if (!sets[i].available())
            continue;
        if (strcmp(name, sets[i].name) == 0) {
            *isa = &sets[i];
            return TN_OK;
        }
        for (const char *letter = sets[i].name; *letter; letter++)
            choices[length++] = *letter;
        choices[length++] = ',';
        choices[length++] = ' ';
    }
    return host->fail(err, TN_ERROR_ARGUMENT, "isa \"%s\" is not available; this CPU has %.*s",
                      name, (int)length - 2, choices);
}

const tn_cpu_operator *tn_cpu_find_operator(const tn_cpu_isa *isa, const tn_node *node) {
    for (const tn_cpu_operator *const *const *family = isa->families; *family; family++)
        for (const tn_cpu_operator *const *kind = *family; *kind; kind++)
            if (((*kind)->op == node->op || (*kind)->op == TN_OP_NONE) && (*kind)->accepts(node))
                return *kind;
    return NULL;
}
