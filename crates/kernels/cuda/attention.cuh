// Attention over ragged sentences. A warp takes a head of a sentence, and the grid's y names a tile
// of that sentence's rows. Weights exist one square at a time, and only in registers.
#pragma once

#include "distance_bias.cuh"
#include "dropout.cuh"

template <class T> struct AttentionInput {
    Matrix<T> queries, keys, values;
    Indices query_offsets, key_offsets;
    Dropout dropout;
    int heads;
    // From one row of weights' first dropout unit to the next's.
    uint32_t units_a_head;
    int causal;
    float scale;
};

// What the gradients of the keys need to know of a query's whole row of weights.
struct alignas(8) RowSummary {
    float log_total;
    // The gradient of the weights, averaged under them.
    float mean_slope;

    DEVICE float weight(float score) const { return __expf(score - log_total); }
};

// This warp's head of one sentence. Queries and keys are counted from the sentence's start. The
// rows after the last sentence count as one more, which sees nothing, and so gets zeros.
template <class T, int WIDTH, class Bias> struct Head {
    using Tiled = Tile<T, WIDTH>;

    const AttentionInput<T> &input;
    const Bias &bias;
    int number, width, first_query = 0, queries = 0, first_key = 0, keys = 0;
    bool is_filler;

    DEVICE Head(const AttentionInput<T> &given, const Bias &added) : input(given), bias(added) {
        const int warp = blockIdx.x * ATTENTION_WARPS + threadIdx.x / WARP;
        const int sentence = warp / input.heads, sentences = input.query_offsets.cols - 1;
        number = warp % input.heads;
        width = input.queries.cols / input.heads;
        is_filler = sentence == sentences;
        if (sentence > sentences) return;
        first_query = input.query_offsets[sentence];
        first_key = input.key_offsets[sentence];
        queries = (is_filler ? input.queries.rows : input.query_offsets[sentence + 1]) - first_query;
        keys = (is_filler ? input.keys.rows : input.key_offsets[sentence + 1]) - first_key;
    }

    DEVICE Matrix<T> of_queries(Matrix<T> x) const {
        return x.window(first_query, queries, number * width, width);
    }

    DEVICE Matrix<T> of_keys(Matrix<T> x) const {
        return x.window(first_key, keys, number * width, width);
    }

    DEVICE Tiled query_tile(Matrix<T> x, int first) const { return Tiled::of(of_queries(x), first); }
    DEVICE Tiled key_tile(Matrix<T> x, int first) const { return Tiled::of(of_keys(x), first); }

    // Numbers the rows of weights of the whole batch.
    DEVICE uint32_t weight_row(int query) const {
        return uint32_t(first_query + query) * input.heads + number;
    }

    DEVICE float dropout_factor(int query, int key) const {
        return input.dropout.factor(weight_row(query) * input.units_a_head + key);
    }

    DEVICE float score(float dot, int query, int key) const {
        const bool visible = query < queries && key < keys && (!input.causal || key <= query);
        return visible ? bias.added_to(dot * input.scale, key - query, number) : -INFINITY;
    }

    // How many keys the tile of queries from `start` sees.
    DEVICE int keys_seen(int start) const {
        return is_filler ? 0 : input.causal && start + TILE < keys ? start + TILE : keys;
    }

    // Of the queries from `start` and the keys from `from`.
    DEVICE Scores scores(const Tiled &asking, int start, const Tiled &seen, int from) const {
        Scores found = asking.dots(seen);
        EACH(i, Scores::ROWS) EACH(j, Scores::COLS) {
            found.rows[i][j] = score(found.rows[i][j], start + Scores::row(i), from + Scores::col(j));
        }
        return found;
    }

    DEVICE void drop(Scores &weights, int start, int from) const {
        if (input.dropout.threshold == 0) return;
        EACH(i, Scores::ROWS) EACH(j, Scores::COLS) {
            weights.rows[i][j] *= dropout_factor(start + Scores::row(i), from + Scores::col(j));
        }
    }

    template <class Visit> static DEVICE void for_own_tiles(int rows, Visit visit) {
        for (int start = blockIdx.y * TILE; start < rows; start += gridDim.y * TILE) visit(start);
    }
};

template <class T, int WIDTH> struct Attention {
    static constexpr int THREADS = ATTENTION_WARPS * WARP;
    AttentionInput<T> input;
    Matrix<T> out;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        const Head<T, WIDTH, Bias> head(input, bias);
        head.for_own_tiles(head.queries, [&](int start) {
            const auto queries = head.query_tile(input.queries, start);
            Softmax softmax[Scores::ROWS];
            Sums<T, WIDTH> sums = {};
            for (int from = 0; from < head.keys_seen(start); from += TILE) {
                const auto keys = head.key_tile(input.keys, from), values = head.key_tile(input.values, from);
                auto weights = head.scores(queries, start, keys, from);
                EACH(i, Scores::ROWS) sums.scale_row(i, softmax[i].template absorb<TEAM>(weights.rows[i]));
                head.drop(weights, start, from);
                sums.add_product(weights, values);
            }
            if (!head.is_filler) EACH(i, Scores::ROWS) {
                sums.scale_row(i, 1 / warp_reduce<Sum, TEAM>(softmax[i].total));
            }
            sums.store(head.of_queries(out), start);
        });
    }
};

// The first half of the backward pass: one sweep over the keys summarises each row of weights, and
// a second gives the gradients of the queries and of the bias.
template <class T, int WIDTH> struct QueryGradients {
    static constexpr int THREADS = ATTENTION_WARPS * WARP, ROWS = Scores::ROWS, COLS = Scores::COLS;
    AttentionInput<T> input;
    Matrix<T> upstream, of_queries;
    Matrix<RowSummary> summaries;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        const Head<T, WIDTH, Bias> head(input, bias);
        head.for_own_tiles(head.queries, [&](int start) {
            const auto queries = head.query_tile(input.queries, start);
            const auto of_output = head.query_tile(upstream, start);
            const int seen = head.keys_seen(start);
            Tile<T, WIDTH> keys = {};
            Scores scores = {}, slopes = {};
            const auto visit = [&](int from) {
                keys = head.key_tile(input.keys, from);
                const auto values = head.key_tile(input.values, from);
                scores = head.scores(queries, start, keys, from);
                slopes = of_output.dots(values);
                head.drop(slopes, start, from);
            };

            Softmax softmax[ROWS];
            RowSummary rows[ROWS] = {};
            // Backwards, to end on the tile that the second sweep starts with: often the only one.
            for (int from = (seen + TILE - 1) / TILE * TILE - TILE; from >= 0; from -= TILE) {
                visit(from);
                EACH(i, ROWS) {
                    auto weights = scores.rows[i];
                    rows[i].mean_slope *= softmax[i].template absorb<TEAM>(weights);
                    EACH(j, COLS) rows[i].mean_slope += weights[j] * slopes.rows[i][j];
                }
            }
            EACH(i, ROWS) {
                const int query = start + Scores::row(i);
                const float total = warp_reduce<Sum, TEAM>(softmax[i].total);
                const float slope = warp_reduce<Sum, TEAM>(rows[i].mean_slope);
                if (query < head.queries) {
                    rows[i] = {softmax[i].peak + logf(total), slope / total};
                    if (threadIdx.x % TEAM == 0) summaries[head.weight_row(query)] = rows[i];
                }
            }

            Sums<T, WIDTH> sums = {};
            auto to_bias = bias.gradient(head.number, input.scale);
            for (int from = 0; from < seen; from += TILE) {
                if (from > 0) visit(from);
                EACH(i, ROWS) EACH(j, COLS) {
                    slopes.rows[i][j] -= rows[i].mean_slope;
                    slopes.rows[i][j] *= rows[i].weight(scores.rows[i][j]) * input.scale;
                }
                sums.add_product(slopes, keys);
                to_bias.add(slopes, from - start);
            }
            to_bias.flush();
            sums.store(head.of_queries(of_queries), start);
        });
    }
};

// The second half. A warp owns keys and visits queries, so no two add to one gradient.
template <class T, int WIDTH> struct KeyGradients {
    static constexpr int THREADS = ATTENTION_WARPS * WARP;
    AttentionInput<T> input;
    Matrix<T> upstream, of_keys, of_values;
    Matrix<RowSummary> summaries;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        const Head<T, WIDTH, Bias> head(input, bias);
        head.for_own_tiles(head.keys, [&](int start) {
            const auto keys = head.key_tile(input.keys, start), values = head.key_tile(input.values, start);
            const int asking = head.is_filler ? 0 : head.queries;
            Sums<T, WIDTH> to_keys = {}, to_values = {};
            for (int from = input.causal ? start : 0; from < asking; from += TILE) {
                const auto queries = head.query_tile(input.queries, from);
                const auto of_output = head.query_tile(upstream, from);
                RowSummary rows[Scores::COLS] = {};
                EACH(j, Scores::COLS) {
                    const int query = from + Scores::col(j);
                    if (query < asking) rows[j] = summaries[head.weight_row(query)];
                }
                Scores weights = keys.dots(queries), slopes = values.dots(of_output);
                EACH(i, Scores::ROWS) EACH(j, Scores::COLS) {
                    const int key = start + Scores::row(i), query = from + Scores::col(j);
                    const float weight = rows[j].weight(head.score(weights.rows[i][j], query, key));
                    const float factor = head.dropout_factor(query, key);
                    weights.rows[i][j] = weight * factor;
                    slopes.rows[i][j] = slopes.rows[i][j] * factor - rows[j].mean_slope;
                    slopes.rows[i][j] *= weight * input.scale;
                }
                to_values.add_product(weights, of_output);
                to_keys.add_product(slopes, queries);
            }
            to_keys.store(head.of_keys(of_keys), start);
            to_values.store(head.of_keys(of_values), start);
        });
    }
};
