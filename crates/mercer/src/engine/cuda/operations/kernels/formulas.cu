// The pair statistics and the profiles, as kernel/statistic.rs and kernel/profile.rs define them.

enum { DOT, COSINE, TANIMOTO, SQUARED_DISTANCE, MANHATTAN, CHI2 };
enum { IDENTITY, POWER, TANH, DECAY, MATERN };

// One feature's part in a statistic that is a plain sum. Its factor w comes after the difference,
// which is then exact for close rows.
template <class V> __device__ __forceinline__ V term(int statistic, V x, V z, V w) {
    V gap = x - z;
    switch (statistic) {
        case SQUARED_DISTANCE: return (w * gap) * (w * gap);
        case MANHATTAN: return w * fabs(gap);
        case CHI2: return w * gap * (gap / fmax(x + z, sizeof(V) == 4 ? V(0x1p-126) : V(0x1p-1022)));
        default: return (w * x) * (w * z);
    }
}

__device__ __forceinline__ T power(T base, unsigned degree) {
    T value = degree & 1 ? base : T(1);
    while (degree >>= 1) {
        base *= base;
        if (degree & 1) value *= base;
    }
    return value;
}

// `profile` in recipe.rs gives the three constants.
__device__ __forceinline__ T profile(int kind, T statistic, T gain, T a, T b) {
    switch (kind) {
        case POWER: return power(gain * statistic + a, (unsigned)b);
        case TANH: return tanh(gain * statistic + a);
        case DECAY: return exp2(gain * statistic);
        case MATERN: {
            T r = gain * sqrt(statistic);
            return (1 + r * (a + b * r)) * exp(-r);
        }
        default: return statistic;
    }
}
