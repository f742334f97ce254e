// A tile of K(Z, X), with a row for each z and a column for each x: first a statistic, in one of
// three ways, and then the profile in place.

struct Leaf {
    StatisticCode statistic;
    ProfileCode profile;
    double gain, a, b;
    // The length scales alone.
    RowTransform transform;
};

// The statistic in float64, from the original rows. For the cosine, each unit is a row's inverse
// norm.
__device__ __noinline__ double exact_statistic(
    StatisticCode statistic, RowTransform transform, Row x, Row z, double x_unit, double z_unit
) {
    const Index END = 1LL << 62;
    double sum = 0, squares = 0;
    for (Index a = 0, b = 0; a < x.length || b < z.length;) {
        Index left = a < x.length ? x.column(a) : END, right = b < z.length ? z.column(b) : END;
        Index column = left < right ? left : right;
        double u = left == column ? x.value(a++) * x_unit : 0, v = right == column ? z.value(b++) * z_unit : 0;
        sum += term(statistic, u, v, transform.factor(column));
        if (statistic == StatisticCode::Tanimoto) {
            squares += term(StatisticCode::SquaredDistance, u, v, transform.factor(column));
        }
    }
    switch (statistic) {
        case StatisticCode::Tanimoto: return sum + squares > 0 ? sum / (sum + squares) : 0;
        case StatisticCode::Dot:
        case StatisticCode::Cosine:
        case StatisticCode::SquaredDistance:
        case StatisticCode::Manhattan:
        case StatisticCode::Chi2: break;
    }
    return sum;
}

// For sparse rows. Only the cosine has norms.
extern "C" __global__ void merge(
    Mat<T> tile, Leaf leaf, Table z, Table x, const double* z_norms, const double* x_norms
) {
    auto unit = [](const double* norms, Index i) { return !norms ? 1 : norms[i] >= 0x1p-1022 ? 1 / norms[i] : 0; };
    EACH(tile, i, j) {
        tile(i, j) = exact_statistic(leaf.statistic, leaf.transform, x.row(j), z.row(i), unit(x_norms, j), unit(z_norms, i));
    }
}

// Direct differences. A block computes DIRECT_SIDE² pairs, SLAB features at a time, and each of its
// DIRECT_THREADS² threads computes SPAN² of those pairs.
const int SLAB = DIRECT_THREADS, SPAN = DIRECT_SIDE / DIRECT_THREADS, DIRECT_BLOCK = DIRECT_THREADS * DIRECT_THREADS;

struct Slabs {
    T z[SLAB][DIRECT_SIDE + 1], x[SLAB][DIRECT_SIDE + 1], factors[SLAB];
};

template <StatisticCode STATISTIC>
__device__ void direct_sums_of(Mat<T> tile, RowTransform transform, Mat<T> zs, Mat<T> xs, Slabs& slabs) {
    const int low = threadIdx.x % DIRECT_THREADS, high = threadIdx.x / DIRECT_THREADS;
    const Index top = (Index)blockIdx.x * DIRECT_SIDE, left = (Index)blockIdx.y * DIRECT_SIDE;
    T sums[SPAN][SPAN] = {};
    for (Index first = 0; first < zs.rows; first += SLAB) {
        const Index f = first + low;
        __syncthreads();
        for (int at = high; at < DIRECT_SIDE; at += DIRECT_THREADS) {
            slabs.z[low][at] = f < zs.rows && top + at < zs.columns ? zs(f, top + at) : T(0);
            slabs.x[low][at] = f < xs.rows && left + at < xs.columns ? xs(f, left + at) : T(0);
        }
        if (high == 0) slabs.factors[low] = transform.factor(f);
        __syncthreads();
        const int depth = zs.rows - first < SLAB ? (int)(zs.rows - first) : SLAB;
        T partial[SPAN][SPAN] = {};
        for (int k = 0; k < depth; k++) {
#pragma unroll
            for (int n = 0; n < SPAN * SPAN; n++) {
                T x = slabs.x[k][high + DIRECT_THREADS * (n / SPAN)];
                T z = slabs.z[k][low + DIRECT_THREADS * (n % SPAN)];
                partial[n / SPAN][n % SPAN] += term(STATISTIC, x, z, slabs.factors[k]);
            }
        }
#pragma unroll
        for (int n = 0; n < SPAN * SPAN; n++) sums[n / SPAN][n % SPAN] += partial[n / SPAN][n % SPAN];
    }
#pragma unroll
    for (int n = 0; n < SPAN * SPAN; n++) {
        Index i = top + low + DIRECT_THREADS * (n % SPAN), j = left + high + DIRECT_THREADS * (n / SPAN);
        if (i < tile.rows && j < tile.columns) tile(i, j) = sums[n / SPAN][n % SPAN];
    }
}

extern "C" __global__ void __launch_bounds__(DIRECT_BLOCK) direct_sums(Mat<T> tile, Leaf leaf, Mat<T> zs, Mat<T> xs) {
    __shared__ Slabs slabs;
    const RowTransform transform = leaf.transform;
    switch (leaf.statistic) {
        case StatisticCode::Dot: return direct_sums_of<StatisticCode::Dot>(tile, transform, zs, xs, slabs);
        case StatisticCode::SquaredDistance:
            return direct_sums_of<StatisticCode::SquaredDistance>(tile, transform, zs, xs, slabs);
        case StatisticCode::Manhattan: return direct_sums_of<StatisticCode::Manhattan>(tile, transform, zs, xs, slabs);
        case StatisticCode::Chi2: return direct_sums_of<StatisticCode::Chi2>(tile, transform, zs, xs, slabs);
        // These are not plain sums, so Method::of never sends them here.
        case StatisticCode::Cosine:
        case StatisticCode::Tanimoto: return;
    }
}

// Applies the profile. If norms are given, the tile holds cosines, which become the statistic
// first.
extern "C" __global__ void finish(
    Mat<T> tile, Leaf leaf, Table z, Table x, const double* z_norms, const double* x_norms
) {
    EACH(tile, i, j) {
        T value = tile(i, j);
        if (z_norms) {
            T a = z_norms[i], b = x_norms[j], dot = value * (a * b), self_sum = a * a + b * b;
            bool inaccurate = false;
            switch (leaf.statistic) {
                case StatisticCode::Dot: value = dot; break;
                case StatisticCode::Cosine: break;
                case StatisticCode::SquaredDistance:
                    value = self_sum - 2 * dot;
                    inaccurate = value < CANCELLATION_LIMIT * self_sum;
                    break;
                case StatisticCode::Tanimoto:
                    value = dot / (self_sum - dot);
                    inaccurate = self_sum < TINY / ROUNDOFF;
                    break;
                // No inner product gives these, so Method::of never sends them here.
                case StatisticCode::Manhattan:
                case StatisticCode::Chi2: break;
            }
            if (inaccurate) value = exact_statistic(leaf.statistic, leaf.transform, x.row(j), z.row(i), 1, 1);
        }
        tile(i, j) = profile(leaf.profile, value, leaf.gain, leaf.a, leaf.b);
    }
}

// A precomputed kernel's values are the entries of X.
extern "C" __global__ void look_up(Mat<T> tile, Table z, Table x) {
    EACH(tile, i, j) tile(i, j) = x.row(j)[z.number(i)];
}

extern "C" __global__ void add_tile(Mat<T> tile, Mat<T> other) {
    EACH(tile, i, j) tile(i, j) += other(i, j);
}

extern "C" __global__ void multiply_tile(Mat<T> tile, Mat<T> other) {
    EACH(tile, i, j) tile(i, j) *= other(i, j);
}
