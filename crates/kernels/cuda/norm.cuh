// Layer and RMS norms, a warp a row. Every pass over a row after the first finds it in L1.
#pragma once

#include "reduce.cuh"

template <class Visit> DEVICE void for_lane_packs(int cols, Visit visit) {
    for (int col = threadIdx.x % WARP * PACK; col < cols; col += WARP * PACK) visit(col);
}

struct Standardizer {
    float mean, factor;
    DEVICE float operator()(float x) const { return (x - mean) * factor; }
};

template <class T> struct NormInput {
    Matrix<T> x;
    Matrix<f32> gain;
    int centered;
    float epsilon;

    // The variance has its own pass: a difference of two sums would lose it under a large mean.
    DEVICE Standardizer standardizer(int row) const {
        float mean = 0, squares = 0;
        if (centered) {
            for_lane_packs(x.cols, [&](int col) {
                const auto values = x.load(row, col);
                EACH(i, PACK) mean += values[i];
            });
            mean = warp_reduce<Sum>(mean) / x.cols;
        }
        for_lane_packs(x.cols, [&](int col) {
            const auto values = x.load(row, col);
            EACH(i, PACK) if (col + i < x.cols) squares += (values[i] - mean) * (values[i] - mean);
        });
        return {mean, rsqrtf(warp_reduce<Sum>(squares) / x.cols + epsilon)};
    }
};

template <class T> struct Norm {
    static constexpr int THREADS = BLOCK;
    NormInput<T> input;
    Matrix<T> out;
    Matrix<f32> shift;

    DEVICE void run() const {
        const int row = blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP;
        if (row >= out.rows) return;
        const Standardizer standard = input.standardizer(row);
        for_lane_packs(out.cols, [&](int col) {
            const auto gains = input.gain.load(0, col), shifts = shift.load(0, col);
            auto values = input.x.load(row, col).widened();
            EACH(i, PACK) values[i] = standard(values[i]) * gains[i] + shifts[i];
            out.store(row, col, values);
        });
    }
};

// The block is large because it adds to the gradient of each gain and shift once for all its rows.
template <class T> struct NormBackward {
    static constexpr int THREADS = 2 * BLOCK, ROWS = THREADS / WARP;
    NormInput<T> input;
    Matrix<T> upstream, of_x;
    Matrix<f32> of_gain, of_shift;
    float keep;

    // The scaled upstream, less its mean and its part along the standardised input.
    DEVICE void write_input_gradient(int row, Standardizer standard) const {
        const int cols = upstream.cols;
        const auto scaled_upstream = [&](int col) {
            const auto gains = input.gain.load(0, col);
            auto slopes = upstream.load(row, col).widened();
            EACH(i, PACK) slopes[i] *= gains[i];
            return slopes;
        };
        float mean = 0, along = 0;
        for_lane_packs(cols, [&](int col) {
            const auto values = input.x.load(row, col);
            const auto slopes = scaled_upstream(col);
            EACH(i, PACK) {
                mean += slopes[i];
                along += slopes[i] * standard(values[i]);
            }
        });
        mean = input.centered ? warp_reduce<Sum>(mean) / cols : 0;
        along = warp_reduce<Sum>(along) / cols;
        for_lane_packs(cols, [&](int col) {
            const auto values = input.x.load(row, col);
            auto slopes = scaled_upstream(col);
            EACH(i, PACK) slopes[i] -= mean + standard(values[i]) * along;
            of_x.blend(row, col, keep, slopes, standard.factor);
        });
    }

    DEVICE void run() const {
        __shared__ Standardizer standards[ROWS];
        const int first = blockIdx.x * ROWS, warp = threadIdx.x / WARP;
        Standardizer standard = {0, 0};
        if (first + warp < upstream.rows) {
            standard = input.standardizer(first + warp);
            write_input_gradient(first + warp, standard);
        }
        if (!of_gain.is_given() && !of_shift.is_given()) return;
        if (threadIdx.x % WARP == 0) standards[warp] = standard;
        __syncthreads();
        for (int col = threadIdx.x; col < upstream.cols; col += THREADS) {
            float to_gain = 0, to_shift = 0;
            EACH(row, ROWS) {
                const float slope = upstream.get(first + row, col);
                to_gain += slope * standards[row](input.x.get(first + row, col));
                to_shift += slope;
            }
            if (of_gain.is_given()) atomicAdd(of_gain.address(0, col), to_gain);
            if (of_shift.is_given()) atomicAdd(of_shift.address(0, col), to_shift);
        }
    }
};
