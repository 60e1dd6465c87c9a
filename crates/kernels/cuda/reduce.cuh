// Sums, maxima and softmax across threads. Every thread gets the result.
#pragma once

#include <float.h>

#include "matrix.cuh"

constexpr int WARP = 32;
// Threads in a block, unless its kernel has a reason for another number.
constexpr int BLOCK = 256;

struct Sum {
    DEVICE float operator()(float a, float b) const { return a + b; }
};

struct Max {
    DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
    DEVICE unsigned long long operator()(unsigned long long a, unsigned long long b) const {
        return a > b ? a : b;
    }
};

// Over each run of `LANES` lanes; or, with `APART`, over the lanes in it that are so far apart.
// The whole warp must call it.
template <class Op, int LANES = WARP, int APART = 1, class Value>
DEVICE Value warp_reduce(Value x) {
#pragma unroll
    for (int distance = LANES / 2; distance >= APART; distance /= 2) {
        x = Op()(x, __shfl_xor_sync(0xffffffffu, x, distance));
    }
    return x;
}

// The whole block, of `BLOCK` threads, must call it.
template <class Op, class Value> DEVICE Value block_reduce(Value x) {
    __shared__ Value of_warps[BLOCK / WARP];
    x = warp_reduce<Op>(x);
    __syncthreads(); // The previous call may still be reading.
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = x;
    __syncthreads();
    x = of_warps[0];
    EACH(warp, BLOCK / WARP - 1) x = Op()(x, of_warps[warp + 1]);
    return x;
}

// A softmax over scores that arrive a few at a time.
struct Softmax {
    // Finite, so that scores of minus infinity give zero and not NaN.
    float peak = -FLT_MAX;
    // This thread's share of the sum of `exp(score - peak)`.
    float total = 0;

    // Returns what sums made under the old peak must be multiplied by.
    DEVICE float raise_to(float higher) {
        const float shrink = __expf(peak - higher);
        peak = higher;
        total *= shrink;
        return shrink;
    }

    // Turns scores into weights under a peak that `LANES` lanes share, and returns as `raise_to`.
    template <int LANES = 1, int N> DEVICE float absorb(Pack<N> &scores) {
        float highest = peak;
        EACH(i, N) highest = fmaxf(highest, scores[i]);
        const float shrink = raise_to(warp_reduce<Max, LANES>(highest));
        EACH(i, N) {
            scores[i] = __expf(scores[i] - peak);
            total += scores[i];
        }
        return shrink;
    }

    // The log of the sum of the exponentials of all that the block's threads absorbed.
    DEVICE float block_log_total() {
        raise_to(block_reduce<Max>(peak));
        return peak + logf(block_reduce<Sum>(total));
    }
};
