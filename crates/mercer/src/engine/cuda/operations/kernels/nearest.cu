// Top-k selection in a tile, which has a column for each query.

// The distance that a tile's value t stands for: base + slope·t + s, where s = self_z + self_x. Its
// error is at most relative·|distance| + absolute + share·s. If the two pointers are null, s is 0.
struct Bounds {
    double base, slope, relative, absolute, share;
    const double *self_z, *self_x;

    // The upper bound if `side` is 1, and the lower if it is −1.
    __device__ T operator()(T side, Mat<T> tile, Index i, Index j) const {
        T self_sum = self_z ? self_z[i] + self_x[j] : 0, distance = (T)base + (T)slope * tile(i, j) + self_sum;
        return distance + side * ((T)relative * fabs(distance) + (T)absolute + (T)share * fabs(self_sum));
    }
};

// Lowers each query's ceiling to a distance within which `count` rows are certain to lie. Each
// block takes one query. It splits the rows into as many groups as `least` has rows, and finds the
// `count`th smallest of the groups' minima by bisection on the leading bits. Few of the nearest
// rows share a group, so that bound is tight.
extern "C" __global__ void lower_ceilings(double* ceilings, Mat<T> tile, Bounds bounds, Mat<T> least, Index count) {
    const Index query = blockIdx.x;
    for (Index group = threadIdx.x; group < least.rows; group += blockDim.x) {
        T best = infinite();
#pragma unroll 4
        for (Index i = group; i < tile.rows; i += least.rows) best = fmin(best, bounds(1, tile, i, query));
        least(group, query) = best;
    }
    const int DROPPED = 40;
    auto ceiling = [](Index leading) { return __longlong_as_double(leading << DROPPED); };
    Index low = 0, high = __double_as_longlong(infinite()) >> DROPPED;
    while (low < high) {
        Index middle = (low + high) / 2, within = 0;
        for (Index first = 0; first < least.rows; first += blockDim.x) {
            Index group = first + threadIdx.x;
            within += __syncthreads_count(group < least.rows && least(group, query) <= ceiling(middle));
        }
        if (within >= count) high = middle; else low = middle + 1;
    }
    if (threadIdx.x == 0) ceilings[query] = fmin(ceilings[query], ceiling(high));
}

// Counts the pairs that may lie within their query's ceiling, and lists as many as there is space
// for, in no order.
extern "C" __global__ void shortlist(
    Mat<T> tile, Bounds bounds, const double* ceilings, Bits* found, Bits* pairs, Index capacity
) {
    for (Index query = blockIdx.y; query < tile.columns; query += gridDim.y) {
        const T ceiling = ceilings[query] * (1 + 4 * (double)ROUNDOFF);
        for (Index i = thread_number(); i < tile.rows; i += thread_count()) {
            if (bounds(-1, tile, i, query) > ceiling) continue;
            Bits place = atomicAdd(found, 1ULL);
            if (place < (Bits)capacity) pairs[place] = (Bits)query << 32 | i;
        }
    }
}
