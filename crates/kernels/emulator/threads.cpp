// Runs a block's threads as fibers. Each goes on until it must wait, and each warp until the block's
// next barrier, so a missing barrier gives wrong values. Every other block runs in reverse order.

#include <link.h>
#include <string.h>
#include <ucontext.h>

#include "emulator.h"

Dim threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;

enum class Stop { Exchange, Barrier, End };

// For the compiler's own setjmp: unlike swapcontext, it makes no system call.
// Its users are `noipa`, or their callers would assume that some registers survive them.
using Place = void *[5];

struct Fiber {
    Place place;
    bool started;
    Stop stop;
    uint64_t offer, answer;
    unsigned source;
    // Not a power of two, or the tops of all stacks would compete for the same cache lines.
    char stack[65 * 1024 + 256];
};

Fiber fibers[MOST_THREADS];
Place scheduler;
const Kernel *running;
const void *running_arguments;

[[gnu::noipa]] void jump(Place &to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void change(Place &from, Place &to) {
    if (!__builtin_setjmp(from)) jump(to);
}

void pause_at(Stop stop) {
    Fiber &fiber = fibers[threadIdx.x];
    fiber.stop = stop;
    change(fiber.place, scheduler);
}

void serve() {
    for (;;) {
        running->run(running_arguments);
        pause_at(Stop::End);
    }
}

[[gnu::noipa]] void start(Fiber &fiber) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    makecontext(&context, serve, 0);
    fiber.started = true;
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

unsigned in_turn(unsigned turn, unsigned count, bool reversed) {
    return reversed ? count - 1 - turn : turn;
}

Stop run_warp(unsigned warp, bool reversed) {
    Fiber *lanes = fibers + warp * WARP;
    for (;;) {
        for (unsigned turn = 0; turn < WARP; ++turn) {
            threadIdx.x = warp * WARP + in_turn(turn, WARP, reversed);
            Fiber &fiber = fibers[threadIdx.x];
            fiber.started ? change(scheduler, fiber.place) : start(fiber);
        }
        for (unsigned lane = 0; lane < WARP; ++lane) {
            const bool lanes_stop_together = lanes[lane].stop == lanes[0].stop;
            REQUIRE(lanes_stop_together);
            lanes[lane].answer = lanes[lanes[lane].source].offer;
        }
        if (lanes[0].stop != Stop::Exchange) return lanes[0].stop;
    }
}

void run_block(bool reversed) {
    const unsigned warps = blockDim.x / WARP;
    for (unsigned at_barrier = warps; at_barrier > 0;) {
        at_barrier = 0;
        for (unsigned turn = 0; turn < warps; ++turn) {
            at_barrier += run_warp(in_turn(turn, warps, reversed), reversed) == Stop::Barrier;
        }
        REQUIRE(at_barrier == 0 || at_barrier == warps);
    }
}

// Fills this library's thread-local storage with NaN.
int spoil_shared_memory(dl_phdr_info *library, size_t, void *) {
    bool is_ours = false;
    size_t bytes = 0;
    for (int at = 0; at < library->dlpi_phnum; ++at) {
        const auto &segment = library->dlpi_phdr[at];
        is_ours |= uintptr_t(fibers) - (library->dlpi_addr + segment.p_vaddr) < segment.p_memsz &&
                   segment.p_type == PT_LOAD;
        if (segment.p_type == PT_TLS) bytes = segment.p_memsz;
    }
    if (is_ours && library->dlpi_tls_data) memset(library->dlpi_tls_data, 0xff, bytes);
    return is_ours;
}

} // namespace

void __syncthreads() { pause_at(Stop::Barrier); }

uint64_t exchange(uint64_t offer, unsigned lane) {
    Fiber &fiber = fibers[threadIdx.x];
    fiber.offer = offer;
    fiber.source = lane;
    pause_at(Stop::Exchange);
    return fiber.answer;
}

void run_grid(const Kernel &kernel, Dim grid, const void *arguments) {
    REQUIRE(kernel.threads % WARP == 0 && kernel.threads <= MOST_THREADS);
    static bool reversed;
    running = &kernel;
    running_arguments = arguments;
    gridDim = grid;
    blockDim = {kernel.threads, 1, 1};
    dl_iterate_phdr(spoil_shared_memory, nullptr);
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
        for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) run_block(reversed = !reversed);
    }
}
