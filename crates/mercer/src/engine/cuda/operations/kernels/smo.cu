// SMO on a working set, by one block with a thread for each variable. The steps are those of
// cpu/smo/inner.rs.

// Orders as the values do, to 42 bits, and then by the lower thread. No key is 0.
__device__ Bits key_of(T value) {
    Bits bits = SINGLE ? (Bits)__float_as_uint(value) << 32 : __double_as_longlong(value);
    bits = bits >> 63 ? ~bits : bits | 1ULL << 63;
    return (bits | (LARGEST_SET - 1)) - threadIdx.x;
}

__device__ int thread_of(Bits key) { return LARGEST_SET - 1 - key % LARGEST_SET; }

// `set` has a row for each variable. `out` gets their values, and then the number of steps.
extern "C" __global__ void __launch_bounds__(LARGEST_SET) smo(
    double* out, Mat<double> set, Mat<T> k, Index groups, double goal, Index most_steps
) {
    __shared__ T slopes[LARGEST_SET], diagonal[LARGEST_SET];
    // How far each variable may rise and fall.
    __shared__ double above[LARGEST_SET], below[LARGEST_SET];
    __shared__ Bits slots[2][WARP];
    AcrossBlock<Bits> across = {slots, 0};

    const int own = threadIdx.x, row = own < set.rows ? own : 0;
    auto field = [&](SmoColumn column) { return set(row, (Index)column); };
    const int group = own < set.rows ? (int)field(SmoColumn::Group) : -1;
    const double lower = field(SmoColumn::Lower), upper = field(SmoColumn::Upper);
    double value = field(SmoColumn::Value);
    T slope = slopes[own] = field(SmoColumn::Slope);
    bool can_rise = value < upper, can_fall = value > lower;
    diagonal[own] = k(row, row);
    above[own] = upper - value;
    below[own] = value - lower;

    Index steps = 0;
    for (; steps < most_steps; steps++) {
        int i = 0, chosen = 0;
        double gap = 0;
        for (int number = 0; number < groups; number++) {
            Bits top = across(group == number && can_rise ? key_of(slope) : 0, Greater());
            Bits bottom = across(group == number && can_fall ? key_of(-slope) : 0, Greater());
            double own_gap = top && bottom ? (double)slopes[thread_of(top)] - slopes[thread_of(bottom)] : 0;
            if (own_gap > gap) i = thread_of(top), gap = own_gap, chosen = number;
        }
        if (gap <= goal) break;

        const T up = k(row, i), lead = slopes[i] - slope, sum = diagonal[i] + diagonal[own];
        const T gain = lead * lead / fmax(sum - 2 * up, fabs(sum) * ROUNDOFF + TINY);
        const int j = thread_of(across(group == chosen && can_fall && lead > 0 ? key_of(gain) : 0, Greater()));
        const T down = k(row, j);
        const double both = (double)diagonal[i] + diagonal[j], rise = above[i], fall = below[j];
        const double curvature = fmax(fmax(both - 2 * (double)k(j, i), fabs(both) * ROUNDOFF), 0x1p-1022);
        const double step = fmin((slopes[i] - slopes[j]) / curvature, fmin(rise, fall));
        if (!(step > 0)) break;

        __syncthreads();
        slopes[own] = slope += (down - up) * (T)step;
        if (own == i || own == j) {
            // A variable that reaches its bound must land on it exactly.
            if (own == i) value = step == rise ? upper : fmin(value + step, upper);
            if (own == j) value = step == fall ? lower : fmax(value - step, lower);
            can_rise = value < upper, can_fall = value > lower;
            above[own] = upper - value, below[own] = value - lower;
        }
    }
    if (own < set.rows) out[own] = value;
    if (own == 0) out[set.rows] = steps;
}
