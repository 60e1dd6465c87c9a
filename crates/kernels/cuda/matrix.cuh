// Strided matrices of f32 or bf16, read and written in packs of f32.
#pragma once

#include <cuda_bf16.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define DEVICE __device__ __forceinline__
// Unrolled, so that arrays indexed by `i` stay in registers.
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

using f32 = float;
using bf16 = __nv_bfloat16;

// Elements that a thread takes at once: 16 bytes of bf16.
constexpr int PACK = 8;
// The same for kernels that only see f32.
constexpr int QUAD = 4;

template <int N> struct alignas(N % 4 == 0 ? 16 : 4) Pack {
    float at[N];
    DEVICE float &operator[](int i) { return at[i]; }
    DEVICE float operator[](int i) const { return at[i]; }
};

// A pack as it lies in memory, aligned for the widest loads that fit it.
template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Words {
    uint32_t at[N * sizeof(T) / 4];
};

DEVICE float widen(f32 x) { return x; }
DEVICE float widen(bf16 x) { return __bfloat162float(x); }
DEVICE void narrow(f32 &to, float x) { to = x; }
DEVICE void narrow(bf16 &to, float x) { to = __float2bfloat16_rn(x); }

template <int N> DEVICE void widen(Pack<N> &to, const Words<f32, N> words) {
    EACH(i, N) to[i] = __uint_as_float(words.at[i]);
}

template <int N> DEVICE void widen(Pack<N> &to, const Words<bf16, N> words) {
    EACH(i, N / 2) {
        to[2 * i] = __uint_as_float(words.at[i] << 16);
        to[2 * i + 1] = __uint_as_float(words.at[i] & 0xffff0000u);
    }
}

template <int N> DEVICE void narrow(Words<f32, N> &to, const Pack<N> &pack) {
    EACH(i, N) to.at[i] = __float_as_uint(pack[i]);
}

template <int N> DEVICE void narrow(Words<bf16, N> &to, const Pack<N> &pack) {
    EACH(i, N / 2) {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(pack[2 * i], pack[2 * i + 1]);
        memcpy(&to.at[i], &pair, sizeof pair);
    }
}

// Reads outside the matrix give `fill` and writes there are dropped, so edges need no code of their
// own. An operand that was not given is a matrix with no rows.
template <class T> struct Matrix {
    T *data;
    int rows, cols, stride;

    DEVICE bool is_given() const { return rows > 0; }
    DEVICE bool has(int row, int col) const { return row < rows && col >= 0 && col < cols; }
    DEVICE T *address(int row, int col) const { return data + int64_t(row) * stride + col; }

    DEVICE Matrix window(int row, int row_count, int col, int col_count) const {
        return {address(row, col), row_count, col_count, stride};
    }

    // The column, zero or just before, from which a row's packs are aligned.
    DEVICE int aligned_start(int row) const {
        return -int(uintptr_t(address(row, 0)) % 16 / sizeof(T));
    }

    template <int N> DEVICE bool is_vector(int row, int col) const {
        const bool aligned = uintptr_t(address(row, col)) % alignof(Words<T, N>) == 0;
        return has(row, col) && col + N <= cols && aligned;
    }

    DEVICE float get(int row, int col, float fill = 0) const {
        return has(row, col) ? widen(*address(row, col)) : fill;
    }

    template <int N = PACK> DEVICE Pack<N> load(int row, int col, float fill = 0) const {
        Pack<N> pack;
        if (is_vector<N>(row, col)) {
            widen(pack, *reinterpret_cast<const Words<T, N> *>(address(row, col)));
        } else if (row < rows) {
            EACH(i, N) pack[i] = get(row, col + i, fill);
        } else {
            EACH(i, N) pack[i] = fill;
        }
        return pack;
    }

    template <int N> DEVICE void store(int row, int col, const Pack<N> &pack) const {
        if (is_vector<N>(row, col)) {
            Words<T, N> words;
            narrow(words, pack);
            *reinterpret_cast<Words<T, N> *>(address(row, col)) = words;
        } else {
            EACH(i, N) if (has(row, col + i)) narrow(*address(row, col + i), pack[i]);
        }
    }

    // `this = keep * this + scale * pack`; with `keep` zero the old contents are not read.
    DEVICE void blend(int row, int col, float keep, Pack<PACK> pack, float scale) const {
        EACH(i, PACK) pack[i] *= scale;
        if (keep != 0) {
            const Pack<PACK> old = load(row, col);
            EACH(i, PACK) pack[i] += keep * old[i];
        }
        store(row, col, pack);
    }

    // Shares the packs among the grid's threads, neighbours to neighbours.
    template <int N = PACK, class Visit> DEVICE void for_each_pack(Visit visit) const {
        const uint32_t in_row = (cols + N - 1) / N, count = rows * in_row;
        const uint32_t step = gridDim.x * blockDim.x;
        for (uint32_t at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += step) {
            visit(int(at / in_row), int(at % in_row * N));
        }
    }
};
