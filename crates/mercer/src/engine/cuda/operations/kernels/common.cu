// The start of every program. Before it come the definitions of T and SINGLE, and the enums and
// constants that shared.rs generates.
//
// Each structure that a kernel takes has a counterpart in Rust. Every field is 8 bytes wide, so
// neither side has padding.
//
// A switch over a shared enum has no default. The tests compile this source with a missing case as
// an error, which finds every place that a new statistic or profile needs.

typedef long long Index;
typedef unsigned long long Bits;

const T ROUNDOFF = SINGLE ? 0x1p-24 : 0x1p-53;
const T TINY = SINGLE ? 0x1p-126 : 0x1p-1022;
const unsigned WHOLE_WARP = 0xffffffffu;

template <class V> struct Mat {
    V* values;
    Index rows, columns, row_stride, column_stride;

    __device__ V& operator()(Index i, Index j) const { return values[i * row_stride + j * column_stride]; }
};

__device__ inline Index thread_number() { return (Index)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline Index thread_count() { return (Index)gridDim.x * blockDim.x; }
__device__ inline double infinite() { return __longlong_as_double(0x7ff0000000000000LL); }

// Shares a matrix's entries among a grid of any size.
#define EACH(matrix, i, j) \
    for (Index j = blockIdx.y; j < matrix.columns; j += gridDim.y) \
        for (Index i = thread_number(); i < matrix.rows; i += thread_count())

// Shares `count` items among the warps of a grid of any size.
#define EACH_WARP(count, i) for (Index i = thread_number() / WARP; i < count; i += thread_count() / WARP)

struct Plus {
    template <class V> __device__ V operator()(V a, V b) const { return a + b; }
};

struct Greater {
    template <class V> __device__ V operator()(V a, V b) const { return b > a ? b : a; }
};

// Reduces over a warp in a fixed order, and gives every lane the same result.
template <class V, class Join> __device__ V across_warp(V value, Join join) {
    for (int width = WARP / 2; width > 0; width /= 2) {
        value = join(value, __shfl_xor_sync(WHOLE_WARP, value, width));
    }
    return value;
}

// Reduces over a block of whole warps, with an operation whose identity is 0. Calls alternate
// between two sets of slots, so each needs only one barrier.
template <class V> struct AcrossBlock {
    V (*slots)[WARP];
    int turn;

    template <class Join> __device__ V operator()(V value, Join join) {
        V* own = slots[turn ^= 1];
        unsigned lane = threadIdx.x % WARP;
        value = across_warp(value, join);
        if (lane == 0) own[threadIdx.x / WARP] = value;
        __syncthreads();
        return across_warp(lane < blockDim.x / WARP ? own[lane] : V(0), join);
    }
};
