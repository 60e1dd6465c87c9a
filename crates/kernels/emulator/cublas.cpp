// Stands in for libcublasLt.

#include <algorithm>
#include <map>
#include <vector>

#include "cuda_bf16.h"
#include "emulator.h"

namespace {

enum Type { F32 = 0, BF16 = 14 };
enum { TURN_A = 3, TURN_B = 4, EPILOGUE = 7, BIAS_POINTER = 8, BATCH_COUNT = 5, BATCH_STRIDE = 6 };
enum { PLAIN = 1, RELU = 2, BIAS = 4, ALIGNMENT_OF_A = 5, SUCCESS = 0, COMPUTE_F32 = 68 };
constexpr size_t WORKSPACE = 256;

struct Attributes {
    std::map<int, uint64_t> values;

    uint64_t get(int key, uint64_t usual = 0) const { return values.count(key) ? values.at(key) : usual; }

    int set(int key, const void *value, size_t bytes) {
        REQUIRE(bytes == 4 || bytes == 8);
        return memcpy(&(values[key] = 0), value, bytes), SUCCESS;
    }
};

struct Layout : Attributes {
    Type type;
    size_t rows, cols, leading;
};

// What the heuristic was told of the operands' addresses.
struct Algorithm {
    uint64_t alignments[8];
};

struct Suggestion {
    Algorithm algorithm;
    size_t workspace;
    int state;
};

// Stored by columns. `rows` and `cols` are as the product sees them.
struct Operand {
    char *data;
    Type type;
    bool turn;
    size_t rows, cols, leading;

    Operand(char *start, const Layout &layout, size_t number, bool turned = false)
        : type(layout.type), turn(turned), rows(turn ? layout.cols : layout.rows),
          cols(turn ? layout.rows : layout.cols), leading(layout.leading) {
        REQUIRE((type == F32 || type == BF16) && rows > 0 && cols > 0 && leading >= layout.rows);
        const size_t width = type == F32 ? 4 : 2;
        data = start + number * layout.get(BATCH_STRIDE) * width;
        REQUIRE(is_device_memory(uint64_t(data), ((layout.cols - 1) * leading + layout.rows) * width));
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

void multiply(float alpha, Operand a, Operand b, float beta, Operand c, Operand d, int epilogue, Operand bias) {
    constexpr size_t BAND = 64;
    const std::vector<float> left = a.columns(), right = b.columns();
    for (size_t first = 0; first < d.rows; first += BAND) {
        const size_t count = std::min(BAND, d.rows - first);
        for (size_t col = 0; col < d.cols; ++col) {
            float sums[BAND] = {};
            for (size_t inner = 0; inner < a.cols; ++inner) {
                const float *column = &left[inner * a.rows + first], factor = right[col * b.rows + inner];
                for (size_t row = 0; row < count; ++row) sums[row] += column[row] * factor;
            }
            for (size_t row = 0; row < count; ++row) {
                float x = alpha * sums[row] + (beta == 0 ? 0 : beta * c.get(first + row, col));
                if (epilogue & BIAS) x += bias.get(first + row, 0);
                d.set(first + row, col, epilogue & RELU && x < 0 ? 0 : x);
            }
        }
    }
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cublasLtCreate(char **handle) { return enter(), *handle = new char, SUCCESS; }
int cublasLtDestroy(char *handle) { return enter(), delete handle, SUCCESS; }

int cublasLtMatmulDescCreate(Attributes **made, int compute, Type scale) {
    return REQUIRE(compute == COMPUTE_F32 && scale == F32), *made = new Attributes, SUCCESS;
}

int cublasLtMatrixLayoutCreate(Layout **made, Type type, size_t rows, size_t cols, size_t leading) {
    return *made = new Layout{{}, type, rows, cols, leading}, SUCCESS;
}

int cublasLtMatmulPreferenceCreate(Attributes **made) { return *made = new Attributes, SUCCESS; }

#define DESCRIPTION(name, Kind)                                                                    \
    int name##Destroy(Kind *it) { return delete it, SUCCESS; }                                     \
    int name##SetAttribute(Kind *it, int key, const void *value, size_t bytes) { return it->set(key, value, bytes); }
DESCRIPTION(cublasLtMatmulDesc, Attributes)
DESCRIPTION(cublasLtMatrixLayout, Layout)
DESCRIPTION(cublasLtMatmulPreference, Attributes)

int cublasLtMatmulAlgoGetHeuristic(char *, Attributes *, Layout *, Layout *, Layout *, Layout *,
                                   Attributes *preference, int, Suggestion *found, int *count) {
    *found = {{}, WORKSPACE, SUCCESS};
    for (int i = 0; i < 4; ++i) found->algorithm.alignments[i] = preference->get(ALIGNMENT_OF_A + i, 256);
    return enter(), *count = 1, SUCCESS;
}

int cublasLtMatmul(char *, Attributes *how, const float *alpha, char *data_a, Layout *of_a, char *data_b,
                   Layout *of_b, const float *beta, char *data_c, Layout *of_c, char *data_d, Layout *of_d,
                   const Algorithm *algorithm, uint64_t workspace, size_t workspace_bytes, void *stream) {
    const auto lock = enter();
    REQUIRE(of_a->type == of_b->type && of_c->type == of_d->type && (of_d->type == of_a->type || of_d->type == F32));
    REQUIRE(of_a->type == F32 || compute_capability() >= 80);
    REQUIRE(workspace_bytes >= WORKSPACE && workspace % 256 == 0 && is_device_memory(workspace, workspace_bytes));
    const char *starts[] = {data_a, data_b, data_c, data_d};
    for (int i = 0; i < 4; ++i) REQUIRE(uintptr_t(starts[i]) % algorithm->alignments[i] == 0);
    const int epilogue = how->get(EPILOGUE, PLAIN);
    for (size_t number = 0; number < of_d->get(BATCH_COUNT, 1); ++number) {
        const Operand a(data_a, *of_a, number, how->get(TURN_A)), b(data_b, *of_b, number, how->get(TURN_B));
        const Operand c(data_c, *of_c, number), d(data_d, *of_d, number);
        REQUIRE(a.cols == b.rows && a.rows == d.rows && b.cols == d.cols && c.rows == d.rows && c.cols == d.cols);
        const Layout column = {{}, d.type, d.rows, 1, d.rows};
        const Operand bias(epilogue & BIAS ? (char *)how->get(BIAS_POINTER) : data_d, column, 0);
        enqueue(stream, std::bind(multiply, *alpha, a, b, *beta, c, d, epilogue, bias));
    }
    return SUCCESS;
}
}
#pragma GCC visibility pop
