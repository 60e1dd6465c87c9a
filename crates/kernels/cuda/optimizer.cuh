// Passes over flat parameters, gradients and moments.
#pragma once

#include "reduce.cuh"

template <class To, class From> struct Blend {
    static constexpr int THREADS = BLOCK;
    Matrix<To> out;
    Matrix<From> x;
    float keep, scale;

    DEVICE void run() const {
        out.for_each_pack([&](int row, int col) { out.blend(row, col, keep, x.load(row, col), scale); });
    }
};

// Leaves one sum a block. Without atomics the norm is the same in every run.
struct SumSquares {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> x;
    float *sums;

    DEVICE void run() const {
        float sum = 0;
        x.for_each_pack<QUAD>([&](int row, int col) {
            const auto values = x.load<QUAD>(row, col);
            EACH(i, QUAD) sum += values[i] * values[i];
        });
        sum = block_reduce<Sum>(sum);
        if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    }
};

// Follows `SumSquares`, on the same grid.
struct RescaleNorm {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> x;
    const float *sums;
    float floor, target;

    DEVICE void run() const {
        float sum = 0;
        for (uint32_t block = threadIdx.x; block < gridDim.x; block += THREADS) sum += sums[block];
        const float factor = target / fmaxf(sqrtf(block_reduce<Sum>(sum)), floor);
        if (factor == 1) return;
        x.for_each_pack<QUAD>([&](int row, int col) {
            auto values = x.load<QUAD>(row, col).widened();
            EACH(i, QUAD) values[i] *= factor;
            x.store(row, col, values);
        });
    }
};

struct Adam {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> weights, first, second, gradient;
    struct {
        float rate, beta1, beta2, second_correction, epsilon, keep;
    } step;

    DEVICE void run() const {
        weights.for_each_pack<QUAD>([&](int row, int col) {
            const auto load = [&](Matrix<f32> x) { return x.load<QUAD>(row, col).widened(); };
            auto w = load(weights), m = load(first), v = load(second), g = load(gradient);
            EACH(i, QUAD) {
                m[i] = step.beta1 * m[i] + (1 - step.beta1) * g[i];
                v[i] = step.beta2 * v[i] + (1 - step.beta2) * g[i] * g[i];
                const float spread = sqrtf(v[i] * step.second_correction) + step.epsilon;
                w[i] = w[i] * step.keep - step.rate * m[i] / spread;
            }
            weights.store(row, col, w);
            first.store(row, col, m);
            second.store(row, col, v);
        });
    }
};
