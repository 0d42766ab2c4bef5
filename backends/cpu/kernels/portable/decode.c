/* Reads the quantized or half weights of a float product; kernels/tile.h gives their layout. */
#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/tile.h"

#define MOST_VECTORS (TN_VECTOR_REGISTERS < 32 ? 3 : 4)
#define EACH_VECTOR(v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t v = 0; v < vectors; v++)

/* A vector of one row of a batch, less the zero points. Bytes have `width` between the rows. */
TN_INLINE vf32 steps_of(tn_cpu_coding coding, const char *batch, size_t width, size_t row,
                        vi32 zero) {
    if (coding == TN_CPU_CRUMBS)
        return vf32_from_i32((vi32_load_u8(batch) >> (int)(2 * row) & 3) - zero);
    if (coding == TN_CPU_NIBBLES)
        return vf32_from_i32((row ? vi32_load_u8(batch) >> 4 : vi32_load_u8(batch) & 15) - zero);
    const vi32 codes = vi32_load_i8(batch + row * width);
    return vf32_from_i32(coding == TN_CPU_BYTES ? codes : codes - zero);
}

/* Takes a batch of `rows` rows. With inputs, `factors` are sums; without, they are the scales. */
TN_INLINE void take_rows(tn_cpu_coding coding, size_t vectors, size_t rows, const char *codes,
                         const vi32 *zeros, const float *inputs, vf32 factors[2][MOST_VECTORS],
                         float *to) {
    const size_t width = vectors * TN_LANES;
    TN_UNROLL
    for (size_t r = 0; r < rows; r++) {
        EACH_VECTOR(v) {
            const vf32 steps = steps_of(coding, codes + v * TN_LANES, width, r, zeros[v]);
            if (inputs)
                factors[r % 2][v] = vf32_fma(vf32_splat(inputs[r]), steps, factors[r % 2][v]);
            else
                vf32_store(to + r * width + v * TN_LANES, steps * factors[0][v]);
        }
    }
}

TN_INLINE void walk(tn_cpu_coding coding, size_t vectors, const tn_cpu_coded_panel *panel,
                    tn_cpu_range depth, const float *row, float *to) {
    const size_t width = vectors * TN_LANES;
    const size_t batch = coding == TN_CPU_CRUMBS ? 4 : 2;
    const size_t batch_bytes = batch * width / tn_cpu_rows_in_a_byte(coding);
    if (row)
        EACH_VECTOR(v) vf32_store(to + v * TN_LANES, vf32_zero());
    for (size_t k = depth.begin, block = k / panel->block_depth; k < depth.end; block++) {
        const size_t end = tn_cpu_min((block + 1) * panel->block_depth, depth.end);
        const char *codes = panel->codes + k * batch_bytes / batch;
        const char *scales = panel->scales + block * width * sizeof(float);
        vi32 zeros[MOST_VECTORS];
        vf32 factors[2][MOST_VECTORS];
        EACH_VECTOR(v) {
            zeros[v] = vi32_load_i8(panel->zero_points + block * width + v * TN_LANES);
            factors[0][v] = factors[1][v] =
                row ? vf32_zero() : vf32_load(scales + v * sizeof(vf32));
        }
        for (; k + batch <= end; k += batch, codes += batch_bytes) {
            __builtin_prefetch(codes + 1024);
            if (batch_bytes > 64)
                __builtin_prefetch(codes + 1024 + 64);
            take_rows(coding, vectors, batch, codes, zeros, row ? row + (k - depth.begin) : NULL,
                      factors, row ? NULL : to + (k - depth.begin) * width);
        }
        if (batch == 2 && k < end)
            take_rows(coding, vectors, 1, codes, zeros, row ? row + (k - depth.begin) : NULL,
                      factors, row ? NULL : to + (k - depth.begin) * width);
        k = end;
        if (row)
            EACH_VECTOR(v)
        vf32_store(to + v * TN_LANES,
                   vf32_fma(factors[0][v] + factors[1][v], vf32_load(scales + v * sizeof(vf32)),
                            vf32_load(to + v * TN_LANES)));
    }
}

TN_INLINE void walk_coding(tn_cpu_coding coding, const tn_cpu_coded_panel *panel,
                           tn_cpu_range depth, const float *row, float *to) {
    TN_UNROLL
    for (size_t vectors = 1; vectors <= MOST_VECTORS; vectors++) {
        if (panel->width == vectors * TN_LANES && row)
            walk(coding, vectors, panel, depth, row, to);
        else if (panel->width == vectors * TN_LANES)
            walk(coding, vectors, panel, depth, NULL, to);
    }
}

TN_INLINE vf32 load_halves(tn_cpu_coding coding, const char *from) {
    return coding == TN_CPU_F16S ? vf32_load_f16(from) : (vf32)((vu32)vi32_load_u16(from) << 16);
}

/* A narrow panel reads its last vector again, rather than have code of its own. */
TN_INLINE void walk_halves(tn_cpu_coding coding, const tn_cpu_coded_panel *panel,
                           tn_cpu_range depth, const float *row, float *to) {
    const size_t width = panel->width, vectors = MOST_VECTORS, count = depth.end - depth.begin;
    const char *from = panel->codes + 2 * depth.begin * width;
    if (!row) {
        for (size_t i = 0; i < count * width; i += TN_LANES) {
            __builtin_prefetch(from + 2 * i + 2048);
            vf32_store(to + i, load_halves(coding, from + 2 * i));
        }
        return;
    }
    size_t at[MOST_VECTORS];
    vf32 sums[MOST_VECTORS];
    EACH_VECTOR(v) {
        at[v] = tn_cpu_min(v * TN_LANES, width - TN_LANES);
        sums[v] = vf32_zero();
    }
    for (size_t k = 0; k < count; k++, from += 2 * width) {
        __builtin_prefetch(from + 2048);
        if (2 * TN_LANES * MOST_VECTORS > 64)
            __builtin_prefetch(from + 2048 + 64);
        EACH_VECTOR(v)
        sums[v] = vf32_fma(vf32_splat(row[k]), load_halves(coding, from + 2 * at[v]), sums[v]);
    }
    EACH_VECTOR(v) vf32_store(to + at[v], sums[v]);
}

tn_cpu_decoder TN_ISA(tn_cpu_decode);

void TN_ISA(tn_cpu_decode)(const tn_cpu_coded_panel *panel, tn_cpu_range depth, const float *row,
                           float *to) {
    if (panel->coding == TN_CPU_F16S)
        walk_halves(TN_CPU_F16S, panel, depth, row, to);
    else if (panel->coding == TN_CPU_BF16S)
        walk_halves(TN_CPU_BF16S, panel, depth, row, to);
    else if (panel->coding == TN_CPU_BYTES)
        walk_coding(TN_CPU_BYTES, panel, depth, row, to);
    else if (panel->coding == TN_CPU_OFFSET_BYTES)
        walk_coding(TN_CPU_OFFSET_BYTES, panel, depth, row, to);
    else if (panel->coding == TN_CPU_CRUMBS)
        walk_coding(TN_CPU_CRUMBS, panel, depth, row, to);
    else
        walk_coding(TN_CPU_NIBBLES, panel, depth, row, to);
}
