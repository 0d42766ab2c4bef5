/* Comes after arguments.h, and before every kernel. With QUANTIZED, elements are bytes. */

/* The quantized kernels must round as the interpreter does. */
#pragma OPENCL FP_CONTRACT OFF

/* All kernels take the same parameters: the buffers that hold the output, three inputs, the node's
 * constant table and the arguments, then the byte offset into each. A wide one goes on with the
 * run's fault, the number of this launch, and six more inputs. */
#ifdef WIDE
#define MORE(name) global const char *name##_buffer, ulong name##_offset
#define WIDE_PARAMETERS                                                                            \
    , global tn_cl_fault *fault, int launch, MORE(d), MORE(e), MORE(f), MORE(g), MORE(h), MORE(i)
#else
#define WIDE_PARAMETERS
#endif
#define KERNEL                                                                                     \
    kernel __attribute__((reqd_work_group_size(TN_CL_GROUP, 1, 1))) void run(                      \
        global char *y_buffer, global const char *a_buffer, global const char *b_buffer,           \
        global const char *c_buffer, global const char *restrict table_buffer,                     \
        global const char *restrict argument_buffer, ulong y_offset, ulong a_offset,               \
        ulong b_offset, ulong c_offset, ulong argument_offset WIDE_PARAMETERS)
#define OUTPUT(type) ((global type *)(y_buffer + y_offset))
#define INPUT(type, name) ((global const type *)(name##_buffer + name##_offset))
#define TABLE(type) ((global const type *)table_buffer)
#define ARGUMENTS(type) INPUT(type, argument)

/* This work-item's outputs, spaced so that neighbouring work-items touch neighbouring memory. */
#define FOR_EACH_OUTPUT(index, size)                                                               \
    for (int index = get_group_id(0) * TN_CL_GROUP * TN_CL_RUN + get_local_id(0),                  \
             end = min((int)(get_group_id(0) + 1) * TN_CL_GROUP * TN_CL_RUN, size);                \
         index < end; index += TN_CL_GROUP)

typedef global const tn_cl_format *format;

/* Where each operand is, at one of a nest's iterations. */
int4 locate(global const tn_cl_nest *nest, int index) {
    int4 offsets = 0;
    int level = 0;
    for (; level + 1 < nest->depth; level++) {
        offsets += index % nest->counts[level] * vload4(0, nest->strides[level]);
        index /= nest->counts[level];
    }
    return offsets + index * vload4(0, nest->strides[level]);
}

void copy_element(global char *to, int to_index, global const char *from, int index, int size) {
    if (size == 4)
        ((global int *)to)[to_index] = ((global const int *)from)[index];
    else if (size == 1)
        to[to_index] = from[index];
    else if (size == 2)
        ((global short *)to)[to_index] = ((global const short *)from)[index];
    else
        ((global long *)to)[to_index] = ((global const long *)from)[index];
}

/* Unlike clamp and fmax, these two keep NaN. */
float bounded(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

float larger(float a, float b) {
    return a > b || isnan(a) ? a : b;
}

/* ---- Operands of any type ---- */

#define CACHE_BLOCK 32
#define CACHE_BLOCK_BYTES 34 /* an f16 scale, and then the steps */

long load_integer(int type, global const char *data, int index) {
    if (type == TN_CL_I64)
        return ((global const long *)data)[index];
    if (type == TN_CL_I32)
        return ((global const int *)data)[index];
    return type == TN_CL_BOOL ? data[index] != 0 : data[index];
}

float load_real(int type, global const char *data, int index) {
    if (type == TN_CL_F32)
        return ((global const float *)data)[index];
    if (type == TN_CL_F16)
        return vload_half(index, (global const half *)data);
    if (type == TN_CL_BF16)
        return as_float((uint)((global const ushort *)data)[index] << 16);
    if (type != TN_CL_Q8_0)
        return load_integer(type, data, index);
    global const char *block = data + index / CACHE_BLOCK * CACHE_BLOCK_BYTES;
    return vload_half(0, (global const half *)block) * block[2 + index % CACHE_BLOCK];
}

/* As f32, f16 or bf16. */
void store_real(int type, global char *data, int index, float x) {
    const uint bits = as_uint(x);
    if (type == TN_CL_F32)
        ((global float *)data)[index] = x;
    else if (type == TN_CL_F16)
        vstore_half_rte(x, index, (global half *)data);
    else
        ((global ushort *)data)[index] =
            isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

void report_fault(global tn_cl_fault *fault, int launch, long index) {
    if (atomic_cmpxchg(&fault->launch, 0, launch) != 0)
        return;
    fault->index_low = index;
    fault->index_high = index >> 32;
}

/* ---- Division ---- */

#ifdef DIVIDES_EXACTLY
float divide(float a, float b) {
    return a / b;
}
#else
/* The 24-bit significand and the biased exponent of a finite number that is not 0. */
int2 unpack(int magnitude) {
    const int exponent = max(magnitude >> 23, 1);
    const int significand = magnitude - ((exponent - 1) << 23);
    const int shift = clz(significand) - 8;
    return (int2)(significand << shift, exponent - shift);
}

/* IEEE 754's quotient, worked out in integers. OpenCL lets `/` be 2.5 ulp off, which is enough to
 * move a quantized result by a step, or the floor of 6 / 3 to 1. */
float divide(float a, float b) {
    const int infinity = 0x7F800000, sign = (as_int(a) ^ as_int(b)) & INT_MIN;
    const int top = as_int(a) & INT_MAX, bottom = as_int(b) & INT_MAX;
    if (top > infinity || bottom > infinity || (top == bottom && (top == 0 || top == infinity)))
        return NAN;
    if (top == 0 || bottom == infinity)
        return as_float(sign);
    if (top == infinity || bottom == 0)
        return as_float(sign | infinity);
    const int2 x = unpack(top), y = unpack(bottom);
    const int doubled = x.s0 < y.s0, exponent = x.s1 - y.s1 - doubled + 127;
    if (exponent >= 255)
        return as_float(sign | infinity);
    const ulong dividend = (ulong)x.s0 << (24 + doubled);
    const int quotient = dividend / y.s0; /* 25 bits */
    const bool inexact = (ulong)quotient * y.s0 != dividend;
    const int dropped = 1 + clamp(1 - exponent, 0, 25), tie = 1 << (dropped - 1);
    const int kept = quotient >> dropped, rest = quotient & (2 * tie - 1);
    const bool up = rest > tie || (rest == tie && (inexact || (kept & 1)));
    return as_float(sign | (((max(exponent, 1) - 1) << 23) + kept + up));
}
#endif

/* ---- Counterparts of common/quant ---- */

int stored_number(uchar byte, int sign_bit) {
    return (byte ^ sign_bit) - sign_bit;
}

int high_multiply(int a, int b) {
    return min(((long)a * b + (1 << 30)) >> 31, (long)INT_MAX);
}

int shift_rounding(int x, int shift) {
    return shift == 0 ? x : (int)((x + (1L << (shift - 1)) - (x < 0)) >> shift);
}

int rescale(int x, int multiplier, int shift) {
    return shift_rounding(high_multiply((uint)x << max(shift, 0), multiplier), max(-shift, 0));
}

int store_steps(format output, int steps) {
    return clamp((long)steps + output->zero_point, (long)output->min, (long)output->max);
}

/* NaN gives the least stored number, since fmax drops it. */
int round_steps(format output, float steps) {
    steps = fmin(fmax(steps, -0x1p20f), 0x1p20f);
    const int whole = (int)steps;
    const float rest = fabs(steps - whole);
    const bool away = rest > 0.5f || (rest == 0.5f && (!output->half_even || (whole & 1)));
    return store_steps(output, whole + (away ? (steps > 0 ? 1 : -1) : 0));
}

int average_through_reals(global const tn_cl_average *average, long sum, long count) {
    const float real = divide((float)sum * average->input.scale, (float)count);
    return round_steps(&average->output, divide(real, average->output.scale));
}

int average_pool(global const tn_cl_average *average, long sum, long count) {
    if (count == 0)
        return store_steps(&average->output, 0);
    if (!average->keeps_scale || (average->output.half_even && count > 1))
        return average_through_reals(average, sum, count);
    const long stored = sum + count * average->input.zero_point;
    const long mean = (stored > 0 ? stored + count / 2 : stored - count / 2) / count;
    return clamp(mean, (long)average->output.min, (long)average->output.max);
}

/* ---- What lets one source serve both kinds of element ---- */

#ifdef QUANTIZED
typedef uchar element;
typedef int number; /* in steps from the zero point */
typedef int4 number4;
typedef long total;
#define LOWEST (-INT_MAX)

number number_of(element x, format input) {
    return stored_number(x, input->sign_bit) - input->zero_point;
}
#else
typedef float element;
typedef float number;
typedef float4 number4;
typedef float total;
#define LOWEST (-INFINITY)

number number_of(element x, format input) {
    return x;
}
#endif

total fold(int kind, total a, total b) {
    if (kind == TN_CL_FOLD_SUM)
        return a + b;
    if (kind == TN_CL_FOLD_PRODUCT)
        return a * b;
    return (kind == TN_CL_FOLD_MAX ? a > b : a < b) || a != a ? a : b;
}

total fold_start(int kind) {
    return kind == TN_CL_FOLD_MAX   ? LOWEST
           : kind == TN_CL_FOLD_MIN ? -LOWEST
                                    : kind == TN_CL_FOLD_PRODUCT;
}

/* Folds what each of `lanes` neighbouring work-items has. The whole work-group must call this, and
 * with other memory each time. */
total fold_lanes(int kind, total own, int lanes, local total *shared) {
    shared[get_local_id(0)] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    local const total *first = shared + get_local_id(0) / lanes * lanes;
    total result = first[0];
    for (int lane = 1; lane < lanes; lane++)
        result = fold(kind, result, first[lane]);
    return result;
}
