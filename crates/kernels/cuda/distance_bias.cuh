// What a head adds to a score, by the key's position less the query's. Attention's kernels take the
// bias as a type, so that those without one are compiled as if it did not exist.
#pragma once

#include "tiles.cuh"

constexpr int ATTENTION_WARPS = 4;

struct NoBias {
    DEVICE float added_to(float score, int, int) const { return score; }

    struct Gradient {
        template <class... Any> DEVICE void add(const Any &...) {}
        DEVICE void flush() {}
    };

    DEVICE Gradient gradient(int, float) const { return {}; }
};

struct DistanceBias {
    // `[buckets, heads]`. Only the kernel that adds to the gradient is given it.
    Matrix<f32> table, of_table;
    // One for each distance from `-reach` to `reach`.
    Indices buckets;
    int reach;

    DEVICE int bucket(int distance) const {
        return buckets[distance < -reach ? 0 : distance > reach ? 2 * reach : reach + distance];
    }

    DEVICE float added_to(float score, int distance, int head) const {
        return score + *table.address(bucket(distance), head);
    }

    // A lane's part of one head's gradient: one diagonal of each square. Far from the query, many
    // squares in a row fall into one bucket, and take one atomic between them.
    struct Gradient {
        const DistanceBias &bias;
        int head;
        // What the squares' slopes have been multiplied by.
        float scale;
        int bucket = 0;
        float sum = 0;

        // `distance` is that of the square's first element. The whole warp must call it.
        DEVICE void add(const Scores &slopes, int distance) {
            __shared__ float squares[ATTENTION_WARPS][TILE][TILE];
            auto &square = squares[threadIdx.x / WARP];
            __syncwarp();
            EACH(i, Scores::ROWS) EACH(j, Scores::COLS) square[Scores::row(i)][Scores::col(j)] = slopes.rows[i][j];
            __syncwarp();
            const int diagonal = int(threadIdx.x % WARP) - (TILE - 1), next = bias.bucket(distance + diagonal);
            if (next != bucket) flush();
            bucket = next;
            EACH(row, TILE) {
                const int col = row + diagonal;
                if (col >= 0 && col < TILE) sum += square[row][col];
            }
        }

        DEVICE void flush() {
            if (sum != 0) atomicAdd(bias.of_table.address(bucket, head), sum / scale);
            sum = 0;
        }
    };

    DEVICE Gradient gradient(int head, float scale) const { return {*this, head, scale}; }
};

template <class Kernel> struct Biased {
    static constexpr int THREADS = Kernel::THREADS;
    Kernel kernel;
    DistanceBias bias;

    DEVICE void run() const { kernel.run(bias); }
};
