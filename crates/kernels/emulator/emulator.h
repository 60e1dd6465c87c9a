// An emulated GPU: stand-ins for the parts of libcuda, libcublasLt and libnccl that src/cuda/ calls,
// which run the real kernels on the host. scripts/check-cuda.sh builds it. Any misuse ends the process.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <functional>
#include <mutex>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "emulated GPU: %s requires %s\n", __func__, #condition), abort()))

struct Dim {
    unsigned x, y, z;
};

// kernels.cpp

struct Kernel {
    const char *name;
    unsigned threads;
    size_t argument_bytes;
    void (*run)(const void *arguments);
};

const Kernel *find_kernel(const char *name);

// threads.cpp

extern Dim threadIdx, blockIdx, blockDim, gridDim;
void run_grid(const Kernel &kernel, Dim grid, const void *arguments);
void __syncthreads();
// Waits for the whole warp, and returns what `lane` offered.
uint64_t exchange(uint64_t offer, unsigned lane);

// driver.cpp

// Every entry point that needs a current context holds this while it works.
std::unique_lock<std::mutex> enter();
int compute_capability();
bool is_device_memory(uint64_t address, size_t bytes);
// Work runs as late as it may, when the host waits for it, so that a missing wait shows.
void enqueue(void *stream, std::function<void()> work);
// Checks a launch, and copies its arguments.
std::function<void()> launch_of(const Kernel *kernel, Dim grid, Dim block, unsigned shared_bytes,
                                const char **parameters, void **extra);

// graph.cpp

// Whether a capture has taken `work` as its next node.
bool capture(const std::function<void()> &work);
