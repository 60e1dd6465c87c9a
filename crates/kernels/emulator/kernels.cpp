// The kernels' own source, compiled for the host.

#include <math.h>

#include "cuda_bf16.h"
#include "emulator.h"

#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
// One host thread runs all of a block. Nothing else here is thread-local, so threads.cpp can find
// shared memory and spoil it.
#define __shared__ static thread_local
#define __expf expf

struct alignas(8) uint2 {
    uint32_t x, y;
};

struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

template <class Value> static void __stwb(Value *to, Value x) { *to = x; }
static float __fdividef(float a, float b) { return a / b; }
static float rsqrtf(float x) { return 1 / sqrtf(x); }
static void atomicAdd(float *sum, float x) { *sum += x; }
static void __syncwarp() { exchange(0, 0); }

template <class Value> static Value __shfl_sync(unsigned lanes, Value x, int source, int width = 32) {
    REQUIRE(lanes == 0xffffffffu && source >= 0 && source < width);
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof x);
    bits = exchange(bits, threadIdx.x % 32 / width * width + source);
    memcpy(&x, &bits, sizeof x);
    return x;
}

template <class Value> static Value __shfl_xor_sync(unsigned lanes, Value x, int distance) {
    return __shfl_sync(lanes, x, threadIdx.x % 32 ^ distance);
}

// The tensor cores' instructions, with the layouts of the PTX manual. A warp runs alone between
// barriers, so its lanes can pool their operands in static memory.
static void multiply_add(float *upper, float *lower, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    static float left[16][16], right[8][16];
    const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
    const auto unpack = [](float *to, uint32_t two) {
        to[0] = __uint_as_float(two << 16), to[1] = __uint_as_float(two & 0xffff0000u);
    };
    for (int i = 0; i < 4; ++i) unpack(&left[group + i % 2 * 8][pair + i / 2 * 8], a[i]);
    unpack(&right[group][pair], b0), unpack(&right[group][pair + 8], b1);
    __syncwarp();
    for (int j = 0; j < 2; ++j) {
        for (int k = 0; k < 16; ++k) {
            upper[j] += left[group][k] * right[pair + j][k];
            lower[j] += left[group + 8][k] * right[pair + j][k];
        }
    }
    __syncwarp();
}

static uint32_t transposed(uint32_t two) {
    const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
    const auto from_row = [&](int row) { return exchange(two, row * 4 + group / 2) >> group % 2 * 16 & 0xffff; };
    const uint32_t first = from_row(pair);
    return first | from_row(pair + 1) << 16;
}

#include "../cuda/kernels.cu"

#define DESCRIBE(name, ...)                                                                        \
    {#name, name##_kernel::THREADS, sizeof(name##_kernel),                                         \
     [](const void *arguments) { name(*static_cast<const name##_kernel *>(arguments)); }},

const Kernel *find_kernel(const char *name) {
    static const Kernel kernels[] = {ALL_KERNELS(DESCRIBE)};
    for (const Kernel &kernel : kernels) {
        if (strcmp(kernel.name, name) == 0) return &kernel;
    }
    return nullptr;
}
