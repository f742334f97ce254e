// K(X, Z)·V for narrow dense rows, with no kernel value ever stored.
//
// It is compiled for one shape of work: FEATURES, COLUMNS of V, ROWS of X for each of a block's
// THREADS, and KERNEL, an expression in x, z and the CONSTANTS numbers c.

struct Constants {
    T at[CONSTANTS];
};

// The profile's constants are followed by each feature's factor, if the leaf is SCALED.
template <StatisticCode STATISTIC, ProfileCode PROFILE, bool SCALED>
__device__ __forceinline__ T leaf(const T* x, const T* z, const T* c) {
    const T* factors = c + PROFILE_CONSTANTS;
    T sum = term(STATISTIC, x[0], z[0], SCALED ? factors[0] : T(1));
#pragma unroll
    for (int f = 1; f < FEATURES; f++) sum += term(STATISTIC, x[f], z[f], SCALED ? factors[f] : T(1));
    return profile(PROFILE, sum, c[0], c[1], c[2]);
}

// A row of Z and its row of V, which every thread reads at once in 16-byte pieces.
struct alignas(16) Staged {
    T z[FEATURES];
    T v[COLUMNS];
};

// Each row of the grid sums over its own part of Z, into its own columns of `out`: `span` rows in a
// run, or if that is 0, the rows that it gets when they are dealt in turn, beginning with `first`.
// The rows of X and Z are the columns of `xs` and `zs`.
extern "C" __global__ void __launch_bounds__(THREADS) apply(
    Mat<double> out, Mat<T> xs, Mat<T> zs, Mat<T> v, const double* scales, Index span, Index first,
    Constants constants
) {
    __shared__ Staged staged[THREADS];
    const T* c = constants.at;
    const Index part = blockIdx.y, parts = gridDim.y, step = span ? 1 : parts;
    const Index begin = span ? part * span : (part + parts - first) % parts;
    const Index end = span && begin + span < zs.columns ? begin + span : zs.columns;
    const Index top = (Index)blockIdx.x * THREADS * ROWS + threadIdx.x;

    T rows[ROWS][FEATURES];
    double sums[ROWS][COLUMNS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        Index i = top + r * THREADS < xs.columns ? top + r * THREADS : 0;
#pragma unroll
        for (int f = 0; f < FEATURES; f++) rows[r][f] = xs(f, i);
    }

    Index left = begin < end ? (end - begin + step - 1) / step : 0;
    for (Index j = begin + threadIdx.x * step; left > 0; j += THREADS * step, left -= THREADS) {
        __syncthreads();
        if (j < end) {
            for (int f = 0; f < FEATURES; f++) staged[threadIdx.x].z[f] = zs(f, j);
            for (int q = 0; q < COLUMNS; q++) staged[threadIdx.x].v[q] = q < v.columns ? v(j, q) : T(0);
        }
        __syncthreads();

        // Sums in T are no longer than this.
        const int count = left < THREADS ? (int)left : THREADS;
        T partial[ROWS][COLUMNS] = {};
#pragma unroll 4
        for (int at = 0; at < count; at++) {
            const Staged next = staged[at];
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                const T *x = rows[r], *z = next.z, value = KERNEL;
#pragma unroll
                for (int q = 0; q < COLUMNS; q++) partial[r][q] += value * next.v[q];
            }
        }
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
#pragma unroll
            for (int q = 0; q < COLUMNS; q++) sums[r][q] += partial[r][q];
        }
    }

#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int q = 0; q < COLUMNS; q++) {
            Index i = top + r * THREADS;
            if (i < xs.columns && q < v.columns) out(i, part * v.columns + q) += scales[q] * sums[r][q];
        }
    }
}
