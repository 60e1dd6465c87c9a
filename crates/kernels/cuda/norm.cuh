// Layer and RMS norms, a warp a row.
#pragma once

#include "layers.cuh"

// A lane's packs of a row, which stay in registers from pass to pass. With `PACKS` zero, a row may
// have any width and alignment, and each pass loads them again.
template <class T, int PACKS> struct Row {
    Matrix<T> x;
    int number;
    Words<T, PACK> held[PACKS ? PACKS : 1];

    static DEVICE int start(int p) { return (p * WARP + threadIdx.x % WARP) * PACK; }

    DEVICE Row(Matrix<T> matrix, int row) : x(matrix), number(row) {
        EACH(p, PACKS) held[p] = x.template load<PACK, true>(row, start(p));
    }

    DEVICE Words<T, PACK> operator[](int p) const {
        if constexpr (PACKS > 0) return held[p];
        else return x.load(number, start(p));
    }

    template <class Visit> DEVICE void for_packs(Visit visit) const {
        if constexpr (PACKS > 0) {
            EACH(p, PACKS) visit(p, start(p));
        } else {
            for (int p = 0; start(p) < x.cols; ++p) visit(p, start(p));
        }
    }
};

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
    template <class Row> DEVICE Standardizer standardizer(const Row &row) const {
        float mean = 0, squares = 0;
        if (centered) {
            row.for_packs([&](int p, int) {
                const auto values = row[p];
                EACH(i, PACK) mean += values[i];
            });
            mean = warp_reduce<Sum>(mean) / x.cols;
        }
        row.for_packs([&](int p, int col) {
            const auto values = row[p];
            EACH(i, PACK) if (col + i < x.cols) squares += (values[i] - mean) * (values[i] - mean);
        });
        return {mean, rsqrtf(warp_reduce<Sum>(squares) / x.cols + epsilon)};
    }
};

template <class T, int PACKS> struct Norm {
    static constexpr int THREADS = BLOCK;
    NormInput<T> input;
    Matrix<T> out;
    Matrix<f32> shift;

    DEVICE void run() const {
        run([](Row<T, PACKS> &) {});
    }

    template <class Prepare> DEVICE void run(Prepare prepare) const {
        const int row = blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP;
        if (row >= out.rows) return;
        Row<T, PACKS> x(input.x, row);
        prepare(x);
        const Row<f32, PACKS> gain(input.gain, 0), shifted(shift, 0);
        const Standardizer standard = input.standardizer(x);
        x.for_packs([&](int p, int col) {
            const auto gains = gain[p], shifts = shifted[p];
            auto values = x[p].widened();
            EACH(i, PACK) values[i] = standard(values[i]) * gains[i] + shifts[i];
            out.template store<PACKS != 0>(row, col, values);
        });
    }
};

// A sublayer's end and the next one's norm, in one pass.
template <class T, int PACKS> struct EpilogueThenNorm {
    static constexpr int THREADS = BLOCK;
    Epilogue<T> epilogue;
    Norm<T, PACKS> norm;

    DEVICE void run() const {
        norm.run([&](Row<T, PACKS> &x) {
            EACH(p, PACKS) x.held[p] = Words<T, PACK>::of(epilogue.template applied<true>(x.number, x.start(p)));
            EACH(p, PACKS) epilogue.x.template store<true>(x.number, x.start(p), x.held[p].widened());
        });
    }
};

// The block is large because it adds to the gradient of each gain and shift once for all its rows.
template <class T, int PACKS> struct NormBackward {
    static constexpr int THREADS = 2 * BLOCK, ROWS = THREADS / WARP;
    NormInput<T> input;
    // `earlier` is `of_x`, if that is added to.
    Matrix<T> upstream, of_x, earlier;
    Matrix<f32> of_gain, of_shift;

    // The scaled upstream, less its mean and its part along the standardised input.
    DEVICE Standardizer write_input_gradient(int row, const EpilogueBackward<T> &next) const {
        const Row<T, PACKS> x(input.x, row), above(upstream, row), so_far(earlier, row);
        const Standardizer standard = input.standardizer(x);
        const auto scaled_upstream = [&](int p, int col) {
            const auto gains = input.gain.template load<PACK, PACKS != 0>(0, col);
            auto slopes = above[p].widened();
            EACH(i, PACK) slopes[i] *= gains[i];
            return slopes;
        };
        float mean = 0, along = 0;
        x.for_packs([&](int p, int col) {
            const auto values = x[p];
            const auto slopes = scaled_upstream(p, col);
            EACH(i, PACK) {
                mean += slopes[i];
                along += slopes[i] * standard(values[i]);
            }
        });
        mean = input.centered ? warp_reduce<Sum>(mean) / upstream.cols : 0;
        along = warp_reduce<Sum>(along) / upstream.cols;
        x.for_packs([&](int p, int col) {
            const auto values = x[p], old = so_far[p];
            auto slopes = scaled_upstream(p, col);
            EACH(i, PACK) slopes[i] = old[i] + standard.factor * (slopes[i] - mean - standard(values[i]) * along);
            of_x.template store<PACKS != 0>(row, col, slopes);
            if (!next.gradient.is_given()) return;
            next.dropout.apply(slopes, row, col, upstream.cols);
            next.gradient.template store<PACKS != 0>(row, col, slopes);
        });
        return standard;
    }

    // `next` reads `of_x`, writes elsewhere, and has no ReLU.
    DEVICE void run(const EpilogueBackward<T> &next = {}) const {
        __shared__ Standardizer standards[ROWS];
        const int first = blockIdx.x * ROWS, warp = threadIdx.x / WARP;
        const Standardizer standard =
            first + warp < upstream.rows ? write_input_gradient(first + warp, next) : Standardizer{0, 0};
        if (!of_gain.is_given() && !of_shift.is_given() && !next.bias_gradient.is_given()) return;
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
            if (next.bias_gradient.is_given()) {
                float to_bias = 0;
                EACH(row, ROWS) to_bias += next.gradient.get(first + row, col);
                atomicAdd(next.bias_gradient.address(0, col), to_bias);
            }
        }
    }
};

// The backward passes of the same two.
template <class T, int PACKS> struct NormThenEpilogueBackward {
    static constexpr int THREADS = NormBackward<T, PACKS>::THREADS;
    NormBackward<T, PACKS> norm;
    EpilogueBackward<T> epilogue;

    DEVICE void run() const { norm.run(epilogue); }
};
