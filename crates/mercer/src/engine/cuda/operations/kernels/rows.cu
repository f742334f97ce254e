// Rows as the user gave them, dense or sparse in either precision, and the layouts made from them.

struct Row {
    const void* values;
    // Null for a dense row, and perhaps for an empty one.
    const unsigned* columns;
    Index start, length;
    bool sparse, wide;

    __device__ double value(Index at) const {
        return wide ? ((const double*)values)[start + at] : ((const float*)values)[start + at];
    }

    __device__ Index column(Index at) const { return sparse ? columns[start + at] : at; }

    // The value in a column, which is 0 beyond the row's end.
    __device__ double operator[](Index wanted) const {
        if (!sparse) return wanted < length ? value(wanted) : 0;
        Index low = 0, high = length;
        while (low < high) {
            Index middle = (low + high) / 2;
            if (column(middle) < wanted) low = middle + 1; else high = middle;
        }
        return low < length && column(low) == wanted ? value(low) : 0;
    }
};

// The rows from `first` on in a matrix, or in a list of its rows.
struct Table {
    const void* values;
    const unsigned* columns;
    const Index* offsets;
    const unsigned* list;
    Index first, features, wide;

    __device__ Index number(Index i) const { return list ? list[first + i] : first + i; }

    __device__ Row row(Index i) const {
        Index n = number(i), start = offsets ? offsets[n] : n * features;
        return {values, columns, start, offsets ? offsets[n + 1] - start : features, offsets != 0, wide != 0};
    }
};

// The coordinates (x − center) ∘ factors. Either may be null, and both end at `features`.
struct RowTransform {
    const double* center;
    const double* factors;
    Index features;

    __device__ double factor(Index j) const { return factors && j < features ? factors[j] : 1; }
    __device__ double apply(double value, Index j) const { return (center ? value - center[j] : value) * factor(j); }
};

// Each row becomes a column of `out`.
extern "C" __global__ void pack(Mat<T> out, Table table, RowTransform transform) {
    EACH(out, j, i) out(j, i) = transform.apply(table.row(i)[j], j);
}

// Each row's Euclidean norm after the transform, whose squares are scaled so that none leaves the
// range.
extern "C" __global__ void row_norms(Mat<double> norms, Table table, RowTransform transform) {
    EACH_WARP(norms.rows, i) {
        const Row row = table.row(i);
        const Index length = transform.center ? transform.features : row.length;
        auto entry = [&](Index at) {
            return transform.center ? transform.apply(row[at], at) : transform.apply(row.value(at), row.column(at));
        };
        double peak = 0x1p-1022, sum = 0;
        for (Index at = threadIdx.x % WARP; at < length; at += WARP) peak = fmax(peak, fabs(entry(at)));
        peak = across_warp(peak, Greater());
        const double inverse = 1 / peak;
        for (Index at = threadIdx.x % WARP; at < length; at += WARP) {
            double scaled = entry(at) * inverse;
            sum += scaled * scaled;
        }
        sum = across_warp(sum, Plus());
        if (threadIdx.x % WARP == 0) norms(i, 0) = peak * sqrt(sum);
    }
}

// Each row at unit length. A zero row stays zero.
__device__ double direction(const Table& table, const RowTransform& transform, const double* norms, Index i, Index j) {
    return j < transform.features && norms[i] >= 0x1p-1022 ? transform.apply(table.row(i)[j], j) / norms[i] : 0;
}

#if SINGLE
// The nearest float16 to a value within its range. The factor lines up the two formats' subnormals.
__device__ unsigned short half_of(double value) {
    unsigned bits = __float_as_uint((float)value * 0x1p-112f);
    return (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) + 0x1000) >> 13);
}

// Each row at length SPLIT_NORM, as three runs of float16: itself, and its fractional and whole
// parts. tiles.rs says how they multiply.
extern "C" __global__ void directions(Mat<unsigned short> out, Table table, RowTransform transform, const double* norms) {
    EACH(out, j, i) {
        double value = SPLIT_NORM * direction(table, transform, norms, i, j), whole = rint(value);
        out(j, i) = half_of(value);
        out(j + out.rows, i) = half_of(value - whole);
        out(j + 2 * out.rows, i) = half_of(whole);
    }
}
#else
extern "C" __global__ void directions(Mat<double> out, Table table, RowTransform transform, const double* norms) {
    EACH(out, j, i) out(j, i) = direction(table, transform, norms, i, j);
}

// X·W, a warp for each row. Columns beyond W's rows are ignored.
extern "C" __global__ void project(Mat<double> out, Table table, Mat<double> w) {
    EACH_WARP(out.rows, i) {
        const Row row = table.row(i);
        for (Index q = 0; q < out.columns; q++) {
            double sum = 0;
            for (Index at = threadIdx.x % WARP; at < row.length; at += WARP) {
                if (row.column(at) < w.rows) sum += row.value(at) * w(row.column(at), q);
            }
            sum = across_warp(sum, Plus());
            if (threadIdx.x % WARP == 0) out(i, q) = sum;
        }
    }
}
#endif
