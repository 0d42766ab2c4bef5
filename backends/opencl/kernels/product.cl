/* Conv, ConvTranspose and MatMul. With TILED, a work-group makes a square tile of the result from
 * operands that it stages in local memory. Without, a work-item makes a few rows of one column,
 * which suits depthwise filters and products too thin to fill a tile. */

typedef global const tn_cl_product *product;

/* Where a row's window starts on the three spatial axes, then its image's first pixel: -1 for a row
 * beyond the last. */
int4 origin_of(product p, int row) {
    int starts[TN_CL_SPATIAL], rest = row;
    for (int i = TN_CL_SPATIAL - 1; i >= 0; i--) {
        global const tn_cl_window_axis *axis = &p->window[i];
        const int output = rest % axis->output;
        starts[i] = p->transposed ? output + axis->before : output * axis->stride - axis->before;
        rest /= axis->output;
    }
    const int image = p->window[0].input * p->window[1].input * p->window[2].input;
    return (int4)(starts[0], starts[1], starts[2], row < p->rows ? rest * image : -1);
}

/* How far a tap is from the start of its window. */
int4 reach_of(product p, int tap) {
    global const tn_cl_window_axis *axes = p->window;
    const int line = tap / axes[2].taps;
    const int4 reach =
        (int4)(line / axes[1].taps * axes[0].dilation, line % axes[1].taps * axes[1].dilation,
               tap % axes[2].taps * axes[2].dilation, 0);
    return p->transposed ? -reach : reach;
}

/* The input pixel at an origin plus a reach; -1 if there is none. */
int pixel_at(product p, int4 at) {
    global const tn_cl_window_axis *axes = p->window;
    if (p->transposed) {
        const int4 strides = (int4)(axes[0].stride, axes[1].stride, axes[2].stride, 1);
        const int4 whole = at / strides;
        at = select((int4)(-1), whole, whole * strides == at);
    }
    const bool inside = (uint)at.x < axes[0].input && (uint)at.y < axes[1].input &&
                        (uint)at.z < axes[2].input && at.w >= 0;
    return inside ? at.w + (at.x * axes[1].input + at.y) * axes[2].input + at.z : -1;
}

#ifdef QUANTIZED
/* Sums wrap, which only unsigned numbers may. */
typedef uint4 sums;

sums multiply_add(sums so_far, number4 a, number b) {
    return so_far + as_uint4(a * b);
}

tn_cl_channel channel_at(product p, global const tn_cl_channel *table, int channel) {
    return table[channel % p->scale_count];
}

number weight_of(product p, element stored, int zero_point) {
    return stored_number(stored, p->weight_sign_bit) - zero_point;
}

element finish(product p, tn_cl_channel channel, uint products, number bias) {
    const int sum = as_int(products + as_uint(bias));
    if (p->output.half_even)
        return round_steps(&p->output, (float)sum * channel.scale);
    return store_steps(&p->output, rescale(sum, channel.multiplier, channel.shift));
}
#else
#pragma OPENCL FP_CONTRACT ON
typedef float4 sums;

sums multiply_add(sums so_far, number4 a, number b) {
    return so_far + a * b;
}

tn_cl_channel channel_at(product p, global const tn_cl_channel *table, int channel) {
    return (tn_cl_channel){0};
}

number weight_of(product p, element stored, int zero_point) {
    return stored;
}

element finish(product p, tn_cl_channel channel, float products, number bias) {
    return bounded(products + bias, p->output.real_min, p->output.real_max);
}
#endif

/* Writes one column of up to four rows. `part` is the place of the group or the batch. */
void store_column(product p, global element *y, global const number *biases,
                  global const tn_cl_channel *table, int4 part, int row, int column, sums four) {
    const tn_cl_channel channel = channel_at(p, table, part.s3 + column);
    const number bias = p->has_bias ? biases[part.s3 + column] : 0;
    for (int end = min(row + 4, p->rows); row < end; row++, four = four.s1230)
        y[part.s0 + row * p->y_row_stride + column] = finish(p, channel, four.s0, bias);
}

#ifdef TILED

#define DEPTH 16                                 /* of the slices that are staged at once */
#define LOADS (TN_CL_TILE * DEPTH / TN_CL_GROUP) /* of each operand, by one work-item */
#define QUADS (TN_CL_TILE / 4)

KERNEL {
    /* The spare quad keeps the work-items that stage a slice out of each other's memory banks. */
    local number4 a_slice[DEPTH][QUADS + 1], b_slice[DEPTH][QUADS + 1];
    local int4 origins[TN_CL_TILE];
    local int zero_points[TN_CL_TILE];

    product p = ARGUMENTS(tn_cl_product);
    global const tn_cl_channel *table = TABLE(tn_cl_channel);
    const int item = get_local_id(0), depth = p->taps * p->inputs;
    const int across = (p->columns + TN_CL_TILE - 1) / TN_CL_TILE;
    const int down = (p->rows + TN_CL_TILE - 1) / TN_CL_TILE;
    const int tile = get_group_id(0);
    const int left = tile % across * TN_CL_TILE, top = tile / across % down * TN_CL_TILE;
    const int4 part = locate(&p->parts, tile / across / down);
    if (item < TN_CL_TILE) {
        origins[item] = origin_of(p, top + item);
        zero_points[item] = channel_at(p, table, part.s3 + left + item).weight_zero_point;
    }

    sums column0 = 0, column1 = 0, column2 = 0, column3 = 0;
    int done = 0;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int level = item % DEPTH, first = item / DEPTH * LOADS;
        local number *a_level = (local number *)a_slice[level];
        local number *b_level = (local number *)b_slice[level];
        if (done + level < depth) {
            const int tap = (done + level) / p->inputs, input = (done + level) % p->inputs;
            const int4 reach = reach_of(p, tap);
            global const element *a = INPUT(element, a) + part.s1 + input * p->a_input_stride;
            global const element *b =
                INPUT(element, b) + part.s2 + tap * p->b_tap_stride + input * p->b_input_stride;
            for (int i = first; i < first + LOADS; i++) {
                const int pixel = pixel_at(p, origins[i] + reach);
                const int column = min(left + i, p->columns - 1);
                a_level[i] = pixel < 0 ? 0 : number_of(a[pixel * p->a_pixel_stride], &p->input);
                b_level[i] = weight_of(p, b[column * p->b_column_stride], zero_points[i]);
            }
        } else {
            for (int i = first; i < first + LOADS; i++)
                a_level[i] = b_level[i] = 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            const number4 a = a_slice[k][item / QUADS], b = b_slice[k][item % QUADS];
            column0 = multiply_add(column0, a, b.s0);
            column1 = multiply_add(column1, a, b.s1);
            column2 = multiply_add(column2, a, b.s2);
            column3 = multiply_add(column3, a, b.s3);
        }
        done += DEPTH;
    } while (done < depth);

    const int row = top + item / QUADS * 4, column = left + item % QUADS * 4;
    for (int i = 0; i < min(4, p->columns - column); i++)
        store_column(p, OUTPUT(element), INPUT(number, c), table, part, row, column + i,
                     i == 0   ? column0
                     : i == 1 ? column1
                     : i == 2 ? column2
                              : column3);
}

#else

KERNEL {
    product p = ARGUMENTS(tn_cl_product);
    global const tn_cl_channel *table = TABLE(tn_cl_channel);
    const int item = get_global_id(0);
    const int column = item % p->columns, row = item / p->columns / p->parts.size * 4;
    if (row >= p->rows)
        return;
    const int4 part = locate(&p->parts, item / p->columns % p->parts.size);
    const int zero_point = channel_at(p, table, part.s3 + column).weight_zero_point;
    const int4 origins[4] = {origin_of(p, row), origin_of(p, row + 1), origin_of(p, row + 2),
                             origin_of(p, row + 3)};
    global const element *a = INPUT(element, a) + part.s1;
    global const element *b = INPUT(element, b) + part.s2 + column * p->b_column_stride;
    sums four = 0;
    for (int tap = 0; tap < p->taps; tap++) {
        const int4 reach = reach_of(p, tap);
        const int4 pixels =
            (int4)(pixel_at(p, origins[0] + reach), pixel_at(p, origins[1] + reach),
                   pixel_at(p, origins[2] + reach), pixel_at(p, origins[3] + reach));
        if (all(pixels < 0))
            continue;
        for (int input = 0; input < p->inputs; input++) {
            const int4 at = max(pixels, 0) * p->a_pixel_stride + input * p->a_input_stride;
            const number4 x =
                (number4)(number_of(a[at.s0], &p->input), number_of(a[at.s1], &p->input),
                          number_of(a[at.s2], &p->input), number_of(a[at.s3], &p->input));
            const element weight = b[tap * p->b_tap_stride + input * p->b_input_stride];
            four =
                select(multiply_add(four, x, weight_of(p, weight, zero_point)), four, pixels < 0);
        }
    }
    store_column(p, OUTPUT(element), INPUT(number, c), table, part, row, column, four);
}

#endif
