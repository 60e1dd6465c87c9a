// Stands in for libcuda's graphs. Each node runs as early as its edges allow, ahead of the nodes
// that were captured before it, so a missing edge gives wrong values.

#include <algorithm>
#include <vector>

#include "emulator.h"

namespace {

constexpr int SUCCESS = 0;

// A node's handle is its number, from one.
using Handle = size_t;

struct Node {
    std::function<void()> work;
    std::vector<Handle> after;
};

using Graph = std::vector<Node>;

Graph *captured;
// What the next node comes after.
std::vector<Handle> last;

struct KernelNode {
    const Kernel *kernel;
    Dim grid, block;
    unsigned shared_bytes;
    const char **parameters;
    void **extra;
};

} // namespace

bool capture(const std::function<void()> &work) {
    if (!captured) return false;
    captured->push_back({work, last});
    last = {captured->size()};
    return true;
}

#pragma GCC visibility push(default)
extern "C" {

int cuStreamBeginCapture_v2(void *, int) { return enter(), REQUIRE(!captured), captured = new Graph, last = {}, SUCCESS; }
int cuStreamEndCapture(void *, Graph **graph) { return enter(), *graph = captured, captured = nullptr, SUCCESS; }

int cuStreamUpdateCaptureDependencies(void *, const Handle *nodes, size_t count, unsigned flags) {
    constexpr unsigned REPLACE = 1;
    return enter(), REQUIRE(captured && flags == REPLACE), last.assign(nodes, nodes + count), SUCCESS;
}

int cuStreamGetCaptureInfo_v2(void *, int *status, uint64_t *, Graph **, const Handle **nodes, size_t *count) {
    return enter(), *status = !!captured, *nodes = last.data(), *count = last.size(), SUCCESS;
}

int cuGraphInstantiateWithFlags(Graph **ready, Graph *graph, uint64_t) { return enter(), *ready = new Graph(*graph), SUCCESS; }
int cuGraphDestroy(Graph *graph) { return enter(), delete graph, SUCCESS; }
int cuGraphExecDestroy(Graph *graph) { return enter(), delete graph, SUCCESS; }

int cuGraphExecKernelNodeSetParams_v2(Graph *graph, Handle node, const KernelNode *to) {
    const auto lock = enter();
    graph->at(node - 1).work = launch_of(to->kernel, to->grid, to->block, to->shared_bytes, to->parameters, to->extra);
    return SUCCESS;
}

int cuGraphLaunch(Graph *graph, void *stream) {
    const auto lock = enter();
    std::vector<bool> is_queued(graph->size() + 1);
    const auto has_gone = [&](Handle node) -> bool { return is_queued[node]; };
    for (size_t turn = 0; turn < graph->size(); ++turn) {
        Handle next = graph->size();
        while (has_gone(next) || !std::all_of((*graph)[next - 1].after.begin(), (*graph)[next - 1].after.end(), has_gone)) --next;
        enqueue(stream, (*graph)[next - 1].work);
        is_queued[next] = true;
    }
    return SUCCESS;
}
}
#pragma GCC visibility pop
