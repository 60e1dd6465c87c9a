// The kernels' own source, compiled for the host.

#include <math.h>

#include "cuda_bf16.h"
#include "emulator.h"

#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads)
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

template <class Value> static Value __shfl_xor_sync(unsigned lanes, Value x, int distance) {
    REQUIRE(lanes == 0xffffffffu);
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof x);
    bits = exchange(bits, distance);
    memcpy(&x, &bits, sizeof x);
    return x;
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
