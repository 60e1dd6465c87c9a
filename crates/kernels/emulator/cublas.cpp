// Stands in for libcublas.

#include <algorithm>
#include <vector>

#include "cuda_bf16.h"
#include "emulator.h"

namespace {

enum Type { F32 = 0, BF16 = 14 };
enum Turn { AS_STORED = 0, TRANSPOSED = 1 };
constexpr int SUCCESS = 0, COMPUTE_F32 = 68, DEFAULT_ALGORITHM = -1, NO_REDUCED_PRECISION = 16;

struct Handle {
    void *stream;
};

// Stored by columns. `rows` and `cols` are as the product sees them.
struct Operand {
    void *data;
    Type type;
    Turn turn;
    size_t rows, cols, leading;

    void validate() const {
        REQUIRE((type == F32 || type == BF16) && (turn == AS_STORED || turn == TRANSPOSED));
        const size_t width = type == F32 ? 4 : 2, down = turn ? cols : rows, across = turn ? rows : cols;
        REQUIRE(leading >= down && uintptr_t(data) % width == 0);
        REQUIRE(is_device_memory(uint64_t(data), ((across - 1) * leading + down) * width));
    }

    size_t index(size_t row, size_t col) const { return turn ? row * leading + col : col * leading + row; }

    float get(size_t row, size_t col) const {
        const size_t at = index(row, col);
        return type == F32 ? ((float *)data)[at] : __bfloat162float(((__nv_bfloat16 *)data)[at]);
    }

    void set(size_t row, size_t col, float x) const {
        if (type == F32) ((float *)data)[index(row, col)] = x;
        else ((__nv_bfloat16 *)data)[index(row, col)] = __float2bfloat16_rn(x);
    }

    std::vector<float> columns() const {
        std::vector<float> values(rows * cols);
        for (size_t col = 0; col < cols; ++col) {
            for (size_t row = 0; row < rows; ++row) values[col * rows + row] = get(row, col);
        }
        return values;
    }
};

void multiply(float alpha, Operand a, Operand b, float beta, Operand c) {
    constexpr size_t BAND = 64;
    const std::vector<float> left = a.columns(), right = b.columns();
    for (size_t first = 0; first < c.rows; first += BAND) {
        const size_t count = std::min(BAND, c.rows - first);
        for (size_t col = 0; col < c.cols; ++col) {
            float sums[BAND] = {};
            for (size_t inner = 0; inner < a.cols; ++inner) {
                const float *column = &left[inner * a.rows + first], factor = right[col * b.rows + inner];
                for (size_t row = 0; row < count; ++row) sums[row] += column[row] * factor;
            }
            for (size_t row = 0; row < count; ++row) {
                const float kept = beta == 0 ? 0 : beta * c.get(first + row, col);
                c.set(first + row, col, alpha * sums[row] + kept);
            }
        }
    }
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cublasCreate_v2(Handle **handle) { return enter(), *handle = new Handle{}, SUCCESS; }
int cublasDestroy_v2(Handle *handle) { return enter(), delete handle, SUCCESS; }
int cublasSetStream_v2(Handle *handle, void *stream) { return enter(), handle->stream = stream, SUCCESS; }
int cublasSetMathMode(Handle *, int mode) { return REQUIRE(mode == NO_REDUCED_PRECISION), SUCCESS; }

int cublasGemmEx(Handle *handle, Turn turn_a, Turn turn_b, int m, int n, int k, const float *alpha,
                 void *data_a, Type type_a, int leading_a, void *data_b, Type type_b, int leading_b,
                 const float *beta, void *data_c, Type type_c, int leading_c, int compute, int algorithm) {
    const auto lock = enter();
    REQUIRE(m > 0 && n > 0 && k > 0 && compute == COMPUTE_F32 && algorithm == DEFAULT_ALGORITHM);
    REQUIRE(type_a == type_b && (type_c == type_a || type_c == F32));
    REQUIRE(type_a == F32 || compute_capability() >= 80);
    const Operand a{data_a, type_a, turn_a, size_t(m), size_t(k), size_t(leading_a)};
    const Operand b{data_b, type_b, turn_b, size_t(k), size_t(n), size_t(leading_b)};
    const Operand c{data_c, type_c, AS_STORED, size_t(m), size_t(n), size_t(leading_c)};
    for (const Operand &operand : {a, b, c}) operand.validate();
    return enqueue(handle->stream, std::bind(multiply, *alpha, a, b, *beta, c)), SUCCESS;
}
}
#pragma GCC visibility pop
