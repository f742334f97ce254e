// The steps of Kᵀ·g(K·V + b) and of a sketch that are not products.

// Column n of the tile, times its factor, goes to bucket `first` + n, wrapping around.
extern "C" __global__ void add_to_buckets(Mat<double> buckets, Mat<T> tile, Mat<double> factors, Index first) {
    EACH(buckets, i, bucket) {
        double sum = 0;
        Index n = (bucket + buckets.columns - first) % buckets.columns;
        for (; n < tile.columns; n += buckets.columns) sum += factors(n, 0) * tile(i, n);
        buckets(i, bucket) += sum;
    }
}

#if !SINGLE
// A band of the rows of a sum.
struct Band {
    // Their positions in X: those listed, or those from `first` on.
    const unsigned* positions;
    Index first;
    // Null if all are 1.
    const double* factors;
};

// The probabilities of the classes under the first scores of a row, as engine/loss.rs has them.
// A lone score is the second class's, against 0 for the first.
struct Softmax {
    Mat<double> scores;
    Index row, classes, skipped, top;
    double greatest, rest;

    __device__ Softmax(Mat<double> scores, Index row, Index count)
        : scores(scores), row(row), classes(count == 1 ? 2 : count), skipped(count == 1), top(0), rest(0) {
        for (Index c = 1; c < classes; c++) top = score(c) > score(top) ? c : top;
        greatest = score(top);
        for (Index c = 0; c < classes; c++) rest += c == top ? 0 : exp(score(c) - greatest);
    }

    __device__ double score(Index c) const { return c < skipped ? 0 : scores(row, c - skipped); }
    __device__ double operator()(Index c) const { return exp(score(c) - greatest) / (1 + rest); }
    __device__ double complement(Index c) const { return c == top ? rest / (1 + rest) : 1 - (*this)(c); }
    __device__ double logarithm(Index c) const { return score(c) - greatest - log1p(rest); }
};

// (diag p − ppᵀ)·f, or for a lone score p₀p₁·f. The scores end with f.
template <class P> __device__ void hessian_product(Mat<double> g, Mat<double> scores, Index i, double factor, P p) {
    const Index first = scores.columns - g.columns;
    if (g.columns == 1) {
        g(i, 0) = factor * p(0) * p(1) * scores(i, first);
        return;
    }
    double mean = 0;
    for (Index c = 0; c < g.columns; c++) mean += p(c) * scores(i, first + c);
    for (Index c = 0; c < g.columns; c++) g(i, c) = factor * p(c) * (scores(i, first + c) - mean);
}

// Writes G and each row's loss, from K·V in `scores`. `given` holds the targets, the labels or the
// probabilities, if there are any, and `record` takes the probabilities, if they are wanted.
extern "C" __global__ void row_losses(
    Mat<double> losses, Mat<double> g, Mat<double> scores, const double* b, LossCode kind, Band band,
    Mat<double> given, Mat<double> record
) {
    EACH(losses, i, only) {
        const Index position = band.positions ? band.positions[i] : band.first + i;
        const double factor = band.factors ? band.factors[i] : 1;
        for (Index c = 0; c < scores.columns; c++) scores(i, c) += b[c];
        losses(i, only) = 0;
        switch (kind) {
            case LossCode::Square:
                for (Index c = 0; c < g.columns; c++) {
                    g(i, c) = factor * (scores(i, c) - (given.values ? given(position, c) : 0));
                }
                break;
            case LossCode::Logistic: {
                const Softmax p(scores, i, g.columns);
                const Index label = (Index)given(position, 0);
                losses(i, only) = -factor * p.logarithm(label);
                for (Index c = p.skipped; c < p.classes; c++) {
                    g(i, c - p.skipped) = factor * (c == label ? -p.complement(c) : p(c));
                }
                for (Index c = 0; record.values && c < p.classes; c++) record(c, i) = p(c);
                break;
            }
            case LossCode::Curvature:
                if (given.values) {
                    hessian_product(g, scores, i, factor, [&](Index c) { return given(c, position); });
                } else {
                    hessian_product(g, scores, i, factor, Softmax(scores, i, g.columns));
                }
                break;
        }
    }
}
#endif
