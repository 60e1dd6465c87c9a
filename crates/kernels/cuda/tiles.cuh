// The two small matrix products that attention is made of, on tiles in shared memory.
//
// A block owns one tile of rows and visits others. Of each own-by-visited square, a team of eight
// lanes holds `ROWS` rows, and each of its lanes every eighth column.
#pragma once

#include "reduce.cuh"

constexpr int TEAM = 8;

// `WIDTH` is the head's width, rounded up with zeros.
template <int WIDTH> struct Tiles {
    // Four tiles must fit the 48 KB of shared memory that every GPU gives a block.
    static constexpr int THREADS = 128, SIZE = WIDTH <= 64 ? 32 : 16;
    static constexpr int ROWS = SIZE * TEAM / THREADS, COLS = SIZE / TEAM, QUADS = WIDTH / QUAD / TEAM;

    // The spare quad puts neighbouring rows in different banks.
    using Tile = Pack<QUAD>[SIZE][WIDTH / QUAD + 1];
    using Square = Pack<QUAD>[SIZE][SIZE / QUAD + 1];

    // A thread's part of a square.
    struct Scores {
        Pack<COLS> rows[ROWS];
    };

    // A thread's part of a tile of results.
    struct Sums {
        Pack<QUAD> rows[ROWS][QUADS];

        DEVICE void scale_row(int i, float factor) {
            EACH(q, QUADS) EACH(e, QUAD) rows[i][q][e] *= factor;
        }
    };

    static DEVICE int row(int i) { return threadIdx.x / TEAM * ROWS + i; }
    static DEVICE int col(int j) { return threadIdx.x % TEAM + j * TEAM; }

    // Whether any of this warp's rows is among the first `count`.
    static DEVICE bool warp_has_rows(int count) {
        return int(threadIdx.x / WARP) * (WARP / TEAM) * ROWS < count;
    }

    // A thread's part of the rows from `first`, on its way to a tile.
    template <class T> struct Fetched {
        static constexpr int IN_ROW = WIDTH / PACK, TURNS = SIZE * IN_ROW / THREADS;
        Words<T, PACK> packs[TURNS];

        static DEVICE int line(int turn) { return (turn * THREADS + threadIdx.x) / IN_ROW; }
        static DEVICE int start() { return threadIdx.x % IN_ROW * PACK; }

        DEVICE Fetched(Matrix<T> x, int first) {
            EACH(turn, TURNS) packs[turn] = x.load(first + line(turn), start());
        }

        DEVICE void put(Tile &tile) const {
            EACH(turn, TURNS) EACH(q, PACK / QUAD) {
                Pack<QUAD> quad;
                EACH(e, QUAD) quad[e] = packs[turn][q * QUAD + e];
                tile[line(turn)][start() / QUAD + q] = quad;
            }
        }
    };

    // Calls `put` when no warp reads the old tiles, and returns when all can read the new ones.
    template <class Put> static DEVICE void replace(Put put) {
        __syncthreads();
        put();
        __syncthreads();
    }

    // The whole block must call either `load`.
    template <class T> static DEVICE void load(Tile &tile, Matrix<T> x, int first) {
        const Fetched<T> fetched(x, first);
        replace([&] { fetched.put(tile); });
    }

    template <class T>
    static DEVICE void load(Tile &tile, Matrix<T> x, Tile &other_tile, Matrix<T> other, int first) {
        const Fetched<T> fetched(x, first), other_fetched(other, first);
        replace([&] {
            fetched.put(tile);
            other_fetched.put(other_tile);
        });
    }

    template <class T> static DEVICE void store(Matrix<T> x, int first, const Sums &sums) {
        EACH(i, ROWS) EACH(q, QUADS) x.store(first + row(i), col(q) * QUAD, sums.rows[i][q]);
    }

    // `own * visited^T`, for at least the first `count` visited rows.
    static DEVICE Scores dots(const Tile &own, const Tile &visited, int count) {
        Scores scores = {};
#pragma unroll 4
        for (int q = 0; q < WIDTH / QUAD; ++q) {
            Pack<QUAD> left[ROWS];
            EACH(i, ROWS) left[i] = own[row(i)][q];
            EACH(j, COLS) if (j * TEAM < count) {
                const Pack<QUAD> right = visited[col(j)][q];
                EACH(i, ROWS) EACH(e, QUAD) scores.rows[i][j] += left[i][e] * right[e];
            }
        }
        return scores;
    }

    // `sums += weights * visited`, where weights past column `count` are zero. A warp uses only its
    // own rows of `square`, to pass weights among its lanes.
    static DEVICE void add_product(Sums &sums, const Scores &weights, const Tile &visited, int count,
                                   Square &square) {
        __syncwarp();
        EACH(i, ROWS) EACH(j, COLS) square[row(i)][col(j) / QUAD][col(j) % QUAD] = weights.rows[i][j];
        __syncwarp();
        for (int group = 0; group < SIZE / QUAD && group * QUAD < count; ++group) {
            Pack<QUAD> left[ROWS];
            EACH(i, ROWS) left[i] = square[row(i)][group];
            EACH(k, QUAD) EACH(q, QUADS) {
                const Pack<QUAD> right = visited[group * QUAD + k][col(q)];
                EACH(i, ROWS) EACH(e, QUAD) sums.rows[i][q][e] += left[i][k] * right[e];
            }
        }
    }
};
