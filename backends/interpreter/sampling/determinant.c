#include "interpreter/sampling/sampling.h"

static int64_t matrix_side(const tn_kernel_call *k) {
    return k->inputs[0]->shape.dims[k->inputs[0]->shape.rank - 1];
}

size_t tn_determinant_scratch(const tn_kernel_call *k) {
    return tn_scratch_size(matrix_side(k) * matrix_side(k), sizeof(double));
}

/* One step of elimination with partial pivoting. Returns the factor that it takes out. */
static double eliminate(double *matrix, int64_t side, int64_t step) {
    double *top = matrix + step * side;
    double *best = top;
    for (double *row = top; row < matrix + side * side; row += side)
        if (fabs(row[step]) > fabs(best[step]) || isnan(row[step]))
            best = row;
    for (int64_t column = step; column < side; column++) {
        const double moved = top[column];
        top[column] = best[column];
        best[column] = moved;
    }
    for (double *row = top + side; top[step] != 0 && row < matrix + side * side; row += side) {
        const double factor = row[step] / top[step];
        for (int64_t column = step + 1; column < side; column++)
            row[column] -= factor * top[column];
    }
    return best == top ? top[step] : -top[step];
}

tn_status tn_run_determinant(const tn_kernel_call *k) {
    const int64_t side = matrix_side(k);
    double *matrix = k->scratch;
    int64_t work = 0;
    for (int64_t index = 0; index < (int64_t)tn_value_count(k->outputs[0]); index++) {
        for (int64_t i = 0; i < side * side; i++)
            matrix[i] = tn_real_load(k->inputs[0], index * side * side + i);
        double product = 1;
        for (int64_t step = 0; step < side; step++) {
            product *= eliminate(matrix, side, step);
            TN_TRY(tn_pace(k, &work, side * side));
        }
        tn_real_store(k->outputs[0], index, product);
    }
    return TN_OK;
}
