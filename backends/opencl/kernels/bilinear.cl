/* The linear Resize of an 8-bit image, as tn_bilinear_blend. */

#define ONE 1024

int blend_unsigned(int4 corners, float down, float right) {
    const float4 c = convert_float4(corners);
    const float sum = c.s0 * (1 - down) * (1 - right) + c.s2 * down * (1 - right) +
                      c.s1 * (1 - down) * right + c.s3 * down * right;
    return (int)clamp(sum + 0.5f, 0.0f, 255.0f);
}

int blend_signed(int4 corners, int down, int right) {
    const int2 rows = corners.even * (ONE - right) + corners.odd * right;
    const int sum = rows.s0 * (ONE - down) + rows.s1 * down;
    return (sum + (sum > 0 ? 1 : -1) * (ONE * ONE / 2)) / (ONE * ONE);
}

KERNEL {
    global const tn_cl_bilinear *p = ARGUMENTS(tn_cl_bilinear);
    global const tn_cl_place *places = (global const tn_cl_place *)(p + 1);
    global const uchar *x = INPUT(uchar, a);
    FOR_EACH_OUTPUT(index, p->size) {
        const int pixel = index / p->channels, line = pixel / p->columns;
        const tn_cl_place row = places[line % p->rows];
        const tn_cl_place column = places[p->rows + pixel % p->columns];
        const int4 rows =
            line / p->rows * p->input_rows + (int4)(row.low, row.low, row.high, row.high);
        const int4 columns = (int4)(column.low, column.high, column.low, column.high);
        const int4 at = (rows * p->input_columns + columns) * p->channels + index % p->channels;
        const int4 bytes = (int4)(x[at.s0], x[at.s1], x[at.s2], x[at.s3]);
        const int4 corners = (bytes ^ p->sign_bit) - p->sign_bit;
        OUTPUT(uchar)
        [index] = p->sign_bit ? blend_signed(corners, row.weight, column.weight)
                              : blend_unsigned(corners, row.real_weight, column.real_weight);
    }
}
