// A tile of K(Z, X), with a row for each z and a column for each x: first a statistic, in one of
// three ways, and then the profile in place.

struct Leaf {
    Index statistic, profile;
    double gain, a, b;
    // The length scales alone.
    Frame frame;
};

// A distance below this share of ‖x‖² + ‖z‖² has lost five bits or more.
const T DOUBTFUL = 1.0 / 32;

// The statistic in float64, from the rows as given. The cosine's are multiplied by their units.
__device__ __noinline__ double exactly(int statistic, Frame frame, Row x, Row z, double x_unit, double z_unit) {
    const Index END = 1LL << 62;
    double sum = 0, squares = 0;
    for (Index a = 0, b = 0; a < x.length || b < z.length;) {
        Index left = a < x.length ? x.column(a) : END, right = b < z.length ? z.column(b) : END;
        Index column = left < right ? left : right;
        double u = left == column ? x.value(a++) * x_unit : 0, v = right == column ? z.value(b++) * z_unit : 0;
        sum += term(statistic, u, v, frame.factor(column));
        if (statistic == TANIMOTO) squares += term(SQUARED_DISTANCE, u, v, frame.factor(column));
    }
    return statistic != TANIMOTO ? sum : sum + squares > 0 ? sum / (sum + squares) : 0;
}

// For sparse rows. Only the cosine has norms.
extern "C" __global__ void merge(
    Mat<T> tile, Leaf leaf, Table z, Table x, const double* z_norms, const double* x_norms
) {
    auto unit = [](const double* norms, Index i) { return !norms ? 1 : norms[i] >= 0x1p-1022 ? 1 / norms[i] : 0; };
    EACH(tile, i, j) {
        tile(i, j) = exactly(leaf.statistic, leaf.frame, x.row(j), z.row(i), unit(x_norms, j), unit(z_norms, i));
    }
}

// Direct differences: a block of 16 × 16 threads takes SIDE × SIDE pairs, SLAB features at a time.
const int SIDE = 64, SLAB = 16;

struct Slabs {
    T z[SLAB][SIDE + 1], x[SLAB][SIDE + 1], factors[SLAB];
};

template <int STATISTIC>
__device__ void differ_as(Mat<T> tile, Frame frame, Mat<T> zs, Mat<T> xs, Slabs& slabs) {
    const int low = threadIdx.x % 16, high = threadIdx.x / 16;
    const Index top = (Index)blockIdx.x * SIDE, left = (Index)blockIdx.y * SIDE;
    T sums[4][4] = {};
    for (Index first = 0; first < zs.rows; first += SLAB) {
        const Index f = first + low;
        __syncthreads();
        for (int at = high; at < SIDE; at += 16) {
            slabs.z[low][at] = f < zs.rows && top + at < zs.columns ? zs(f, top + at) : T(0);
            slabs.x[low][at] = f < xs.rows && left + at < xs.columns ? xs(f, left + at) : T(0);
        }
        if (high == 0) slabs.factors[low] = frame.factor(f);
        __syncthreads();
        const int depth = zs.rows - first < SLAB ? (int)(zs.rows - first) : SLAB;
        T partial[4][4] = {};
        for (int k = 0; k < depth; k++) {
#pragma unroll
            for (int n = 0; n < 16; n++) {
                T x = slabs.x[k][high + 16 * (n / 4)], z = slabs.z[k][low + 16 * (n % 4)];
                partial[n / 4][n % 4] += term(STATISTIC, x, z, slabs.factors[k]);
            }
        }
#pragma unroll
        for (int n = 0; n < 16; n++) sums[n / 4][n % 4] += partial[n / 4][n % 4];
    }
#pragma unroll
    for (int n = 0; n < 16; n++) {
        Index i = top + low + 16 * (n % 4), j = left + high + 16 * (n / 4);
        if (i < tile.rows && j < tile.columns) tile(i, j) = sums[n / 4][n % 4];
    }
}

extern "C" __global__ void __launch_bounds__(256) differ(Mat<T> tile, Leaf leaf, Mat<T> zs, Mat<T> xs) {
    __shared__ Slabs slabs;
    switch (leaf.statistic) {
        case SQUARED_DISTANCE: return differ_as<SQUARED_DISTANCE>(tile, leaf.frame, zs, xs, slabs);
        case MANHATTAN: return differ_as<MANHATTAN>(tile, leaf.frame, zs, xs, slabs);
        case CHI2: return differ_as<CHI2>(tile, leaf.frame, zs, xs, slabs);
        default: return differ_as<DOT>(tile, leaf.frame, zs, xs, slabs);
    }
}

// Applies the profile. With norms, the tile holds cosines, which become the statistic first.
extern "C" __global__ void finish(
    Mat<T> tile, Leaf leaf, Table z, Table x, const double* z_norms, const double* x_norms
) {
    EACH(tile, i, j) {
        T value = tile(i, j);
        if (z_norms && leaf.statistic != COSINE) {
            T a = z_norms[i], b = x_norms[j], dot = value * (a * b), own = a * a + b * b;
            bool doubtful = false;
            if (leaf.statistic == SQUARED_DISTANCE) {
                value = own - 2 * dot;
                doubtful = value < DOUBTFUL * own;
            } else if (leaf.statistic == TANIMOTO) {
                value = dot / (own - dot);
                doubtful = own < TINY / ROUNDOFF;
            } else {
                value = dot;
            }
            if (doubtful) value = exactly(leaf.statistic, leaf.frame, x.row(j), z.row(i), 1, 1);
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
