// The mask of src/random.rs, bit for bit.
#pragma once

#include "matrix.cuh"

struct Dropout {
    uint32_t key[2], threshold;
    float scale;

    DEVICE float factor(uint32_t unit) const {
        if (threshold == 0) return scale;
        uint32_t x = unit + key[0];
        x = ((x ^ (x >> 16)) * 0x21f0aaadu) ^ key[1];
        x = (x ^ (x >> 15)) * 0x735a2d97u;
        return (x ^ (x >> 15)) < threshold ? 0.0f : scale;
    }

    DEVICE void apply(Pack<PACK> &pack, int row, int col, int cols) const {
        EACH(i, PACK) pack[i] *= factor(uint32_t(row) * cols + col + i);
    }
};
