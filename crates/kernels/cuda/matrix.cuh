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

DEVICE float widen(f32 x) { return x; }
DEVICE float widen(bf16 x) { return __bfloat162float(x); }
DEVICE void narrow(f32 &to, float x) { to = x; }
DEVICE void narrow(bf16 &to, float x) { to = __float2bfloat16_rn(x); }

// A pack as it lies in memory, aligned for the widest loads that fit it. A thread waits for a load
// only when it reads an element, so loads that are kept in this form overlap.
template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Words {
    static constexpr bool HALVES = sizeof(T) == 2;
    static constexpr int COUNT = HALVES ? N / 2 : N;
    uint32_t at[COUNT];

    static DEVICE Words of(const Pack<N> &pack) {
        Words words;
        EACH(i, COUNT) {
            if constexpr (HALVES) {
                const __nv_bfloat162 pair = __floats2bfloat162_rn(pack[2 * i], pack[2 * i + 1]);
                memcpy(&words.at[i], &pair, sizeof pair);
            } else {
                words.at[i] = __float_as_uint(pack[i]);
            }
        }
        return words;
    }

    DEVICE float operator[](int i) const {
        if constexpr (HALVES) return __uint_as_float(i % 2 ? at[i / 2] & 0xffff0000u : at[i / 2] << 16);
        else return __uint_as_float(at[i]);
    }

    // Drops the first element, and appends one that `T` holds exactly.
    DEVICE void shift(float last) {
        EACH(i, COUNT) {
            const uint32_t next = i + 1 < COUNT ? at[(i + 1) % COUNT] : __float_as_uint(last) >> 16 * HALVES;
            at[i] = HALVES ? at[i] >> 16 | next << 16 : next;
        }
    }

    // nvcc splits some plain assignments into single words; `__stwb` is an ordinary, whole store.
    DEVICE void store(T *to) const {
        if constexpr (COUNT == 2) __stwb(reinterpret_cast<uint2 *>(to), uint2{at[0], at[1]});
        EACH(i, COUNT / 4) {
            const uint4 words = {at[4 * i], at[4 * i + 1], at[4 * i + 2], at[4 * i + 3]};
            __stwb(reinterpret_cast<uint4 *>(to) + i, words);
        }
    }

    DEVICE Pack<N> widened() const {
        Pack<N> pack;
        EACH(i, N) pack[i] = (*this)[i];
        return pack;
    }
};

// Reads outside the matrix give `fill` and writes there are dropped, so edges need no code of their
// own. An operand that was not given is a matrix with no rows.
template <class T> struct Matrix {
    T *data;
    int rows, cols, stride;

    DEVICE bool is_given() const { return rows > 0; }
    DEVICE bool has(int row, int col) const { return row < rows && col >= 0 && col < cols; }
    DEVICE T *address(int row, int col) const { return data + int64_t(row) * stride + col; }

    // Of a matrix with one row.
    DEVICE T &operator[](uint32_t col) const { return data[col]; }

    DEVICE Matrix window(int row, int row_count, int col, int col_count) const {
        return {address(row, col), row_count, col_count, stride};
    }

    // The column, zero or just before, from which a row's packs are aligned.
    DEVICE int aligned_start(int row) const {
        return -int(uintptr_t(address(row, 0)) % 16 / sizeof(T));
    }

    // With `WHOLE`, the host has seen that every pack is aligned, and none crosses the edge.
    template <int N, bool WHOLE> DEVICE bool is_vector(int row, int col) const {
        if constexpr (WHOLE) return row < rows && col < cols;
        const bool aligned = uintptr_t(address(row, col)) % alignof(Words<T, N>) == 0;
        return has(row, col) && col + N <= cols && aligned;
    }

    DEVICE float get(int row, int col, float fill = 0) const {
        return has(row, col) ? widen(*address(row, col)) : fill;
    }

    // `fill` is rounded to `T`. Unrolled, the loops for edges would take half of a kernel's registers.
    template <int N = PACK, bool WHOLE = false> DEVICE Words<T, N> load(int row, int col, float fill = 0) const {
        Pack<N> fills;
        EACH(i, N) fills[i] = fill;
        auto words = Words<T, N>::of(fills);
        if (is_vector<N, WHOLE>(row, col)) {
            words = *reinterpret_cast<const Words<T, N> *>(address(row, col));
        } else if (!WHOLE && row < rows && col < cols) {
#pragma unroll 1
            for (int at = col; at < col + N; ++at) words.shift(get(row, at, fill));
        }
        return words;
    }

    template <bool WHOLE = false, int N> DEVICE void store(int row, int col, const Pack<N> &pack) const {
        auto words = Words<T, N>::of(pack);
        if (is_vector<N, WHOLE>(row, col)) {
            words.store(address(row, col));
        } else if (!WHOLE && row < rows && col < cols) {
#pragma unroll 1
            for (int at = col; at < col + N; ++at, words.shift(0)) {
                if (has(row, at)) narrow(*address(row, at), words[0]);
            }
        }
    }

    // `this = keep * this + scale * values`; with `keep` zero the old contents are not read.
    template <class Values>
    DEVICE void blend(int row, int col, float keep, const Values &values, float scale) const {
        const auto old = keep != 0 ? load(row, col) : Words<T, PACK>{};
        Pack<PACK> blended;
        EACH(i, PACK) blended[i] = keep * old[i] + scale * values[i];
        store(row, col, blended);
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

using Indices = Matrix<uint32_t>;
