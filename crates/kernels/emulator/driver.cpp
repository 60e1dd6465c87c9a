// Stands in for libcuda. These variables describe the machine:
//   EMULATED_COMPUTE_CAP (90), EMULATED_GPUS (1), EMULATED_DRIVER (99000, for CUDA 99.0)

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <vector>

#include "emulator.h"

namespace {

enum Status { SUCCESS = 0, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_FOUND = 500 };

constexpr size_t MEMORY = size_t(2) << 30, ALIGNMENT = 256;
const size_t PAGE = sysconf(_SC_PAGESIZE);

// Their addresses serve as handles. All streams are one queue.
char the_context, the_module, the_stream;

std::mutex mutex;
const pthread_key_t current_context = [] {
    pthread_key_t key;
    pthread_key_create(&key, nullptr);
    return key;
}();

// Sizes by address.
using Allocations = std::map<uint64_t, size_t>;
Allocations device_memory, locked_memory;
size_t used;

std::deque<std::function<void()>> queue;
uint64_t finished;

int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

bool holds(const Allocations &allocations, uint64_t address, size_t bytes) {
    auto found = allocations.upper_bound(address);
    return found != allocations.begin() && (--found, address + bytes <= found->first + found->second);
}

// Full of NaN, between pages that may not be touched, and ending at the second.
uint64_t allocate(Allocations &allocations, size_t bytes) {
    const size_t span = round_up(bytes, PAGE);
    char *guard = (char *)mmap(nullptr, span + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(guard != MAP_FAILED && mprotect(guard + PAGE, span, PROT_READ | PROT_WRITE) == 0);
    memset(guard + PAGE, 0xff, span);
    const uint64_t address = uint64_t(guard + PAGE + span - round_up(bytes, ALIGNMENT));
    allocations[address] = bytes;
    return address;
}

size_t release(Allocations &allocations, uint64_t address) {
    REQUIRE(allocations.count(address));
    const size_t bytes = allocations.extract(address).mapped();
    munmap((void *)(address / PAGE * PAGE - PAGE), round_up(bytes, PAGE) + 2 * PAGE);
    return bytes;
}

void run_until(uint64_t count) {
    for (; finished < count; ++finished) {
        queue.front()();
        queue.pop_front();
    }
}

template <class T, class Value> Status give(T *to, Value value) { return *to = value, SUCCESS; }

} // namespace

std::unique_lock<std::mutex> enter() {
    REQUIRE(pthread_getspecific(current_context) == &the_context);
    return std::unique_lock(mutex);
}

int compute_capability() { return setting("EMULATED_COMPUTE_CAP", 90); }

bool is_device_memory(uint64_t address, size_t bytes) { return holds(device_memory, address, bytes); }

void enqueue(void *stream, std::function<void()> work) {
    REQUIRE(stream == &the_stream);
    if (!capture(work)) queue.push_back(std::move(work));
}

std::function<void()> launch_of(const Kernel *kernel, Dim grid, Dim block, unsigned shared_bytes,
                                const char **parameters, void **extra) {
    REQUIRE(grid.x >= 1 && grid.x <= INT32_MAX && grid.y >= 1 && grid.y <= 65535 && grid.z == 1);
    REQUIRE(block.x == kernel->threads && block.y == 1 && block.z == 1);
    // nvcc checks the size of static shared memory, which is the only kind emulated.
    REQUIRE(shared_bytes == 0 && !extra);
    const std::vector<char> arguments(parameters[0], parameters[0] + kernel->argument_bytes);
    return [=] { run_grid(*kernel, grid, arguments.data()); };
}

#pragma GCC visibility push(default)
extern "C" {

Status cuDeviceGetCount(int *count) { return give(count, setting("EMULATED_GPUS", 1)); }
Status cuInit(unsigned) { return setting("EMULATED_GPUS", 1) ? SUCCESS : NO_DEVICE; }
Status cuDriverGetVersion(int *version) { return give(version, setting("EMULATED_DRIVER", 99000)); }
Status cuGetErrorString(int, const char **text) { return give(text, "refused by the emulator"); }
Status cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }
Status cuDeviceGetName(char *name, int bytes, int) { return snprintf(name, bytes, "Emulated GPU"), SUCCESS; }
Status cuDeviceTotalMem_v2(size_t *bytes, int) { return give(bytes, MEMORY); }

Status cuDeviceGetAttribute(int *value, int attribute, int) {
    enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
    // So few that small tests go round the kernels' loops over the grid.
    if (attribute == MULTIPROCESSORS) return give(value, 2);
    REQUIRE(attribute == MAJOR || attribute == MINOR);
    return give(value, attribute == MAJOR ? compute_capability() / 10 : compute_capability() % 10);
}

Status cuDevicePrimaryCtxRetain(void **context, int) { return give(context, &the_context); }
Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Status cuCtxSetCurrent(void *context) { return pthread_setspecific(current_context, context), SUCCESS; }

Status cuStreamCreate(void **stream, unsigned) { return enter(), give(stream, &the_stream); }
Status cuStreamDestroy_v2(void *) { return enter(), SUCCESS; }
Status cuStreamSynchronize(void *) { return enter(), run_until(finished + queue.size()), SUCCESS; }

// An event is the count of work that came before it.
Status cuEventCreate(uint64_t **event, unsigned) { return enter(), give(event, new uint64_t(0)); }
Status cuEventDestroy_v2(uint64_t *event) { return enter(), delete event, SUCCESS; }
Status cuEventRecord(uint64_t *event, void *) { return enter(), give(event, finished + queue.size()); }
Status cuEventSynchronize(uint64_t *event) { return enter(), run_until(*event), SUCCESS; }

Status cuMemAlloc_v2(uint64_t *address, size_t bytes) {
    const auto lock = enter();
    REQUIRE(bytes > 0);
    if (bytes > MEMORY - used) return OUT_OF_MEMORY;
    used += bytes;
    return give(address, allocate(device_memory, bytes));
}

Status cuMemFree_v2(uint64_t address) { return enter(), used -= release(device_memory, address), SUCCESS; }
Status cuMemFreeHost(uint64_t address) { return enter(), release(locked_memory, address), SUCCESS; }

Status cuMemHostAlloc(uint64_t *address, size_t bytes, unsigned) {
    return enter(), give(address, allocate(locked_memory, bytes));
}

Status cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream) {
    const auto lock = enter();
    REQUIRE(is_device_memory(to, bytes) && holds(locked_memory, uint64_t(from), bytes));
    return enqueue(stream, [=] { memcpy((void *)to, from, bytes); }), SUCCESS;
}

// It is on the default stream, which does not wait for ours.
Status cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) {
    const auto lock = enter();
    REQUIRE(is_device_memory(from, bytes));
    return memcpy(to, (void *)from, bytes), SUCCESS;
}

Status cuModuleLoadData(void **module, const uint32_t *image) {
    constexpr uint32_t FAT_BINARY = 0xba55ed50;
    REQUIRE(uintptr_t(image) % 8 == 0 && image[0] == FAT_BINARY);
    return enter(), give(module, &the_module);
}

Status cuModuleUnload(void *) { return enter(), SUCCESS; }

Status cuModuleGetFunction(const Kernel **kernel, void *module, const char *name) {
    const auto lock = enter();
    REQUIRE(module == &the_module);
    return (*kernel = find_kernel(name)) ? SUCCESS : NOT_FOUND;
}

Status cuLaunchKernel(const Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      void *stream, const char **parameters, void **extra) {
    const auto lock = enter();
    const Dim grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return enqueue(stream, launch_of(kernel, grid, block, shared_bytes, parameters, extra)), SUCCESS;
}
}
#pragma GCC visibility pop
