// The two small matrix products that attention is made of, on tiles in a warp's registers.
//
// A warp owns a tile of 16 rows and visits others. A team of four lanes holds two rows, eight apart.
// That is the tensor cores' own layout but for the order of a tile's columns, on which no product
// depends, so packs go from global memory to the tensor cores and back as they are.
#pragma once

#include "reduce.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
constexpr bool HAS_TENSOR_CORES = true;
#else
constexpr bool HAS_TENSOR_CORES = false;
#endif

#ifdef __CUDACC__
// PTX's m16n8k16 product, added to two values in each of two rows.
DEVICE void multiply_add(float *upper, float *lower, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Of the 8 by 8 matrix of which each lane has two neighbouring values.
DEVICE uint32_t transposed(uint32_t pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}
#endif

constexpr int TILE = 16, TEAM = 4, TEAMS = WARP / TEAM;

// A lane's part of an own-by-visited square.
struct Scores {
    static constexpr int ROWS = 2, COLS = 4;
    Pack<COLS> rows[ROWS];

    static DEVICE int row(int i) { return threadIdx.x % WARP / TEAM + i * TEAMS; }
    static DEVICE int col(int j) { return threadIdx.x % TEAM * 2 + j % 2 + j / 2 * TEAMS; }
};

// Where a lane's pack number `p` of a row starts.
DEVICE int pack_start(int p) { return (p * TEAM + threadIdx.x % TEAM) * PACK; }

// A kernel's `WIDTH` is its heads', rounded up with zeros, and they are made of whole packs. Zero
// stands for any others.
constexpr int WIDEST_HEAD = 128;

// A lane's part of 16 rows.
template <class T, int WIDTH> struct Tile {
    static constexpr int PACKS = (WIDTH ? WIDTH : WIDEST_HEAD) / TEAM / PACK;
    static constexpr bool ON_TENSOR_CORES = HAS_TENSOR_CORES && sizeof(T) == 2;
    Words<T, PACK> rows[Scores::ROWS][PACKS];
    int cols;

    // The same for the whole warp.
    DEVICE bool has_pack(int p) const { return WIDTH > 0 || p * TEAM * PACK < cols; }

    static DEVICE Tile of(Matrix<T> x, int first) {
        Tile tile;
        tile.cols = x.cols;
        EACH(i, Scores::ROWS) EACH(p, PACKS) {
            tile.rows[i][p] = x.template load<PACK, WIDTH != 0>(first + Scores::row(i), pack_start(p));
        }
        return tile;
    }

    // What this lane's counterpart in `team` holds.
    DEVICE float from_team(int team, int i, int p, int e) const {
        return __shfl_sync(0xffffffffu, rows[i][p][e], team * TEAM + threadIdx.x % TEAM);
    }

    // `this * visited^T`
    DEVICE Scores dots(const Tile &visited) const {
        Scores found = {};
        if constexpr (ON_TENSOR_CORES) {
            EACH(p, PACKS) if (has_pack(p)) EACH(k, 2) EACH(half, 2) {
                const uint32_t *upper = rows[0][p].at + 2 * k, *lower = rows[1][p].at + 2 * k;
                const uint32_t *right = visited.rows[half][p].at + 2 * k;
                multiply_add(found.rows[0].at + 2 * half, found.rows[1].at + 2 * half,
                             {upper[0], lower[0], upper[1], lower[1]}, right[0], right[1]);
            }
        } else {
#pragma unroll 1
            for (int team = 0; team < TEAMS; ++team) EACH(half, 2) {
                float sums[Scores::ROWS] = {};
                EACH(p, PACKS) if (visited.has_pack(p)) EACH(e, PACK) {
                    const float right = visited.from_team(team, half, p, e);
                    EACH(i, Scores::ROWS) sums[i] += rows[i][p][e] * right;
                }
                EACH(i, Scores::ROWS) {
                    const float dot = warp_reduce<Sum, TEAM>(sums[i]);
                    EACH(j, 2) if (Scores::col(j) == team) found.rows[i][2 * half + j] = dot;
                }
            }
        }
        return found;
    }
};

// A lane's part of a tile of results.
template <class T, int WIDTH> struct Sums {
    static constexpr int PACKS = Tile<T, WIDTH>::PACKS;
    Pack<PACK> rows[Scores::ROWS][PACKS];

    DEVICE void scale_row(int i, float factor) {
        EACH(p, PACKS) EACH(e, PACK) rows[i][p][e] *= factor;
    }

    // `this += weights * visited`
    DEVICE void add_product(const Scores &weights, const Tile<T, WIDTH> &visited) {
        if constexpr (Tile<T, WIDTH>::ON_TENSOR_CORES) {
            const auto upper = Words<T, 4>::of(weights.rows[0]), lower = Words<T, 4>::of(weights.rows[1]);
            EACH(p, PACKS) if (visited.has_pack(p)) EACH(k, PACK / 2) {
                const uint32_t early = transposed(visited.rows[0][p].at[k]);
                const uint32_t late = transposed(visited.rows[1][p].at[k]);
                multiply_add(rows[0][p].at + 2 * k, rows[1][p].at + 2 * k,
                             {upper.at[0], lower.at[0], upper.at[1], lower.at[1]}, early, late);
            }
        } else {
#pragma unroll 1
            for (int team = 0; team < TEAMS; ++team) EACH(half, 2) {
                float left[Scores::ROWS];
                EACH(i, Scores::ROWS) {
                    const float held = team % 2 ? weights.rows[i][2 * half + 1] : weights.rows[i][2 * half];
                    left[i] = __shfl_sync(0xffffffffu, held, team / 2, TEAM);
                }
                EACH(p, PACKS) if (visited.has_pack(p)) EACH(e, PACK) {
                    const float right = visited.from_team(team, half, p, e);
                    EACH(i, Scores::ROWS) rows[i][p][e] += left[i] * right;
                }
            }
        }
    }

    DEVICE void store(Matrix<T> x, int first) const {
        EACH(i, Scores::ROWS) EACH(p, PACKS) {
            x.template store<WIDTH != 0>(first + Scores::row(i), pack_start(p), rows[i][p]);
        }
    }
};
