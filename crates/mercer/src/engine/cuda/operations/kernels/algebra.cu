// The parts of dense algebra that cuBLAS lacks. A matrix whose `row_stride` or `column_stride` is 0
// repeats one row or column.

extern "C" __global__ void from_single(Mat<T> out, Mat<float> in) {
    EACH(out, i, j) out(i, j) = in(i, j);
}

extern "C" __global__ void from_double(Mat<T> out, Mat<double> in) {
    EACH(out, i, j) out(i, j) = in(i, j);
}

extern "C" __global__ void select_rows(Mat<T> out, Mat<T> in, const unsigned* list) {
    EACH(out, i, j) out(i, j) = in(list[i], j);
}

extern "C" __global__ void select_columns(Mat<T> out, Mat<T> in, const unsigned* list) {
    EACH(out, i, j) out(i, j) = in(i, list[j]);
}

extern "C" __global__ void scale(Mat<T> matrix, Mat<double> factors) {
    EACH(matrix, i, j) matrix(i, j) = matrix(i, j) * factors(i, j);
}

extern "C" __global__ void scale_all(Mat<T> matrix, double factor) {
    EACH(matrix, i, j) matrix(i, j) *= (T)factor;
}

extern "C" __global__ void row_squares(Mat<double> out, Mat<T> in) {
    EACH(out, i, only) {
        double sum = 0;
        for (Index j = 0; j < in.columns; j++) sum += (double)in(i, j) * in(i, j);
        out(i, only) = sum;
    }
}

// V over its columns' scales.
extern "C" __global__ void narrow(Mat<T> out, Mat<double> v, const double* scales) {
    EACH(out, i, j) out(i, j) = v(i, j) / scales[j];
}

// Adds up the partial sums that lie side by side in `parts`, in order and in float64.
extern "C" __global__ void add_parts(Mat<double> out, Mat<T> parts, const double* scales) {
    EACH(out, i, j) {
        double sum = 0;
        for (Index column = j; column < parts.columns; column += out.columns) sum += parts(i, column);
        out(i, j) += scales ? scales[j] * sum : sum;
    }
}

#if !SINGLE
extern "C" __global__ void shift(Mat<double> matrix, double by) {
    EACH(matrix, i, j) matrix(i, j) += by;
}

extern "C" __global__ void combine(Mat<double> y, Mat<double> x, const double* weights) {
    EACH(y, i, j) y(i, j) = weights[2 * j] * y(i, j) + weights[2 * j + 1] * x(i, j);
}

// One partial sum for each block in a row of the grid. With no `b`, the columns are just summed.
extern "C" __global__ void column_dots(Mat<double> parts, Mat<double> a, Mat<double> b) {
    __shared__ double slots[2][WARP];
    AcrossBlock<double> across = {slots, 0};
    for (Index j = blockIdx.y; j < a.columns; j += gridDim.y) {
        double sum = 0;
        for (Index i = thread_number(); i < a.rows; i += thread_count()) {
            sum += b.values ? a(i, j) * b(i, j) : a(i, j);
        }
        sum = across(sum, Plus());
        if (threadIdx.x == 0) parts(blockIdx.x, j) = sum;
    }
}

// For each column, a power of two near its largest magnitude. A block takes a column.
extern "C" __global__ void column_scales(double* scales, Mat<double> v) {
    __shared__ double slots[2][WARP];
    AcrossBlock<double> across = {slots, 0};
    double peak = 0x1p-1022;
    for (Index i = threadIdx.x; i < v.rows; i += blockDim.x) peak = fmax(peak, fabs(v(i, blockIdx.x)));
    peak = fmin(across(peak, Greater()), 0x1p1023);
    if (threadIdx.x == 0) scales[blockIdx.x] = __longlong_as_double(__double_as_longlong(peak) >> 52 << 52);
}
#endif
