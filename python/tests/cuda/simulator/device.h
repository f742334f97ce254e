// What a kernel needs of CUDA C++, so that an ordinary compiler can build it. runtime.cpp has the rest.
#pragma once
#include <math.h>
#include <string.h>

#include <utility>

struct Dim {
    unsigned x, y;
};

extern "C" {
extern Dim threadIdx, blockIdx, blockDim, gridDim;
int simulated_barrier(bool vote);
unsigned long long simulated_shuffle(unsigned long long bits, int lanes);
}

#define __device__
#define __global__ __attribute__((visibility("default")))
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads)
// One block runs at a time.
#define __shared__ static

template <class To, class From> To bits_as(From value) {
    To result = 0;
    memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return result;
}

inline double __longlong_as_double(long long bits) { return bits_as<double>(bits); }
inline long long __double_as_longlong(double value) { return bits_as<long long>(value); }
inline unsigned __float_as_uint(float value) { return bits_as<unsigned>(value); }
inline void __syncthreads() { simulated_barrier(false); }
inline int __syncthreads_count(bool vote) { return simulated_barrier(vote); }

template <class V> V __shfl_xor_sync(unsigned, V value, int lanes) {
    return bits_as<V>(simulated_shuffle(bits_as<unsigned long long>(value), lanes));
}

inline unsigned long long atomicAdd(unsigned long long* place, unsigned long long term) {
    return (*place += term) - term;
}

template <class... Parameters, size_t... At>
void call_with(void (*kernel)(Parameters...), void** arguments, std::index_sequence<At...>) {
    kernel(*static_cast<Parameters*>(arguments[At])...);
}

template <class... Parameters> void call_with(void (*kernel)(Parameters...), void** arguments) {
    call_with(kernel, arguments, std::index_sequence_for<Parameters...>());
}
