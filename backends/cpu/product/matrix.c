#include "cpu/product/matrix.h"

#include "common/quant/affine.h"
#include "tenon/half.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    MOST_SPLIT_DEPTH = 1 << 15 /* whose products of bytes can be summed in 32 bits */
};

/* ---- Layout ---- */

tn_cpu_matrix tn_cpu_matrix_of(const tn_cpu_operands *o, const tn_cpu_tile *tile, size_t segments,
                               size_t segment_depth, size_t columns) {
    tn_cpu_matrix m = {
        .target = o->target,
        .tile = tile,
        .columns = columns,
        .segments = segments,
        .segment_depth = segment_depth,
        .segment_steps = tn_cpu_divide_up(segment_depth, tile->step),
        .word_bytes = tile->step * tn_dtype_size(tile->weights),
        .is_integer = tn_cpu_is_integer(o),
        .has_zero_points = tn_cpu_is_integer(o) && o->has_zero_points,
    };
    const size_t steps = segments * m.segment_steps, padded = tn_cpu_round_up(columns, tile->lanes);
    const bool splits_bytes = o->coding == TN_CPU_NIBBLES && segments > 1 && segment_depth % 2;
    m.coding = tile->decode && steps > 0 && !splits_bytes ? o->coding : TN_CPU_UNCODED;
    m.column_bytes = tn_cpu_product(steps, m.word_bytes);
    if (m.coding >= TN_CPU_F16S) {
        m.column_bytes = steps * sizeof(uint16_t);
    } else if (m.coding) {
        m.block_depth =
            o->quant.count > 1 && o->quant.block_size ? (size_t)o->quant.block_size : steps;
        const size_t blocks = tn_cpu_divide_up(steps, m.block_depth);
        m.sums_at = tn_cpu_divide_up(steps, tn_cpu_rows_in_a_byte(m.coding));
        const tn_cpu_word_decoder *words = o->target->isa->word_decoder;
        if (words && words->lanes == tile->lanes &&
            (m.coding == TN_CPU_BYTES || m.coding == TN_CPU_OFFSET_BYTES) && blocks == 1 &&
            steps <= MOST_SPLIT_DEPTH && (segments == 1 || segment_depth % 4 == 0)) {
            m.word_decoder = words;
            m.sums_at = tn_cpu_round_up(steps, 4);
        }
        m.zero_points_at = m.sums_at + blocks * sizeof(float);
        m.column_bytes = m.zero_points_at + blocks;
    }
    const size_t all = padded + (m.has_zero_points ? tile->lanes : 0);
    m.bytes = tn_cpu_product(all, m.column_bytes);
    if (m.is_integer) {
        m.sums_at = tn_cpu_round_up(m.bytes, TN_ALIGNMENT);
        m.zero_points_at = m.sums_at + all * sizeof(uint32_t);
        m.bytes = m.zero_points_at + (m.has_zero_points ? padded * sizeof(uint32_t) : 0);
    }
    m.input_word_bytes = tile->step * tn_dtype_size(tile->input);
    m.row_bytes = tn_cpu_product(steps, m.input_word_bytes);

    const size_t rows =
        tn_cpu_max(o->target->l1 / 2 / (m.row_bytes + 4 * tn_cpu_panel_width(&m, 0) + 1),
                   TN_CPU_LEAST_ROWS << tn_cpu_matrix_streams(&m, 1));
    m.cached_steps = o->target->l1 / 4 * 3 / (tile->lanes * tile->vectors * m.word_bytes) / 4 * 4;
    m.block_rows =
        tn_cpu_round_up(tn_cpu_min(rows, TN_CPU_MOST_PREPARED_ROWS - tile->rows), tile->rows);
    return m;
}

size_t tn_cpu_matrix_cycles(const tn_cpu_matrix *m, size_t rows, bool is_strided) {
    const tn_cpu_tile *tile = m->tile;
    const size_t steps = m->segments * m->segment_steps;
    /* A float that filled out a word could be a NaN. */
    if ((tile->depth_lanes && (is_strided || steps == 0 || m->columns >= tile->depth_lanes)) ||
        (!m->is_integer && tile->step > 1 &&
         (m->segment_depth % tile->step || (is_strided && tile->input == TN_F32))) ||
        (tile->prepare && steps == 0))
        return SIZE_MAX;
    const size_t vectors = tn_cpu_divide_up(m->columns, tile->lanes) + m->has_zero_points;
    size_t cost = tn_cpu_product(vectors, tn_cpu_product(steps, tile->cost) + 32);
    if (vectors == 1 && tile->lanes * m->input_word_bytes == 64 && rows > 1)
        cost += cost / 2; /* a wide load for each multiplication is more than the CPU can do */
    if (tile->depth_lanes)
        cost = m->columns * tile->cost *
               (m->segments * tn_cpu_divide_up(m->segment_depth, tile->depth_lanes) + 4);
    if (tile->prepare) /* which needs windows gathered */
        cost += steps * (m->segments > 1 ? 9 : 2);
    return tn_cpu_product(tn_cpu_max(rows, 3), cost) / 16;
}

tn_cpu_matrix tn_cpu_choose_matrix(const tn_cpu_operands *o, size_t rows, size_t depth,
                                   size_t columns, bool is_strided) {
    tn_cpu_matrix best = {0};
    size_t least = SIZE_MAX;
    for (const tn_cpu_tile *const *tile = o->target->isa->tiles; *tile; tile++) {
        /* Preparing rows pays only where they are a trained layer's inputs. */
        if (!tn_cpu_tile_takes(*tile, o) || (*tile)->weights == TN_I16 ||
            ((*tile)->prepare && !o->constant) || (o->coding && !(*tile)->decode))
            continue;
        const tn_cpu_matrix m = tn_cpu_matrix_of(o, *tile, 1, depth, columns);
        const size_t cycles = tn_cpu_matrix_cycles(&m, rows, is_strided);
        if (cycles < least) {
            least = cycles;
            best = m;
        }
    }
    return best;
}

/* ---- Packing ---- */

/* A stretch of a panel's depth by some of its columns, and the stored weights that go there. */
typedef struct patch {
    const char *from;
    size_t first, depth_stride, column_stride;
    size_t depth, columns;
    char *to; /* at the segment's start, and the first of these columns */
    size_t k; /* where in the segment the stretch starts */
    size_t row_bytes;
    uint32_t flip;
} patch;

/* Copies runs of `count` neighbouring elements, each within one word. */
INLINE void copy_elements(const patch *shared, size_t size, size_t count, size_t step) {
    const patch p = *shared;
    for (size_t i = 0; i < p.depth; i += count) {
        const char *from = p.from + (p.first + i * p.depth_stride) * size;
        char *to = p.to + (p.k + i) / step * p.row_bytes + (p.k + i) % step * size;
        for (size_t n = 0; n < p.columns; n++, from += p.column_stride * size, to += step * size) {
            uint64_t run = 0;
            memcpy(&run, from, count * size);
            run ^= p.flip * 0x100000001ULL;
            memcpy(to, &run, count * size);
        }
    }
}

/* Whole words of bytes from rows of a multiple of 16 columns, as the compiler can do well. */
INLINE void zip_rows(const patch *shared, size_t step) {
    const patch p = *shared;
    for (size_t i = 0; i < p.depth; i += step) {
        for (size_t n = 0; n < p.columns; n += 16) {
            uint8_t rows[4][16], words[64];
            for (size_t j = 0; j < step; j++)
                memcpy(rows[j], p.from + p.first + (i + j) * p.depth_stride + n, 16);
            for (size_t c = 0; c < 16; c++) {
                _Pragma("GCC unroll 4") for (size_t j = 0; j < step; j++) words[c * step + j] =
                    (uint8_t)(rows[j][c] ^ p.flip);
            }
            memcpy(p.to + (p.k + i) / step * p.row_bytes + n * step, words, 16 * step);
        }
    }
}

/* For weights that change their size. */
static void convert_elements(const tn_cpu_matrix *m, tn_dtype stored, const patch *p) {
    const size_t step = m->tile->step, sign = stored == TN_I4 ? 8 : 0;
    for (size_t k = p->k; k < p->k + p->depth; k++) {
        size_t at = p->first + (k - p->k) * p->depth_stride;
        char *to = p->to + k / (m->coding ? tn_cpu_rows_in_a_byte(m->coding) : step) * p->row_bytes;
        if (stored == TN_F32)
            for (size_t n = k % step; n < p->columns * step; n += step, at += p->column_stride)
                ((uint16_t *)to)[n] = tn_f32_to_bf16(tn_cpu_load_f32(p->from, at));
        else if (m->coding == TN_CPU_CRUMBS)
            for (size_t n = 0; k % 4 == 0 && n < p->columns; n++, at += p->column_stride)
                to[n] = p->from[at / 4];
        else if (m->coding)
            for (size_t n = 0; n < p->columns; n++, at += p->column_stride)
                to[n] = (char)(to[n] | ((p->from[at / 2] >> at % 2 * 4 & 15) ^ sign) << k % 2 * 4);
        else
            for (size_t n = k % step; n < p->columns * step; n += step, at += p->column_stride)
                to[n] = (char)(((p->from[at / 2] >> at % 2 * 4 & 15) ^ sign) - sign);
    }
}

/* Takes the whole words at the patch's start, if there is a quick way. Returns their depth. */
static size_t place_words(const tn_cpu_matrix *m, size_t size, size_t step, patch p) {
    const tn_cpu_staging_kernels *kernels = m->target->isa->kernels->staging;
    p.depth = p.k % step ? 0 : p.depth / step * step;
    tn_cpu_runs runs = {.to = p.to + p.k / step * p.row_bytes,
                        .from = p.from + p.first * size,
                        .to_stride = p.row_bytes,
                        .flip = p.flip};
    if (step == 1 && p.column_stride == 1) {
        runs.from_stride = p.depth_stride * size;
        runs.rows = p.depth;
        runs.bytes = p.columns * size;
        kernels->copy(&runs);
    } else if (step * size == 4 && p.depth_stride == 1 && p.columns > 1) {
        runs.from_stride = p.column_stride * size;
        runs.rows = p.columns;
        runs.bytes = p.depth * size;
        kernels->transpose(&runs);
    } else if (size == 4 && step == 2 && p.depth_stride == 1) {
        copy_elements(&p, 4, 2, 2);
    } else if (size == 1 && step == 8 && p.depth_stride == 1) {
        copy_elements(&p, 1, 8, 8);
    } else if (size == 1 && step == 2 && p.depth_stride == 1) {
        copy_elements(&p, 1, 2, 2);
    } else if (size == 1 && step == 2 && p.column_stride == 1 && p.columns % 16 == 0) {
        zip_rows(&p, 2);
    } else if (size == 1 && step == 4 && p.column_stride == 1 && p.columns % 16 == 0) {
        zip_rows(&p, 4);
    } else {
        return 0;
    }
    return p.depth;
}

static void place(const tn_cpu_matrix *m, tn_dtype stored, patch p) {
    const size_t size = tn_dtype_size(stored), step = m->word_decoder ? 4 : m->tile->step;
    if (size == 0 || (size == 4 && m->tile->weights == TN_BF16)) {
        convert_elements(m, stored, &p);
        return;
    }
    const size_t done = place_words(m, size, step, p);
    p.first += done * p.depth_stride;
    p.k += done;
    p.depth -= done;
    if (size == 1)
        copy_elements(&p, 1, 1, step);
    else if (size == 2)
        copy_elements(&p, 2, 1, 1);
    else if (size == 4)
        copy_elements(&p, 4, 1, step);
    else
        copy_elements(&p, 8, 1, 1);
}

void tn_cpu_pack_panel(const tn_cpu_matrix *m, tn_dtype stored, const tn_cpu_source *s,
                       size_t column, void *panel) {
    const size_t width = tn_cpu_panel_width(m, column),
                 end = tn_cpu_min(column + width, m->columns);
    const size_t word = m->word_decoder            ? 4
                        : m->coding >= TN_CPU_F16S ? 2
                        : m->coding                ? 1
                                                   : m->word_bytes;
    const size_t rows = m->segment_steps / (m->word_decoder ? 4 : tn_cpu_rows_in_a_byte(m->coding));
    if (column + width > end || m->segment_depth % m->tile->step || m->coding == TN_CPU_NIBBLES ||
        (m->word_decoder && m->segment_depth % 4))
        memset(panel, 0, width * m->column_bytes);
    const bool are_joined = s->tap_stride == s->inputs * s->input_stride;
    patch p = {.from = s->data,
               .depth_stride = s->input_stride,
               .column_stride = s->output_stride,
               .depth = are_joined ? m->segment_depth : s->inputs,
               .row_bytes = width * word,
               .flip = stored == (m->word_decoder ? TN_I8 : TN_U8) ? 0x80808080U : 0};
    for (size_t n = column; n < end; n += p.columns) {
        p.columns = tn_cpu_min(end - n, s->outputs - n % s->outputs);
        for (size_t segment = 0, tap = n / s->outputs; segment < m->segments; segment++) {
            p.to = (char *)panel + segment * rows * p.row_bytes + (n - column) * word;
            for (p.k = 0; p.k < m->segment_depth; p.k += p.depth, tap += p.depth / s->inputs) {
                p.first = s->first + tap * s->tap_stride + n % s->outputs * s->output_stride;
                place(m, stored, p);
            }
        }
    }
}

static void pack_scales(const tn_cpu_matrix *m, const tn_cpu_operands *o, const tn_cpu_source *s,
                        size_t column, char *panel) {
    const size_t width = tn_cpu_panel_width(m, column),
                 blocks = m->column_bytes - m->zero_points_at;
    /* The scales of blocks are laid out as the matrix is. */
    const bool by_blocks = o->quant.count > 1 && o->quant.block_size;
    const size_t block_stride = o->quant.axis == 0 ? o->quant.count / blocks : 1;
    const size_t column_stride = by_blocks && o->quant.axis != 0 ? blocks : 1;
    for (size_t block = 0; block < blocks; block++) {
        for (size_t n = 0; n < tn_cpu_min(width, m->columns - column); n++) {
            const size_t channel = s->first_channel + column + n, at = block * width + n;
            const size_t index = by_blocks ? block * block_stride + channel * column_stride
                                           : channel % o->quant.count;
            memcpy(panel + m->sums_at * width + 4 * at, &o->quant.scales[index], sizeof(float));
            panel[m->zero_points_at * width + at] =
                (char)(tn_cpu_weight_zero_point(o, index) + (o->weights == TN_I4 ? 8 : 0));
        }
    }
}

void tn_cpu_matrix_column_read(const tn_cpu_matrix *m, const char *packed, size_t column,
                               char *to) {
    const size_t depth = m->segment_depth, size = m->column_bytes / depth;
    size_t panel = column / (m->tile->lanes * m->tile->vectors);
    panel += tn_cpu_panel_start(m, panel + 1) <= column;
    const size_t start = tn_cpu_panel_start(m, panel), width = tn_cpu_panel_width(m, start);
    const char *from = packed + start * m->column_bytes + (column - start) * size;
    for (size_t k = 0; k < depth; k++)
        for (size_t part = 0; part < size; part += 2)
            memcpy(to + k * size + part, from + k * width * size + part, 2);
}

void tn_cpu_sum_columns(const tn_cpu_tile *tile, const tn_cpu_strip *of, uint32_t *sums) {
    static const uint8_t bytes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    static const int16_t halves[2] = {1, 1};
    static const size_t at_start = 0;
    const size_t steps = of->segment_count * of->segment_steps;
    tile->multiply(&(tn_cpu_strip){
        .rows = 1,
        .columns = of->columns,
        .a = tile->input == TN_I16 ? (const char *)halves : (const char *)bytes,
        .segments = &at_start,
        .segment_count = steps > 0,
        .segment_steps = steps,
        .b = of->b,
        .panel_bytes = of->panel_bytes,
        .c = (char *)sums,
        .stack = {.count = 1},
    });
}

static void sum_panel(const tn_cpu_matrix *m, size_t column, size_t width, char *packed) {
    tn_cpu_sum_columns(m->tile,
                       &(tn_cpu_strip){.columns = width,
                                       .segment_count = m->segments,
                                       .segment_steps = m->segment_steps,
                                       .b = packed + column * m->column_bytes},
                       (uint32_t *)(packed + m->sums_at) + column);
}

void tn_cpu_pack(const tn_cpu_matrix *m, const tn_cpu_operands *o, const tn_cpu_source *source,
                 void *packed) {
    size_t column = 0;
    for (size_t width; column < m->columns; column += width) {
        char *panel = (char *)packed + column * m->column_bytes;
        width = tn_cpu_panel_width(m, column);
        tn_cpu_pack_panel(m, o->weights, source, column, panel);
        if (m->coding && m->coding < TN_CPU_F16S)
            pack_scales(m, o, source, column, panel);
        if (m->is_integer)
            sum_panel(m, column, width, packed);
    }
    if (!m->has_zero_points)
        return;
    int32_t *zero_points = (int32_t *)((char *)packed + m->zero_points_at);
    for (size_t n = 0; n < column; n++)
        zero_points[n] = tn_cpu_weight_zero_point(o, source->first_channel + n % source->outputs);
    tn_cpu_matrix ones = *m;
    ones.columns = 1;
    tn_cpu_pack_panel(&ones, TN_I8, &(tn_cpu_source){.data = "\1", .inputs = 1, .outputs = 1}, 0,
                      (char *)packed + column * m->column_bytes);
    sum_panel(m, column, m->tile->lanes, packed);
}
