// Attention in search. A warp takes one head of one query, and each of its teams every fourth key.
// No key is read twice, so shared memory would not help.
#pragma once

#include "distance_bias.cuh"

template <class T, int WIDTH> struct CachedAttention {
    static constexpr int THREADS = BLOCK, TEAM = 8, SHARE = (WIDTH ? WIDTH : WIDEST_HEAD) / TEAM;
    static constexpr bool WHOLE = WIDTH > 0 && SHARE <= PACK;
    Matrix<T> out, queries, keys, values;
    Indices lists, cache_rows;
    int heads;
    float scale;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        const int warp = blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP, row = warp / heads;
        if (row >= out.rows) return;
        const int team = threadIdx.x % WARP / TEAM, col = threadIdx.x % TEAM * SHARE;
        const int width = out.cols / heads;
        const auto head = [&](Matrix<T> x) { return x.window(0, x.rows, warp % heads * width, width); };

        const auto query = head(queries).template load<SHARE, WHOLE>(row, col);
        Softmax softmax;
        Pack<SHARE> sums = {};
        for (uint32_t at = lists[row], end = lists[row + 1]; at < end; at += WARP / TEAM) {
            // A team past the list's end must still shuffle. It reads zeros from past the cache's.
            const bool listed = at + team < end;
            const int seen = listed ? cache_rows[at + team] : keys.rows;
            const auto key = head(keys).template load<SHARE, WHOLE>(seen, col);
            const auto value = head(values).template load<SHARE, WHOLE>(seen, col);
            float dot = 0;
            EACH(i, SHARE) dot += query[i] * key[i];
            dot = warp_reduce<Sum, TEAM>(dot);
            const int distance = int(at + team + 1 - end);
            Pack<1> weight = {{listed ? bias.added_to(dot * scale, distance, warp % heads) : -INFINITY}};
            const float shrink = softmax.absorb(weight);
            EACH(i, SHARE) sums[i] = sums[i] * shrink + weight[0] * value[i];
        }
        const float shrink = softmax.raise_to(warp_reduce<Max, WARP, TEAM>(softmax.peak));
        const float factor = shrink / warp_reduce<Sum, WARP, TEAM>(softmax.total);
        EACH(i, SHARE) sums[i] = warp_reduce<Sum, WARP, TEAM>(sums[i] * factor);
        if (team == 0) head(out).template store<WHOLE>(row, col, sums);
    }
};
