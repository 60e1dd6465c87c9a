// Attention over ragged sentences. The grid's x names a head of a sentence, and its y a tile of
// that sentence's rows. Weights exist one square at a time, and never in global memory.
#pragma once

#include "distance_bias.cuh"
#include "dropout.cuh"
#include "tiles.cuh"

template <class T> struct AttentionInput {
    Matrix<T> queries, keys, values;
    const uint32_t *query_offsets, *key_offsets;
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

// This block's head of one sentence. Queries and keys are counted from the sentence's start.
template <class T, int WIDTH, class Bias> struct Head {
    using Tiling = Tiles<WIDTH>;
    using Tile = typename Tiling::Tile;
    using Scores = typename Tiling::Scores;

    AttentionInput<T> input;
    Bias bias;
    int number, width, first_query, queries, first_key, keys;

    DEVICE Head(const AttentionInput<T> &given, const Bias &added) : input(given), bias(added) {
        const int sentence = blockIdx.x / input.heads;
        number = blockIdx.x % input.heads;
        width = input.queries.cols / input.heads;
        first_query = input.query_offsets[sentence];
        queries = input.query_offsets[sentence + 1] - first_query;
        first_key = input.key_offsets[sentence];
        keys = input.key_offsets[sentence + 1] - first_key;
    }

    DEVICE Matrix<T> of_queries(Matrix<T> x) const {
        return x.window(first_query, queries, number * width, width);
    }

    DEVICE Matrix<T> of_keys(Matrix<T> x) const {
        return x.window(first_key, keys, number * width, width);
    }

    DEVICE void load_queries(Tile &query_tile, Tile &upstream_tile, Matrix<T> upstream, int first) const {
        Tiling::load(query_tile, of_queries(input.queries), upstream_tile, of_queries(upstream), first);
    }

    DEVICE void load_keys(Tile &key_tile, Tile &value_tile, int first) const {
        Tiling::load(key_tile, of_keys(input.keys), value_tile, of_keys(input.values), first);
    }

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
        return input.causal && start + Tiling::SIZE < keys ? start + Tiling::SIZE : keys;
    }

    // Of the queries from `start` and the keys from `from`.
    DEVICE Scores scores(const Tile &query_tile, int start, const Tile &key_tile, int from) const {
        Scores found = Tiling::dots(query_tile, key_tile, keys - from);
        EACH(i, Tiling::ROWS) EACH(j, Tiling::COLS) {
            found.rows[i][j] = score(found.rows[i][j], start + Tiling::row(i), from + Tiling::col(j));
        }
        return found;
    }

    DEVICE void drop(Scores &weights, int start, int from) const {
        EACH(i, Tiling::ROWS) EACH(j, Tiling::COLS) {
            weights.rows[i][j] *= dropout_factor(start + Tiling::row(i), from + Tiling::col(j));
        }
    }

    template <class Visit> static DEVICE void for_own_tiles(int rows, Visit visit) {
        for (int start = blockIdx.y * Tiling::SIZE; start < rows; start += gridDim.y * Tiling::SIZE) {
            visit(start, Tiling::warp_has_rows(rows - start));
        }
    }
};

template <class T, int WIDTH> struct Attention {
    using Tiling = Tiles<WIDTH>;
    static constexpr int THREADS = Tiling::THREADS, ROWS = Tiling::ROWS;
    AttentionInput<T> input;
    Matrix<T> out;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        __shared__ typename Tiling::Tile queries, keys, values;
        __shared__ typename Tiling::Square square;
        const Head<T, WIDTH, Bias> head(input, bias);
        head.for_own_tiles(head.queries, [&](int start, bool has_rows) {
            Tiling::load(queries, head.of_queries(input.queries), start);
            Softmax softmax[ROWS];
            typename Tiling::Sums sums = {};
            for (int from = 0; from < head.keys_seen(start); from += Tiling::SIZE) {
                head.load_keys(keys, values, from);
                if (has_rows) {
                    auto weights = head.scores(queries, start, keys, from);
                    EACH(i, ROWS) sums.scale_row(i, softmax[i].template absorb<TEAM>(weights.rows[i]));
                    head.drop(weights, start, from);
                    Tiling::add_product(sums, weights, values, head.keys - from, square);
                }
            }
            if (has_rows) {
                EACH(i, ROWS) sums.scale_row(i, 1 / warp_reduce<Sum, TEAM>(softmax[i].total));
                Tiling::store(head.of_queries(out), start, sums);
            }
        });
    }
};

// The first half of the backward pass: one sweep over the keys summarises each row of weights, and
// a second gives the gradients of the queries and of the bias.
template <class T, int WIDTH> struct QueryGradients {
    using Tiling = Tiles<WIDTH>;
    static constexpr int THREADS = Tiling::THREADS, ROWS = Tiling::ROWS, COLS = Tiling::COLS;
    AttentionInput<T> input;
    Matrix<T> upstream, of_queries;
    RowSummary *summaries;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        __shared__ typename Tiling::Tile queries, of_output, keys, values;
        __shared__ typename Tiling::Square square;
        const Head<T, WIDTH, Bias> head(input, bias);
        head.for_own_tiles(head.queries, [&](int start, bool has_rows) {
            head.load_queries(queries, of_output, upstream, start);
            const int seen = head.keys_seen(start);
            typename Tiling::Scores scores = {}, slopes = {};
            const auto visit = [&](int from) {
                head.load_keys(keys, values, from);
                if (has_rows) {
                    scores = head.scores(queries, start, keys, from);
                    slopes = Tiling::dots(of_output, values, head.keys - from);
                    head.drop(slopes, start, from);
                }
            };

            Softmax softmax[ROWS];
            RowSummary rows[ROWS] = {};
            // Backwards, to end on the tile that the second sweep starts with: often the only one.
            for (int from = (seen - 1) / Tiling::SIZE * Tiling::SIZE; from >= 0; from -= Tiling::SIZE) {
                visit(from);
                if (has_rows) EACH(i, ROWS) {
                    auto weights = scores.rows[i];
                    rows[i].mean_slope *= softmax[i].template absorb<TEAM>(weights);
                    EACH(j, COLS) rows[i].mean_slope += weights[j] * slopes.rows[i][j];
                }
            }
            if (has_rows) EACH(i, ROWS) {
                const int query = start + Tiling::row(i);
                const float total = warp_reduce<Sum, TEAM>(softmax[i].total);
                const float slope = warp_reduce<Sum, TEAM>(rows[i].mean_slope);
                if (query < head.queries) {
                    rows[i] = {softmax[i].peak + logf(total), slope / total};
                    if (threadIdx.x % TEAM == 0) summaries[head.weight_row(query)] = rows[i];
                }
            }

            typename Tiling::Sums sums = {};
            auto to_bias = bias.gradient(head.number, input.scale);
            for (int from = 0; from < seen; from += Tiling::SIZE) {
                if (from > 0) visit(from);
                if (has_rows) {
                    EACH(i, ROWS) EACH(j, COLS) {
                        slopes.rows[i][j] -= rows[i].mean_slope;
                        slopes.rows[i][j] *= rows[i].weight(scores.rows[i][j]) * input.scale;
                    }
                    Tiling::add_product(sums, slopes, keys, head.keys - from, square);
                }
                // The product has left the slopes in `square`.
                to_bias.add(square, head.queries - start, from - start);
            }
            to_bias.flush();
            Tiling::store(head.of_queries(of_queries), start, sums);
        });
    }
};

// The second half. A block owns keys and visits queries, so no two blocks add to one gradient.
template <class T, int WIDTH> struct KeyGradients {
    using Tiling = Tiles<WIDTH>;
    static constexpr int THREADS = Tiling::THREADS;
    AttentionInput<T> input;
    Matrix<T> upstream, of_keys, of_values;
    const RowSummary *summaries;

    template <class Bias = NoBias> DEVICE void run(const Bias &bias = {}) const {
        __shared__ typename Tiling::Tile keys, values, queries, of_output;
        __shared__ typename Tiling::Square square;
        const Head<T, WIDTH, Bias> head(input, bias);
        head.for_own_tiles(head.keys, [&](int start, bool has_rows) {
            head.load_keys(keys, values, start);
            typename Tiling::Sums to_keys = {}, to_values = {};
            for (int from = input.causal ? start : 0; from < head.queries; from += Tiling::SIZE) {
                head.load_queries(queries, of_output, upstream, from);
                if (has_rows) {
                    const int count = head.queries - from;
                    auto weights = Tiling::dots(keys, queries, count);
                    auto slopes = Tiling::dots(values, of_output, count);
                    EACH(j, Tiling::COLS) {
                        const int query = from + Tiling::col(j);
                        RowSummary row = {};
                        if (query < head.queries) row = summaries[head.weight_row(query)];
                        EACH(i, Tiling::ROWS) {
                            const int key = start + Tiling::row(i);
                            const float weight = row.weight(head.score(weights.rows[i][j], query, key));
                            const float factor = head.dropout_factor(query, key);
                            weights.rows[i][j] = weight * factor;
                            slopes.rows[i][j] = slopes.rows[i][j] * factor - row.mean_slope;
                            slopes.rows[i][j] *= weight * input.scale;
                        }
                    }
                    Tiling::add_product(to_values, weights, of_output, count, square);
                    Tiling::add_product(to_keys, slopes, queries, count, square);
                }
            }
            Tiling::store(head.of_keys(of_keys), start, to_keys);
            Tiling::store(head.of_keys(of_values), start, to_values);
        });
    }
};
