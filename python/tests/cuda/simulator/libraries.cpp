// The calls that Mercer makes to cuBLAS and cuSOLVER, by their definitions, with their checks.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "simulator.h"

namespace {

enum { FLOAT32, FLOAT64, FLOAT16, COMPUTE_32 = 68, COMPUTE_64 = 70, LOWER = 0, LEFT = 0 };

// A column-major matrix, perhaps transposed.
template <class V> struct Matrix {
    V* values;
    long rows, columns, stride;
    bool transposed;

    Matrix(const void* start, long rows, long columns, long stride, bool transposed = false)
        : values((V*)start), rows(rows), columns(columns), stride(stride), transposed(transposed) {
        const long height = transposed ? columns : rows, width = transposed ? rows : columns;
        REQUIRE(height > 0 && width > 0 && stride >= height);
        require_memory(start, ((width - 1) * stride + height) * sizeof(V));
    }

    V& operator()(long i, long j) const { return transposed ? values[j + i * stride] : values[i + j * stride]; }
};

double number(double value) { return value; }

double number(unsigned short half) {
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    return (half >> 15 ? -1 : 1) * (exponent == 31 ? NAN : ldexp(exponent ? 1024 + fraction : 2 * fraction, exponent - 25));
}

// Tensor cores add sixteen exact products at a time, and truncate the sum to float32.
float dot(const double* a, const double* b, long length) {
    float sum = 0;
    for (long first = 0; first < length; first += 16) {
        const double exact = std::inner_product(a + first, a + std::min(length, first + 16), b + first, (double)sum);
        sum = fabs((float)exact) > fabs(exact) ? nextafterf(exact, 0) : exact;
    }
    return sum;
}

template <class In, class Out> void multiply(Matrix<Out> c, Out alpha, Matrix<In> a, Matrix<In> b, Out beta) {
    using Term = std::conditional_t<sizeof(In) == 2, double, Out>;
    const long depth = a.columns;
    std::vector<Term> rows(a.rows * depth), column(depth);
    for (long i = 0; i < a.rows; i++) {
        for (long k = 0; k < depth; k++) rows[i * depth + k] = number(a(i, k));
    }
    for (long j = 0; j < c.columns; j++) {
        for (long k = 0; k < depth; k++) column[k] = number(b(k, j));
        for (long i = 0; i < c.rows; i++) {
            Out sum;
            if constexpr (sizeof(In) == 2) sum = dot(&rows[i * depth], column.data(), depth);
            else sum = std::inner_product(column.begin(), column.end(), &rows[i * depth], Out(0));
            c(i, j) = alpha * sum + (beta ? beta * c(i, j) : 0);
        }
    }
}

template <class V> int divide(int side, int fill, int transposed, int m, int n, V* l, int l_stride, V* start, int stride) {
    REQUIRE(fill == LOWER);
    // From the right, it is the transposed problem from the left.
    const bool right = side != LEFT, upper = transposed != right;
    const Matrix<V> b(start, right ? n : m, right ? m : n, stride, right), a(l, b.rows, b.rows, l_stride);
    for (long j = 0; j < b.columns; j++) {
        for (long i = 0; i < b.rows && !upper; i++) {
            const V solved = b(i, j) /= a(i, i);
            for (long k = i + 1; k < b.rows; k++) b(k, j) -= a(k, i) * solved;
        }
        for (long i = b.rows - 1; i >= 0 && upper; i--) {
            for (long k = i + 1; k < b.rows; k++) b(i, j) -= a(k, i) * b(k, j);
            b(i, j) /= a(i, i);
        }
    }
    return 0;
}

}  // namespace

extern "C" {

int cublasCreate_v2(void** handle) { return *handle = handle, 0; }
int cublasSetStream_v2(void*, void*) { return 0; }
int cusolverDnCreate(void** handle) { return *handle = handle, 0; }
int cusolverDnCreateParams(void** params) { return *params = params, 0; }
int cusolverDnSetStream(void*, void*) { return 0; }

int cublasGemmStridedBatchedEx(
    void*, int a_op, int b_op, int m, int n, int k, const void* alpha, const char* a, int a_type, int a_stride,
    long a_step, const char* b, int b_type, int b_stride, long b_step, const void* beta, char* c, int c_type,
    int c_stride, long c_step, int count, int arithmetic, int
) {
    REQUIRE(a_type == b_type && (a_type == FLOAT64) == (c_type == FLOAT64) && c_type != FLOAT16 && count > 0);
    REQUIRE(arithmetic == (c_type == FLOAT64 ? COMPUTE_64 : COMPUTE_32));
    auto all = [&](auto in, auto out) {
        using In = decltype(in);
        using Out = decltype(out);
        for (long at = 0; at < count; at++) {
            multiply<In, Out>(
                {(Out*)c + at * c_step, m, n, c_stride}, *(Out*)alpha, {(In*)a + at * a_step, m, k, a_stride, a_op != 0},
                {(In*)b + at * b_step, k, n, b_stride, b_op != 0}, *(Out*)beta
            );
        }
        return 0;
    };
    return a_type == FLOAT16 ? all((unsigned short)0, 0.0f) : a_type == FLOAT32 ? all(0.0f, 0.0f) : all(0.0, 0.0);
}

int cublasGemmEx(
    void* handle, int a_op, int b_op, int m, int n, int k, const void* alpha, const char* a, int a_type, int a_stride,
    const char* b, int b_type, int b_stride, const void* beta, char* c, int c_type, int c_stride, int arithmetic, int algorithm
) {
    return cublasGemmStridedBatchedEx(
        handle, a_op, b_op, m, n, k, alpha, a, a_type, a_stride, 0, b, b_type, b_stride, 0, beta, c, c_type, c_stride, 0, 1,
        arithmetic, algorithm
    );
}

int cublasStrsm_v2(void*, int side, int fill, int op, int unit, int m, int n, float* alpha, float* a, int lda, float* b, int ldb) {
    return REQUIRE(!unit && *alpha == 1), divide(side, fill, op, m, n, a, lda, b, ldb);
}

int cublasDtrsm_v2(void*, int side, int fill, int op, int unit, int m, int n, double* alpha, double* a, int lda, double* b, int ldb) {
    return REQUIRE(!unit && *alpha == 1), divide(side, fill, op, m, n, a, lda, b, ldb);
}

int cusolverDnXpotrf_bufferSize(void*, void*, int, long n, int, double*, long, int, size_t* device, size_t* host) {
    return *device = 8 * n, *host = 0, 0;
}

int cusolverDnXsyevd_bufferSize(
    void*, void*, int, int, long n, int, double*, long, int, double*, int, size_t* device, size_t* host
) {
    return *device = 16 * n * n, *host = n, 0;
}

int cusolverDnXpotrf(
    void*, void* params, int fill, long n, int type, double* start, long stride, int arithmetic, double* work, size_t bytes,
    char*, size_t host_bytes, int* info
) {
    REQUIRE(params && fill == LOWER && type == FLOAT64 && arithmetic == FLOAT64 && bytes == 8ul * n && host_bytes == 0);
    require_memory(work, bytes), require_memory(info, 4);
    const Matrix<double> a(start, n, n, stride);
    for (int j = 0; j < n; j++) {
        for (int k = 0; k < j; k++) {
            for (int i = j; i < n; i++) a(i, j) -= a(i, k) * a(j, k);
        }
        if (a(j, j) <= 0) return *info = j + 1, 0;
        const double pivot = sqrt(a(j, j));
        for (int i = j; i < n; i++) a(i, j) /= pivot;
    }
    return *info = 0;
}

// Jacobi's rotations.
int cusolverDnXsyevd(
    void*, void* params, int job, int fill, long n, int type, double* start, long stride, int values_type, double* values,
    int arithmetic, double* work, size_t bytes, char* host, size_t host_bytes, int* info
) {
    REQUIRE(params && job == 1 && fill == LOWER && type == FLOAT64 && values_type == FLOAT64 && arithmetic == FLOAT64);
    REQUIRE(bytes == 16ul * n * n && host_bytes == 1ul * n), require_memory(values, 8 * n), require_memory(info, 4);
    std::fill_n(host, host_bytes, 1);
    const Matrix<double> given(start, n, n, stride), a(work, n, n, n), v(work + n * n, n, n, n);
    double norm = 0;
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < n; i++) norm = hypot(norm, a(i, j) = given(std::max(i, j), std::min(i, j))), v(i, j) = i == j;
    }
    for (bool turned = true; turned;) {
        turned = false;
        for (int p = 0; p < n; p++) {
            for (int q = 0; q < p; q++) {
                if (!(fabs(a(p, q)) > 1e-17 * norm)) continue;
                const double angle = atan(2 * a(p, q) / (a(q, q) - a(p, p))) / 2, c = cos(angle), s = sin(angle);
                auto turn = [&](double& x, double& y) { std::tie(x, y) = std::pair(c * x - s * y, s * x + c * y); };
                for (int k = 0; k < n; k++) turn(a(k, p), a(k, q)), turn(v(k, p), v(k, q));
                for (int k = 0; k < n; k++) turn(a(p, k), a(q, k));
                a(p, q) = a(q, p) = 0, turned = true;
            }
        }
    }
    std::vector<int> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int p, int q) { return a(p, p) < a(q, q); });
    for (int j = 0; j < n; j++) {
        values[j] = a(order[j], order[j]);
        for (int i = 0; i < n; i++) given(i, j) = v(i, order[j]);
    }
    return *info = 0;
}
}
