// SMO on working sets, each by one block with a thread for each variable. The steps are those of
// cpu/smo/inner.rs.

// A key that sorts as the value does, to 42 bits, with ties going to the lower thread. No key is 0.
__device__ Bits key_of(T value) {
    Bits bits = SINGLE ? (Bits)__float_as_uint(value) << 32 : __double_as_longlong(value);
    bits = bits >> 63 ? ~bits : bits | 1ULL << 63;
    return (bits | (MAX_WORKING_SET - 1)) - threadIdx.x;
}

__device__ int thread_of(Bits key) { return MAX_WORKING_SET - 1 - key % MAX_WORKING_SET; }

struct Problem {
    // It gets the variables' values, and then the number of steps.
    double* out;
    // It has a row for each variable.
    Mat<double> set;
    Mat<T> k;
    Index groups;
    double goal;
    Index max_steps;
};

extern "C" __global__ void select_block(Mat<T> out, Mat<T> k, const unsigned* list) {
    EACH(out, i, j) out(i, j) = k(list[i], list[j]);
}

// The product of the listed part of K with v.
extern "C" __global__ void combine_columns(
    Mat<double> out, Mat<T> k, const unsigned* rows, const unsigned* columns, Mat<double> v
) {
    EACH(out, i, only) {
        double sum = 0;
        for (Index j = 0; j < v.rows; j++) sum += k(rows[i], columns[j]) * v(j, only);
        out(i, only) = sum;
    }
}

extern "C" __global__ void __launch_bounds__(MAX_WORKING_SET) smo(const Problem* problems) {
    const Problem problem = problems[blockIdx.x];
    const Mat<double> set = problem.set;
    const Mat<T> k = problem.k;
    __shared__ T slopes[MAX_WORKING_SET], diagonal[MAX_WORKING_SET];
    // How far each variable may rise and fall.
    __shared__ double above[MAX_WORKING_SET], below[MAX_WORKING_SET];
    __shared__ Bits slots[2][WARP];
    AcrossBlock<Bits> across = {slots, 0};

    const int thread = threadIdx.x, row = thread < set.rows ? thread : 0;
    auto field = [&](SmoColumn column) { return set(row, (Index)column); };
    const int group = thread < set.rows ? (int)field(SmoColumn::Group) : -1;
    const double lower = field(SmoColumn::Lower), upper = field(SmoColumn::Upper);
    double value = field(SmoColumn::Value);
    T slope = slopes[thread] = field(SmoColumn::Slope);
    bool can_rise = value < upper, can_fall = value > lower;
    diagonal[thread] = k(row, row);
    above[thread] = upper - value;
    below[thread] = value - lower;

    Index steps = 0;
    for (; steps < problem.max_steps; steps++) {
        int i = 0, chosen = 0;
        double gap = 0;
        for (int number = 0; number < problem.groups; number++) {
            Bits top = across(group == number && can_rise ? key_of(slope) : 0, Greater());
            Bits bottom = across(group == number && can_fall ? key_of(-slope) : 0, Greater());
            double group_gap = top && bottom ? (double)slopes[thread_of(top)] - slopes[thread_of(bottom)] : 0;
            if (group_gap > gap) i = thread_of(top), gap = group_gap, chosen = number;
        }
        if (gap <= problem.goal) break;

        const T up = k(row, i), violation = slopes[i] - slope, sum = diagonal[i] + diagonal[thread];
        const T gain = violation * violation / fmax(sum - 2 * up, fabs(sum) * ROUNDOFF + TINY);
        const int j = thread_of(across(group == chosen && can_fall && violation > 0 ? key_of(gain) : 0, Greater()));
        const T down = k(row, j);
        const double both = (double)diagonal[i] + diagonal[j], rise = above[i], fall = below[j];
        const double curvature = fmax(fmax(both - 2 * (double)k(j, i), fabs(both) * ROUNDOFF), 0x1p-1022);
        const double step = fmin((slopes[i] - slopes[j]) / curvature, fmin(rise, fall));
        if (!(step > 0)) break;

        __syncthreads();
        slopes[thread] = slope += (down - up) * (T)step;
        if (thread == i || thread == j) {
            // A variable that reaches its bound must land on it exactly.
            if (thread == i) value = step == rise ? upper : fmin(value + step, upper);
            if (thread == j) value = step == fall ? lower : fmax(value - step, lower);
            can_rise = value < upper, can_fall = value > lower;
            above[thread] = upper - value, below[thread] = value - lower;
        }
    }
    if (thread < set.rows) problem.out[thread] = value;
    if (thread == 0) problem.out[set.rows] = steps;
}
