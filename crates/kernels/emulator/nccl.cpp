// Stands in for libnccl, with one rank, whose sum is what it already has.

#include <string.h>

#include "emulator.h"

namespace {

constexpr int SUCCESS = 0, INVALID_USAGE = 5, F32 = 7, SUM = 0;

struct Id {
    char bytes[128];
};

char the_communicator;

} // namespace

#pragma GCC visibility push(default)
extern "C" {

const char *ncclGetErrorString(int) { return "the emulator takes one rank"; }
int ncclGetUniqueId(Id *id) { return memset(id, 7, sizeof *id), SUCCESS; }
int ncclCommAbort(void *communicator) { return REQUIRE(communicator == &the_communicator), SUCCESS; }

int ncclCommInitRank(void **communicator, int ranks, Id id, int rank) {
    const auto lock = enter();
    REQUIRE(id.bytes[127] == 7 && rank < ranks);
    return *communicator = &the_communicator, ranks == 1 ? SUCCESS : INVALID_USAGE;
}

int ncclAllReduce(uint64_t from, uint64_t to, size_t count, int type, int operation, void *communicator, void *stream) {
    const auto lock = enter();
    REQUIRE(from == to && is_device_memory(to, 4 * count) && type == F32 && operation == SUM);
    return REQUIRE(communicator == &the_communicator), enqueue(stream, [] {}), SUCCESS;
}
}
#pragma GCC visibility pop
