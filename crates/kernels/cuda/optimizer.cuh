// Passes over flat parameters, gradients and moments.
#pragma once

#include "reduce.cuh"

// Brings an upload over from page-locked memory. Unlike a copy, it is a node like any other.
struct Fetch {
    static constexpr int THREADS = BLOCK;
    Indices to, from;

    DEVICE void run() const {
        to.for_each_pack<1>([&](int, int col) { to[col] = from[col]; });
    }
};

template <class To, class From> struct Blend {
    static constexpr int THREADS = BLOCK;
    Matrix<To> out;
    Matrix<From> x;
    Matrix<f32> factor;
    float keep, scale;

    DEVICE void run() const {
        const float by = scale * factor.get(0, 0, 1);
        out.for_each_pack([&](int row, int col) { out.blend(row, col, keep, x.load(row, col), by); });
    }
};

// Leaves one sum a block. Without atomics the norm is the same in every run.
struct SumSquares {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> x, sums;

    DEVICE void run() const {
        float sum = 0;
        x.for_each_pack<2 * PACK>([&](int row, int col) {
            const auto values = x.load<2 * PACK>(row, col);
            EACH(i, 2 * PACK) sum += values[i] * values[i];
        });
        sum = block_reduce<Sum>(sum);
        if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    }
};

// One block, after `SumSquares`.
struct NormFactor {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> factor, sums;
    float floor, target;

    DEVICE void run() const {
        float sum = 0;
        for (int block = threadIdx.x; block < sums.cols; block += THREADS) sum += sums[block];
        sum = block_reduce<Sum>(sum);
        if (threadIdx.x == 0) factor[0] = target / fmaxf(sqrtf(sum), floor);
    }
};

struct Nesterov {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> momentum, gradient, factor;
    float beta;

    DEVICE void run() const {
        const float by = factor.get(0, 0, 1);
        momentum.for_each_pack<QUAD>([&](int row, int col) {
            auto m = momentum.load<QUAD>(row, col).widened(), g = gradient.load<QUAD>(row, col).widened();
            EACH(i, QUAD) {
                m[i] = beta * m[i] + by * g[i];
                g[i] = by * g[i] + beta * m[i];
            }
            momentum.store(row, col, m);
            gradient.store(row, col, g);
        });
    }
};

struct Adam {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> weights, first, second, gradient, factor;
    Matrix<bf16> rounded;
    struct {
        float rate, beta1, beta2, second_correction, epsilon, keep;
    } step;

    DEVICE void run() const {
        const float by = factor.get(0, 0, 1);
        weights.for_each_pack<QUAD>([&](int row, int col) {
            const auto load = [&](Matrix<f32> x) { return x.load<QUAD>(row, col).widened(); };
            auto w = load(weights), m = load(first), v = load(second), g = load(gradient);
            EACH(i, QUAD) {
                g[i] *= by;
                m[i] = step.beta1 * m[i] + (1 - step.beta1) * g[i];
                v[i] = step.beta2 * v[i] + (1 - step.beta2) * g[i] * g[i];
                const float spread = sqrtf(v[i] * step.second_correction) + step.epsilon;
                w[i] = w[i] * step.keep - step.rate * m[i] / spread;
            }
            weights.store(row, col, w);
            rounded.store(row, col, w);
            first.store(row, col, m);
            second.store(row, col, v);
            gradient.store(row, col, Pack<QUAD>{});
        });
    }
};
