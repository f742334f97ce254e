// SMO on a working set, by one block with a thread for each variable. The steps are those of
// cpu/smo/inner.rs.

const int MOST_VARIABLES = 1024;
enum { VALUE, LOWER, UPPER, SLOPE, GROUP };

// Orders as the values do, to 42 bits, and then by the lower thread. No key is 0.
__device__ Bits key_of(T value) {
    Bits bits = SINGLE ? (Bits)__float_as_uint(value) << 32 : __double_as_longlong(value);
    bits = bits >> 63 ? ~bits : bits | 1ULL << 63;
    return (bits | (MOST_VARIABLES - 1)) - threadIdx.x;
}

__device__ int thread_of(Bits key) { return MOST_VARIABLES - 1 - key % MOST_VARIABLES; }

// `set` has a row for each variable. `out` gets their values, and then the number of steps.
extern "C" __global__ void __launch_bounds__(MOST_VARIABLES) smo(
    double* out, Mat<double> set, Mat<T> k, Index groups, double goal, Index most_steps
) {
    __shared__ T slopes[MOST_VARIABLES], diagonal[MOST_VARIABLES];
    // How far each variable may rise and fall.
    __shared__ double above[MOST_VARIABLES], below[MOST_VARIABLES];
    __shared__ Bits slots[2][WARP];
    AcrossBlock<Bits> across = {slots, 0};

    const int own = threadIdx.x, row = own < set.rows ? own : 0;
    const int group = own < set.rows ? (int)set(row, GROUP) : -1;
    const double lower = set(row, LOWER), upper = set(row, UPPER);
    double value = set(row, VALUE);
    T slope = slopes[own] = set(row, SLOPE);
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
