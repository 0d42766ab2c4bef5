/* A panel of small weights is a list of blocks. Each has a row of f32 scales, a row of zero points
 * in bytes, and then its rows of codes. Bytes are signed. Nibbles are unsigned, with two rows in
 * one, the earlier in the low bits. */
#include "cpu/sequence/matrix.h"

#include "cpu/linear/widen.h"

enum {
    HEADER_BYTES = sizeof(float) + 1, /* for each column of a block */
    MOST_COLUMNS = TN_CPU_GEMM_VECTORS * TN_LANES,
    FEW_ROWS = 2,      /* are quicker one by one than through widened panels */
    PIECE_DEPTH = 256, /* of a widened piece of a panel, which stays in the first-level cache */
    BAND_ROWS = 16 * TN_CPU_GEMM_ROWS, /* of A, for each time that a piece is widened */
    CACHED_BYTES = 128 * 1024,         /* of a band that can be read again for each panel */
    GROUP_PANELS = 16,                 /* that take turns with a piece of a larger band */
};

/* ---- Packing ---- */

static int code_bits(const tn_value *weights) {
    return tn_dtype_describe(weights->dtype)->bits;
}

/* What turns a stored number, or a zero point, into a code. */
static int32_t code_offset(const tn_value *weights) {
    return weights->dtype == TN_U8 ? -128 : weights->dtype == TN_I4 ? 8 : 0;
}

bool tn_cpu_matrix_accepts(const tn_value *weights, int32_t depth_axis) {
    const tn_quantization *quant = weights->quant;
    if (!tn_cpu_is_constant(weights) || weights->shape.rank != 2 || tn_value_count(weights) == 0)
        return false;
    if (!quant)
        return weights->dtype == TN_F32;
    if (code_bits(weights) != 8 && code_bits(weights) != 4)
        return false;
    for (size_t i = 0; quant->zero_points && i < quant->count; i++) {
        const int64_t code = (int64_t)tn_zero_point(quant, i) + code_offset(weights);
        if (code < INT8_MIN || code > INT8_MAX)
            return false;
    }
    if (quant->count == 1)
        return true;
    return quant->block_size ? quant->axis == depth_axis && quant->block_size % 2 == 0
                             : quant->axis != depth_axis;
}

static bool is_blockwise(const tn_quantization *quant) {
    return quant->count > 1 && quant->block_size > 0;
}

/* Element (k, n) of the weights is at k * depth_stride + n * column_stride. */
typedef struct source {
    const tn_value *weights;
    size_t depth_stride, column_stride;
    size_t block_stride, scale_stride; /* likewise, among the scales */
} source;

static source source_of(const tn_value *weights, int32_t depth_axis, size_t blocks) {
    const size_t width = (size_t)weights->shape.dims[1];
    source s = {weights, depth_axis ? 1 : width, depth_axis ? width : 1};
    if (weights->quant && is_blockwise(weights->quant)) {
        s.block_stride = s.depth_stride;
        s.scale_stride = depth_axis ? blocks : 1;
    } else if (weights->quant) {
        s.scale_stride = weights->quant->count > 1;
    }
    return s;
}

/* `columns` is no more than the panel's width, and the rest stay zeros. */
static uint8_t *pack_codes(uint8_t *to, size_t width, const source *s, size_t start, size_t depth,
                           size_t columns) {
    const uint8_t *data = s->weights->data;
    const size_t column_stride = s->column_stride;
    const unsigned flip = (unsigned)code_offset(s->weights) & 0x88;
    const bool nibbles = code_bits(s->weights) == 4;
    for (size_t k = 0; k < depth; k++) {
        size_t at = start + k * s->depth_stride;
        if (nibbles)
            for (size_t n = 0; n < columns; n++, at += column_stride)
                to[k / 2 * width + n] |= ((data[at / 2] >> at % 2 * 4 & 15) ^ flip) << k % 2 * 4;
        else
            for (size_t n = 0; n < columns; n++, at += column_stride)
                to[k * width + n] = (uint8_t)(data[at] ^ flip);
    }
    return to + (nibbles ? tn_cpu_divide_up(depth, 2) : depth) * width;
}

static void pack_panel(uint8_t *to, size_t width, const tn_cpu_matrix *m, const source *s,
                       size_t first, size_t columns) {
    const tn_quantization *quant = s->weights->quant;
    memset(to, 0, width * m->column_bytes);
    for (size_t k = 0, block = 0; k < m->depth; k += m->block_depth, block++) {
        for (size_t n = 0; n < columns; n++) {
            const size_t index = block * s->block_stride + (first + n) * s->scale_stride;
            memcpy(to + n * sizeof(float), &quant->scales[index], sizeof(float));
            to[width * sizeof(float) + n] =
                (uint8_t)(tn_zero_point(quant, index) + code_offset(s->weights));
        }
        to = pack_codes(to + width * HEADER_BYTES, width, s,
                        k * s->depth_stride + first * s->column_stride,
                        tn_cpu_min(m->block_depth, m->depth - k), columns);
    }
}

static tn_cpu_coding coding_of(const tn_value *weights) {
    if (!weights->quant)
        return TN_CPU_FLOATS;
    if (code_bits(weights) == 4)
        return TN_CPU_NIBBLES;
    for (size_t i = 0; i < weights->quant->count; i++)
        if (tn_zero_point(weights->quant, i) + code_offset(weights) != 0)
            return TN_CPU_OFFSET_BYTES;
    return TN_CPU_BYTES;
}

tn_status tn_cpu_matrix_pack(tn_cpu_compiler *compiler, const tn_value *weights, int32_t depth_axis,
                             size_t first, size_t columns, tn_cpu_matrix *matrix) {
    const tn_quantization *quant = weights->quant;
    const size_t depth = (size_t)weights->shape.dims[depth_axis];
    tn_cpu_matrix m = {NULL, coding_of(weights), depth, columns, depth, depth * sizeof(float)};
    if (quant)
        m.block_depth = is_blockwise(quant) ? (size_t)quant->block_size : PIECE_DEPTH;
    const size_t blocks = tn_cpu_divide_up(depth, m.block_depth);
    if (quant)
        m.column_bytes =
            blocks * HEADER_BYTES + tn_cpu_divide_up(depth, m.coding == TN_CPU_NIBBLES ? 2 : 1);
    void *packed =
        tn_cpu_allocate_raw(compiler, tn_cpu_round_up(columns, TN_LANES), m.column_bytes);
    if (!packed)
        return TN_ERROR_MEMORY;
    const source s = source_of(weights, depth_axis, blocks);
    if (!quant)
        tn_cpu_gemm_pack(packed,
                         (const char *)weights->data + first * s.column_stride * sizeof(float),
                         depth, columns, s.depth_stride, s.column_stride);
    for (size_t column = 0, width; quant && column < columns; column += width) {
        width = tn_cpu_gemm_panel_width(columns - column);
        pack_panel((uint8_t *)packed + column * m.column_bytes, width, &m, &s, first + column,
                   tn_cpu_min(width, columns - column));
    }
    m.packed = packed;
    *matrix = m;
    return TN_OK;
}

/* ---- Reading codes ---- */

/* A vector of row 0 or 1 of a pair, less the zero points. Bytes have `width` between the rows. */
TN_INLINE vf32 decode(tn_cpu_coding coding, const char *pair, size_t width, size_t row, vi32 zero) {
    if (coding == TN_CPU_NIBBLES)
        return vf32_from_i32((row ? vi32_load_bytes(pair) >> 4 & 15 : vi32_load_bytes(pair) & 15) -
                             zero);
    const vi32 codes = vi32_load_bytes(pair + row * width);
    return vf32_from_i32(coding == TN_CPU_BYTES ? codes : codes - zero);
}

#define EACH_VECTOR(v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t v = 0; v < vectors; v++)

/* With a row `a`, writes its product with the panel to `to`. Without, writes the widened panel. */
TN_INLINE void walk_panel(tn_cpu_coding coding, size_t vectors, const tn_cpu_matrix *m,
                          const char *panel, const float *a, float *to) {
    const size_t width = vectors * TN_LANES;
    const size_t pair_bytes = coding == TN_CPU_NIBBLES ? width : 2 * width;
    if (a)
        EACH_VECTOR(v) vf32_store(to + v * TN_LANES, vf32_zero());
    for (size_t k = 0; k < m->depth;) {
        const size_t end = tn_cpu_min(k + m->block_depth, m->depth);
        const char *scales = panel;
        vi32 zeros[TN_CPU_GEMM_VECTORS];
        vf32 even[TN_CPU_GEMM_VECTORS], odd[TN_CPU_GEMM_VECTORS];
        EACH_VECTOR(v) {
            zeros[v] = vi32_load_bytes(panel + width * sizeof(float) + v * TN_LANES);
            even[v] = odd[v] = a ? vf32_zero() : vf32_load(scales + v * sizeof(vf32));
        }
        for (panel += width * HEADER_BYTES; k + 2 <= end; k += 2, panel += pair_bytes) {
            __builtin_prefetch(panel + 1024);
            EACH_VECTOR(v) {
                const vf32 first = decode(coding, panel + v * TN_LANES, width, 0, zeros[v]);
                const vf32 second = decode(coding, panel + v * TN_LANES, width, 1, zeros[v]);
                if (a) {
                    even[v] = vf32_fma(vf32_splat(a[k]), first, even[v]);
                    odd[v] = vf32_fma(vf32_splat(a[k + 1]), second, odd[v]);
                } else {
                    vf32_store(to + k * width + v * TN_LANES, first * even[v]);
                    vf32_store(to + (k + 1) * width + v * TN_LANES, second * even[v]);
                }
            }
        }
        EACH_VECTOR(v) {
            if (k < end) { /* only in the last block */
                const vf32 last = decode(coding, panel + v * TN_LANES, width, 0, zeros[v]);
                if (a)
                    even[v] = vf32_fma(vf32_splat(a[k]), last, even[v]);
                else
                    vf32_store(to + k * width + v * TN_LANES, last * even[v]);
            }
            if (a)
                vf32_store(to + v * TN_LANES,
                           vf32_fma(even[v] + odd[v], vf32_load(scales + v * sizeof(vf32)),
                                    vf32_load(to + v * TN_LANES)));
        }
        k = end;
    }
}

typedef void panel_fn(const tn_cpu_matrix *m, const char *panel, const float *a, float *to);

/* clang-format off */
#define PANELS(X) \
    X(BYTES, 1) X(BYTES, 2) X(BYTES, 3) \
    X(OFFSET_BYTES, 1) X(OFFSET_BYTES, 2) X(OFFSET_BYTES, 3) \
    X(NIBBLES, 1) X(NIBBLES, 2) X(NIBBLES, 3)
#define DEFINE(coding, vectors) \
    static void walk_##coding##_##vectors(const tn_cpu_matrix *m, const char *panel, \
                                          const float *a, float *to) { \
        if (a) \
            walk_panel(TN_CPU_##coding, vectors, m, panel, a, to); \
        else \
            walk_panel(TN_CPU_##coding, vectors, m, panel, NULL, to); \
    }
#define LIST(coding, vectors) [TN_CPU_##coding][vectors] = walk_##coding##_##vectors,
PANELS(DEFINE)
static panel_fn *const walks[][TN_CPU_GEMM_VECTORS + 1] = {PANELS(LIST)};
/* clang-format on */

/* ---- Multiplying ---- */

static void multiply_row_by_row(const tn_cpu_matrix *m, const tn_cpu_gemm *g) {
    const tn_cpu_split split = tn_cpu_split_epilogue(g->epilogue, true);
    for (size_t column = 0, width; column < g->columns; column += width) {
        width = tn_cpu_gemm_panel_width(g->columns - column);
        const char *panel = (const char *)g->packed + column * m->column_bytes;
        for (size_t row = 0; row < g->rows; row++) {
            float sums[MOST_COLUMNS];
            walks[m->coding][width / TN_LANES](m, panel, g->a + row * g->a_stride, sums);
            tn_cpu_gemm_store_row(g, &split, row, column, width, sums);
        }
    }
    if (split.has_rest)
        tn_cpu_finish(&split.rest,
                      &(tn_cpu_patch){g->c, g->c_stride, g->row, g->column, g->rows, g->columns});
}

/* Whole blocks. */
static size_t piece_depth(const tn_cpu_matrix *m) {
    return tn_cpu_min(tn_cpu_max(PIECE_DEPTH / m->block_depth, 1) * m->block_depth, m->depth);
}

/* Adds one piece of the depth to some columns of `g`, or with the first piece starts them. */
static void multiply_piece(const tn_cpu_matrix *m, const tn_cpu_gemm *g, size_t k, size_t begin,
                           size_t end, float *widened) {
    tn_cpu_matrix piece = *m;
    piece.depth = tn_cpu_min(piece_depth(m), m->depth - k);
    const size_t skipped =
        k / m->block_depth * HEADER_BYTES + (m->coding == TN_CPU_NIBBLES ? k / 2 : k);
    for (size_t column = begin, width; column < end; column += width) {
        width = tn_cpu_gemm_panel_width(g->columns - column);
        const char *panel = (const char *)g->packed + column * m->column_bytes;
        walks[m->coding][width / TN_LANES](&piece, panel + skipped * width, NULL, widened);
        const tn_cpu_epilogue adding = {.residual = g->c + column, .residual_stride = g->c_stride};
        tn_cpu_gemm_run(&(tn_cpu_gemm){g->a + k, g->a_stride, widened, g->c + column, g->c_stride,
                                       g->rows, tn_cpu_min(width, end - column), piece.depth,
                                       k ? &adding : g->epilogue, k ? 0 : g->row,
                                       k ? 0 : g->column + column});
    }
}

static void multiply_by_widening(const tn_cpu_matrix *m, const tn_cpu_gemm *g, float *widened) {
    /* A residual that can be added at once may be C itself. */
    tn_cpu_epilogue early = {g->epilogue->bias}, late = *g->epilogue;
    if (!late.before.function) {
        early.residual = late.residual;
        early.residual_stride = late.residual_stride;
        early.residual_columns = late.residual_columns;
        late.residual = NULL;
    }
    const size_t band_rows = tn_cpu_divide_up(g->rows, tn_cpu_divide_up(g->rows, BAND_ROWS));
    const size_t group = band_rows * m->depth <= CACHED_BYTES / sizeof(float) ? 1 : GROUP_PANELS;
    for (size_t row = 0; row < g->rows; row += band_rows) {
        tn_cpu_gemm band = *g;
        band.a += row * g->a_stride;
        band.c += row * g->c_stride;
        band.row += row;
        band.rows = tn_cpu_min(band_rows, g->rows - row);
        band.epilogue = &early;
        for (size_t panel = 0; panel < tn_cpu_gemm_panel_count(g->columns); panel += group) {
            const size_t begin = tn_cpu_gemm_panel_start(panel, g->columns);
            const size_t end = tn_cpu_gemm_panel_start(panel + group, g->columns);
            for (size_t k = 0; k < m->depth; k += piece_depth(m))
                multiply_piece(m, &band, k, begin, end, widened);
            tn_cpu_finish(&late, &(tn_cpu_patch){band.c + begin, g->c_stride, band.row,
                                                 g->column + begin, band.rows, end - begin});
        }
    }
}

size_t tn_cpu_matrix_scratch(const tn_cpu_matrix *matrix) {
    if (matrix->coding == TN_CPU_FLOATS)
        return 0;
    return tn_cpu_product(piece_depth(matrix), MOST_COLUMNS * sizeof(float));
}

void tn_cpu_matrix_multiply(const tn_cpu_matrix *matrix, const tn_cpu_gemm *gemm, size_t begin,
                            size_t end, void *scratch) {
    if (begin == end)
        return;
    const size_t first = tn_cpu_gemm_panel_start(begin, matrix->columns);
    tn_cpu_gemm part = *gemm;
    part.packed = (const void *)(matrix->packed + first * matrix->column_bytes);
    part.c += first;
    part.column += first;
    part.depth = matrix->depth;
    part.columns = tn_cpu_gemm_panel_start(end, matrix->columns) - first;
    if (matrix->coding == TN_CPU_FLOATS)
        tn_cpu_gemm_run(&part);
    else if (part.rows <= FEW_ROWS)
        multiply_row_by_row(matrix, &part);
    else
        multiply_by_widening(matrix, &part, scratch);
}
