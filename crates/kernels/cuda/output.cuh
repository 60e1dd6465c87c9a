// What reads a row of logits: the loss, and the best next tokens. A block takes a row.
#pragma once

#include "reduce.cuh"

// Packs start where they are aligned, so that any size of vocabulary gets vector loads.
template <int N, class T, class Visit> DEVICE void for_block_packs(Matrix<T> x, int row, Visit visit) {
    for (int col = x.aligned_start(row) + int(threadIdx.x) * N; col < x.cols; col += BLOCK * N) {
        visit(col);
    }
}

template <class T> struct CrossEntropy {
    static constexpr int THREADS = BLOCK;
    Matrix<f32> losses;
    Matrix<T> logits;
    Indices targets;
    float smoothing, gradient_scale;
    int wants_gradient;

    DEVICE void run() const {
        const int row = blockIdx.x;
        if (row >= targets.cols) {
            for_block_packs<PACK>(logits, row, [&](int col) { logits.store(row, col, Pack<PACK>{}); });
            return;
        }
        const int target = targets[row];
        const float on_target = 1 - smoothing, on_each = smoothing / logits.cols;
        // Read before the reductions' barriers, after which another thread overwrites it.
        const float chosen = logits.get(row, target);
        Softmax softmax;
        float sum = 0;
        for_block_packs<PACK>(logits, row, [&](int col) {
            auto values = logits.load(row, col, -INFINITY).widened();
            EACH(i, PACK) sum += logits.has(row, col + i) ? values[i] : 0;
            softmax.absorb(values);
        });
        const float log_total = softmax.block_log_total();
        sum = block_reduce<Sum>(sum);
        if (threadIdx.x == 0) {
            *losses.address(row, 0) = log_total - on_target * chosen - on_each * sum;
            *losses.address(row, 1) = log_total - chosen;
        }
        if (!wants_gradient) return;
        for_block_packs<PACK>(logits, row, [&](int col) {
            auto values = logits.load(row, col).widened();
            EACH(i, PACK) {
                const float wanted = on_each + (col + i == target ? on_target : 0);
                values[i] = gradient_scale * (__expf(values[i] - log_total) - wanted);
            }
            logits.store(row, col, values);
        });
    }
};

// A score and its token in one number that is larger for a better candidate, and never zero.
using Rank = unsigned long long;

DEVICE Rank rank_of(float score, uint32_t token) {
    // NaN counts as minus infinity, and adding zero makes both zeros equal.
    const uint32_t bits = __float_as_uint(fmaxf(score, -INFINITY) + 0.0f);
    return Rank(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~token;
}

DEVICE uint32_t token_of(Rank rank) { return ~uint32_t(rank); }

DEVICE float score_of(Rank rank) {
    const uint32_t bits = rank >> 32;
    return __uint_as_float(bits >> 31 ? bits & 0x7fffffffu : ~bits);
}

// Each thread offers its best token. Only the one whose offer is taken looks for another.
struct TopK {
    static constexpr int THREADS = BLOCK;
    Indices tokens;
    Matrix<f32> scores, logits, penalty;

    DEVICE Rank best_under(int row, Rank bound) const {
        Rank best = 0;
        for_block_packs<QUAD>(logits, row, [&](int col) {
            const auto values = logits.load<QUAD>(row, col), added = penalty.load<QUAD>(0, col);
            EACH(i, QUAD) {
                const Rank rank = rank_of(values[i] + added[i], col + i);
                if (logits.has(row, col + i) && rank < bound) best = Max()(best, rank);
            }
        });
        return best;
    }

    DEVICE void run() const {
        const int row = blockIdx.x;
        Softmax softmax;
        for_block_packs<QUAD>(logits, row, [&](int col) {
            auto values = logits.load<QUAD>(row, col, -INFINITY).widened();
            softmax.absorb(values);
        });
        const float log_total = softmax.block_log_total();
        Rank offer = best_under(row, ~Rank(0));
        for (int place = 0; place < scores.cols; ++place) {
            if (block_reduce<Max>(offer) == offer) {
                *tokens.address(row, place) = token_of(offer);
                *scores.address(row, place) = score_of(offer) - log_total;
                offer = best_under(row, offer);
            }
        }
    }
};
