// Embeddings, what follows a matrix product, and activations.
#pragma once

#include "dropout.cuh"
#include "reduce.cuh"

template <class T> struct Embed {
    static constexpr int THREADS = BLOCK;
    Matrix<T> out;
    Matrix<f32> table;
    Indices ids;
    float keep, scale;

    DEVICE void run() const {
        out.for_each_pack([&](int row, int col) {
            out.blend(row, col, keep, table.load(ids[row], col), scale);
        });
    }
};

template <class T> struct EmbedBackward {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> table;
    Matrix<T> upstream;
    Indices ids;
    float scale;

    // One element a thread, so that a warp's atomics fall in one cache line.
    DEVICE void run() const {
        upstream.template for_each_pack<1>([&](int row, int col) {
            atomicAdd(table.address(ids[row], col), scale * upstream.get(row, col));
        });
    }
};

template <class T> struct Epilogue {
    static constexpr int THREADS = BLOCK;
    Matrix<T> x, residual;
    Matrix<f32> bias;
    Dropout dropout;
    int relu;

    template <bool WHOLE = false> DEVICE Pack<PACK> applied(int row, int col) const {
        const auto added = residual.template load<PACK, WHOLE>(row, col);
        const auto offsets = bias.load<PACK, WHOLE>(0, col);
        auto values = x.template load<PACK, WHOLE>(row, col).widened();
        EACH(i, PACK) {
            values[i] += offsets[i];
            if (relu && values[i] < 0) values[i] = 0;
        }
        dropout.apply(values, row, col, x.cols);
        EACH(i, PACK) values[i] += added[i];
        return values;
    }

    DEVICE void run() const {
        x.for_each_pack([&](int row, int col) { x.store(row, col, applied(row, col)); });
    }
};

// A block goes down a strip of columns, so that it adds to each bias's gradient once.
template <class T> struct EpilogueBackward {
    static constexpr int THREADS = BLOCK, STRIP = 64, ACROSS = STRIP / PACK, DOWN = THREADS / ACROSS;
    // Rows whose loads overlap.
    static constexpr int AT_ONCE = 2;
    Matrix<T> gradient, upstream, relu_output;
    Matrix<f32> bias_gradient;
    Dropout dropout;

    DEVICE void run() const {
        __shared__ float partial[DOWN][STRIP + 1];
        const int down = threadIdx.x / ACROSS, across = threadIdx.x % ACROSS * PACK;
        const int strip = blockIdx.x * STRIP, col = strip + across;
        Pack<PACK> sums = {};
        const int step = gridDim.y * DOWN;
        for (int first = blockIdx.y * DOWN + down; first < upstream.rows; first += AT_ONCE * step) {
            Words<T, PACK> outputs[AT_ONCE], slopes[AT_ONCE];
            EACH(k, AT_ONCE) {
                outputs[k] = relu_output.load(first + k * step, col, 1);
                slopes[k] = upstream.load(first + k * step, col);
            }
            EACH(k, AT_ONCE) {
                auto values = slopes[k].widened();
                dropout.apply(values, first + k * step, col, upstream.cols);
                EACH(i, PACK) {
                    values[i] = outputs[k][i] > 0 ? values[i] : 0;
                    sums[i] += values[i];
                }
                gradient.store(first + k * step, col, values);
            }
        }
        if (!bias_gradient.is_given()) return;
        EACH(i, PACK) partial[down][across + i] = sums[i];
        __syncthreads();
        if (threadIdx.x < STRIP && bias_gradient.has(0, strip + threadIdx.x)) {
            float sum = 0;
            EACH(row, DOWN) sum += partial[row][threadIdx.x];
            atomicAdd(bias_gradient.address(0, strip + threadIdx.x), sum);
        }
    }
};

enum class Activation : int { Relu, Gelu, GeluTanh, Silu };

struct Point {
    float value, slope;
};

// `x * sigmoid(inner)`
DEVICE Point sigmoid_weighted(float x, float inner, float inner_slope) {
    const float share = __fdividef(1, 1 + __expf(-inner));
    return {x * share, share + x * share * (1 - share) * inner_slope};
}

DEVICE Point curve(Activation kind, float x) {
    constexpr float ROOT_HALF = 0.70710678f, BELL_PEAK = 0.39894228f;
    constexpr float CUBIC = 0.044715f, SCALE = 4 * BELL_PEAK;
    switch (kind) {
    case Activation::Relu:
        return x < 0 ? Point{0, 0} : Point{x, 1};
    case Activation::Gelu: {
        const float share = 0.5f + 0.5f * erff(x * ROOT_HALF);
        return {x * share, share + x * BELL_PEAK * __expf(-0.5f * x * x)};
    }
    case Activation::GeluTanh:
        return sigmoid_weighted(x, SCALE * x * (1 + CUBIC * x * x), SCALE * (1 + 3 * CUBIC * x * x));
    default:
        return sigmoid_weighted(x, x, 1);
    }
}

template <class T> struct Activate {
    static constexpr int THREADS = BLOCK;
    Matrix<T> out, x, gate;
    Activation kind;

    DEVICE void run() const {
        out.for_each_pack([&](int row, int col) {
            const auto inputs = x.load(row, col);
            auto values = gate.load(row, col, 1).widened();
            EACH(i, PACK) values[i] *= curve(kind, inputs[i]).value;
            out.store(row, col, values);
        });
    }
};

template <class T> struct ActivateBackward {
    static constexpr int THREADS = BLOCK;
    Matrix<T> of_x, of_gate, upstream, x, gate;
    Activation kind;

    DEVICE void run() const {
        upstream.for_each_pack([&](int row, int col) {
            const auto inputs = x.load(row, col), gates = gate.load(row, col, 1);
            const auto slopes = upstream.load(row, col);
            Pack<PACK> to_x, to_gate;
            EACH(i, PACK) {
                const Point point = curve(kind, inputs[i]);
                to_x[i] = slopes[i] * gates[i] * point.slope;
                to_gate[i] = slopes[i] * point.value;
            }
            of_x.store(row, col, to_x);
            of_gate.store(row, col, to_gate);
        });
    }
};
