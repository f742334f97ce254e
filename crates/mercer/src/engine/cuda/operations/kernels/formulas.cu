// The pair statistics and the profiles, as kernel/statistic.rs and kernel/profile.rs define them.

// One feature's term in the statistic's sum. Its factor w is applied after the difference, which is
// then exact for close rows.
template <class V> __device__ __forceinline__ V term(StatisticCode statistic, V x, V z, V w) {
    V difference = x - z;
    switch (statistic) {
        case StatisticCode::SquaredDistance: return (w * difference) * (w * difference);
        case StatisticCode::Manhattan: return w * fabs(difference);
        case StatisticCode::Chi2:
            return w * difference * (difference / fmax(x + z, sizeof(V) == 4 ? V(0x1p-126) : V(0x1p-1022)));
        case StatisticCode::Dot:
        case StatisticCode::Cosine:
        case StatisticCode::Tanimoto: break;
    }
    return (w * x) * (w * z);
}

__device__ __forceinline__ T power(T base, unsigned degree) {
    T value = degree & 1 ? base : T(1);
    while (degree >>= 1) {
        base *= base;
        if (degree & 1) value *= base;
    }
    return value;
}

// `profile` in plan.rs gives the constants.
static_assert(PROFILE_CONSTANTS == 3, "profile takes gain, a and b");
__device__ __forceinline__ T profile(ProfileCode kind, T statistic, T gain, T a, T b) {
    switch (kind) {
        case ProfileCode::Power: return power(gain * statistic + a, (unsigned)b);
        case ProfileCode::Tanh: return tanh(gain * statistic + a);
        case ProfileCode::Decay: return exp2(gain * statistic);
        case ProfileCode::Matern: {
            T r = gain * sqrt(statistic);
            return (1 + r * (a + b * r)) * exp(-r);
        }
        case ProfileCode::RationalQuadratic: return exp(a * log1p(gain * statistic));
        case ProfileCode::Periodic: {
            T sine = sin(gain * sqrt(statistic));
            return exp(a * sine * sine);
        }
        case ProfileCode::Identity: break;
    }
    return statistic;
}
