#include "cpu/kernels/staging.h"

#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/portable/lanes.h"

#include <math.h>

TN_INLINE const char *run_at(const tn_cpu_runs *runs, size_t row) {
    return runs->from + (runs->from_offsets ? runs->from_offsets[row] : row * runs->from_stride);
}

/* `w` is a copy, which the stores cannot be taken to change. */
#define EACH_RUN(runs, target, source)                                                             \
    const tn_cpu_runs w = *(runs);                                                                 \
    char *target = w.to;                                                                           \
    const char *source;                                                                            \
    for (size_t row = 0; row < w.rows && (source = run_at(&w, row), true);                         \
         row++, target += w.to_stride)

/* Takes a run in pieces of `size` bytes, the last of which may overlap the one before. */
#define EACH_PIECE(at, bytes, size)                                                                \
    for (size_t at = 0, last = (bytes) - (size); at <= last;                                       \
         at = at == last ? SIZE_MAX : tn_cpu_min(at + (size), last))

static void copy(const tn_cpu_runs *runs) {
    EACH_RUN(runs, to, from) {
        if (w.bytes >= TN_VECTOR_BYTES) {
            const size_t last = w.bytes - TN_VECTOR_BYTES;
            for (size_t at = 0; at < last; at += TN_VECTOR_BYTES)
                vu32_store((uint32_t *)(to + at), vu32_load(from + at) ^ w.flip);
            vu32_store((uint32_t *)(to + last), vu32_load(from + last) ^ w.flip);
        } else if (TN_HAS_MASKS) {
            vi8_store_part(to, (vi8)((vu32)vi8_load_part(from, w.bytes) ^ w.flip), w.bytes);
        } else if (w.bytes >= 8) {
            EACH_PIECE(at, w.bytes, 8) {
                uint64_t piece;
                memcpy(&piece, from + at, sizeof piece);
                piece ^= w.flip * 0x100000001ULL;
                memcpy(to + at, &piece, sizeof piece);
            }
        } else {
            for (size_t at = 0; at < w.bytes; at++)
                to[at] = (char)(from[at] ^ w.flip >> at % 4 * 8);
        }
    }
}

static void widen(const tn_cpu_runs *runs) {
    const int16_t flip = (int16_t)(runs->flip & 255);
    EACH_RUN(runs, to, from) {
        if (w.bytes >= TN_PANEL) {
            EACH_PIECE(at, w.bytes, TN_PANEL)
            vi16_store((int16_t *)to + at, vi16_load_u8(from + at) ^ flip);
        } else {
            for (size_t at = 0; at < w.bytes; at++)
                ((int16_t *)to)[at] = (int16_t)((uint8_t)from[at] ^ flip);
        }
    }
}

static void shorten(const tn_cpu_runs *runs) {
    typedef uint16_t halves __attribute__((vector_size(TN_VECTOR_BYTES / 2)));
    EACH_RUN(runs, to, from) {
        for (size_t at = 0; at < w.bytes; at += TN_VECTOR_BYTES) {
            const vf32 real = vf32_load_upto(from + at, (w.bytes - at) / 4);
            const vu32 bits = (vu32)real, rounded = bits + 0x7fff + (bits >> 16 & 1);
            const vf32 kept = vf32_select(vf32_is_nan(real), (vf32)(bits | 1 << 22), (vf32)rounded);
            const halves shortened = __builtin_convertvector((vu32)kept >> 16, halves);
            if (w.bytes - at >= TN_VECTOR_BYTES)
                memcpy(to + at / 2, &shortened, sizeof shortened);
            else
                tn_cpu_copy_few(to + at / 2, &shortened, (w.bytes - at) / 2);
        }
    }
}

static void transpose(const tn_cpu_runs *runs) {
    const tn_cpu_runs w = *runs;
    for (size_t row = 0; row < w.rows; row += TN_LANES) {
        for (size_t k = 0; k < w.bytes / 4; k += TN_LANES) {
            const size_t rest = w.bytes / 4 - k;
            vf32 block[TN_LANES];
            TN_UNROLL
            for (size_t i = 0; i < TN_LANES; i++)
                block[i] = vf32_load_upto(
                    w.from + tn_cpu_min(row + i, w.rows - 1) * w.from_stride + 4 * k, rest);
            vf32_transpose(block);
            for (size_t i = 0; i < tn_cpu_min(rest, TN_LANES); i++)
                vf32_store_upto((float *)(w.to + (k + i) * w.to_stride) + row,
                                (vf32)((vu32)block[i] ^ w.flip), w.rows - row);
        }
    }
}

static void add_f32(const tn_cpu_runs *runs) {
    EACH_RUN(runs, bytes, from) {
        float *to = (float *)bytes;
        const float *terms = (const float *)from;
        const size_t count = w.bytes / 4;
        size_t i = 0;
        /* A short partial load would wait for the partial store before it. */
        for (; i + 4 <= count; i += TN_LANES) {
            const vf32 sum = vf32_load_upto(to + i, count - i);
            const vf32 term = vf32_load_upto(terms + i, count - i);
            vf32_store_upto(to + i,
                            w.scales ? vf32_fma(term, vf32_load_upto(w.scales + i, count - i), sum)
                                     : sum + term,
                            count - i);
        }
        for (; i < count; i++)
            to[i] += w.scales ? terms[i] * w.scales[i] : terms[i];
    }
}

TN_INLINE void add_integers(const tn_cpu_runs *runs, bool is_wide) {
    EACH_RUN(runs, to, from) {
        for (size_t at = 0; at < w.bytes; at += TN_VECTOR_BYTES) {
            const vu32 sum = (vu32)vf32_load_upto(to + at, (w.bytes - at) / 4);
            const vu32 term = (vu32)vf32_load_upto(from + at, (w.bytes - at) / 4);
            vi8_store_upto(to + at, is_wide ? (vi8)((vu64)sum + (vu64)term) : (vi8)(sum + term),
                           w.bytes - at);
        }
    }
}

static void add_i32(const tn_cpu_runs *runs) {
    add_integers(runs, false);
}

static void add_i64(const tn_cpu_runs *runs) {
    add_integers(runs, true);
}

/* In whole half vectors. */
static void add_i32_to_i64(const tn_cpu_runs *runs) {
    typedef int32_t halves __attribute__((vector_size(TN_VECTOR_BYTES / 2)));
    EACH_RUN(runs, to, from) {
        for (size_t at = 0; at < w.bytes; at += sizeof(halves)) {
            halves terms;
            memcpy(&terms, from + at, sizeof terms);
            const vu64 sum = (vu64)vu32_load(to + 2 * at) + __builtin_convertvector(terms, vu64);
            memcpy(to + 2 * at, &sum, sizeof sum);
        }
    }
}

static void fill(void *to, uint32_t pattern, size_t bytes) {
    const vi8 filler = (vi8)vu8_splat_quad(pattern);
    for (size_t at = 0; at < bytes; at += TN_VECTOR_BYTES)
        vi8_store_upto((char *)to + at, filler, bytes - at);
}

static void subtract_outer(const tn_cpu_runs *sums, const uint32_t *zero_points) {
    EACH_RUN(sums, bytes, row_sum) {
        uint32_t *to = (uint32_t *)bytes;
        for (size_t i = 0; i < w.bytes / 4; i += TN_LANES)
            vi8_store_upto(to + i,
                           (vi8)((vu32)vf32_load_upto(to + i, w.bytes / 4 - i) -
                                 (vu32)vf32_load_upto(zero_points + i, w.bytes / 4 - i) *
                                     *(const uint32_t *)row_sum),
                           w.bytes - 4 * i);
    }
}

static tn_bounds finite_range(const float *from, size_t count) {
    vf32 min = vf32_zero(), max = min, zeros = min;
    size_t i = 0;
    for (; i + 4 * TN_LANES <= count; i += 4 * TN_LANES) {
        vf32 x[4];
        TN_UNROLL
        for (size_t v = 0; v < 4; v++)
            x[v] = vf32_load(from + i + v * TN_LANES);
        min = vf32_at_most(min, vf32_at_most(vf32_at_most(x[0], x[1]), vf32_at_most(x[2], x[3])));
        max =
            vf32_at_least(max, vf32_at_least(vf32_at_least(x[0], x[1]), vf32_at_least(x[2], x[3])));
        zeros = vf32_fma(x[0] * 0 * x[1] * x[2], x[3], zeros);
    }
    for (; i < count; i += TN_LANES) {
        const vf32 x = vf32_load_upto(from + i, count - i);
        min = vf32_at_most(min, x);
        max = vf32_at_least(max, x);
        zeros = vf32_fma(x, vf32_zero(), zeros);
    }
    if (vi32_any(vf32_is_nan(zeros)))
        return (tn_bounds){.max = NAN};
    return (tn_bounds){.min = -vf32_peak(-min), .max = vf32_peak(max)};
}

static void round_to_bytes(uint8_t *to, const float *from, size_t count, tn_cpu_sample sample) {
    const vf32 factor = vf32_splat(1 / sample.scale);
    const vi16 signed_zero = vi16_splat(sample.zero_point - 128);
    vi32 steps[4];
    size_t i = 0;
    for (; i + TN_VECTOR_BYTES <= count; i += TN_VECTOR_BYTES) {
        TN_UNROLL
        for (size_t v = 0; v < 4; v++)
            steps[v] = vi32_nearest(vf32_load(from + i + v * TN_LANES) * factor);
        vi8_store_upto(to + i, vi8_narrow(steps, signed_zero) ^ vi8_splat(-128), TN_VECTOR_BYTES);
    }
    if (i == count)
        return;
    TN_UNROLL
    for (size_t v = 0; v < 4; v++) {
        const size_t at = i + v * TN_LANES;
        steps[v] =
            at < count ? vi32_nearest(vf32_load_upto(from + at, count - at) * factor) : steps[0];
    }
    vi8_store_part(to + i, vi8_narrow(steps, signed_zero) ^ vi8_splat(-128), count - i);
}

const tn_cpu_staging_kernels TN_ISA(tn_cpu_staging) = {
    .copy = copy,
    .widen = widen,
    .shorten = shorten,
    .transpose = transpose,
    .add_f32 = add_f32,
    .add_i32 = add_i32,
    .add_i64 = add_i64,
    .add_i32_to_i64 = add_i32_to_i64,
    .fill = fill,
    .subtract_outer = subtract_outer,
    .finite_range = finite_range,
    .round = round_to_bytes,
};
