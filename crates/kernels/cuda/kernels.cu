// The entry points. A kernel is a struct: its fields are its arguments, which src/cuda/ lays out in
// the same order, `THREADS` is the size of its blocks, and `run` is what each thread does.

#include "attention.cuh"
#include "cached_attention.cuh"
#include "layers.cuh"
#include "norm.cuh"
#include "optimizer.cuh"
#include "output.cuh"

#define BIASED_OR_NOT(X, name, Kernel, T, WIDTH)                                                   \
    X(name##_##WIDTH##_##T, Kernel<T, WIDTH>)                                                      \
    X(name##_##WIDTH##_biased_##T, Biased<Kernel<T, WIDTH>>)

#define ATTENTION_KERNELS(X, T, WIDTH)                                                             \
    BIASED_OR_NOT(X, attention, Attention, T, WIDTH)                                               \
    BIASED_OR_NOT(X, query_gradients, QueryGradients, T, WIDTH)                                    \
    BIASED_OR_NOT(X, key_gradients, KeyGradients, T, WIDTH)                                        \
    BIASED_OR_NOT(X, cached_attention, CachedAttention, T, WIDTH)

#define NORM_KERNELS(X, T, PACKS)                                                                  \
    X(norm_##PACKS##_##T, Norm<T, PACKS>)                                                          \
    X(norm_backward_##PACKS##_##T, NormBackward<T, PACKS>)

#define HELD_NORM_KERNELS(X, T, PACKS)                                                             \
    NORM_KERNELS(X, T, PACKS)                                                                      \
    X(epilogue_then_norm_##PACKS##_##T, EpilogueThenNorm<T, PACKS>)                                \
    X(norm_then_epilogue_backward_##PACKS##_##T, NormThenEpilogueBackward<T, PACKS>)

#define TYPED_KERNELS(X, T)                                                                        \
    X(blend_f32_##T, Blend<T, f32>)                                                                \
    X(blend_bf16_##T, Blend<T, bf16>)                                                              \
    X(embed_##T, Embed<T>)                                                                         \
    X(embed_backward_##T, EmbedBackward<T>)                                                        \
    X(epilogue_##T, Epilogue<T>)                                                                   \
    X(epilogue_backward_##T, EpilogueBackward<T>)                                                  \
    X(activate_##T, Activate<T>)                                                                   \
    X(activate_backward_##T, ActivateBackward<T>)                                                  \
    X(cross_entropy_##T, CrossEntropy<T>)                                                          \
    NORM_KERNELS(X, T, 0)                                                                          \
    HELD_NORM_KERNELS(X, T, 1)                                                                     \
    HELD_NORM_KERNELS(X, T, 2)                                                                     \
    HELD_NORM_KERNELS(X, T, 4)                                                                     \
    ATTENTION_KERNELS(X, T, 0)                                                                     \
    ATTENTION_KERNELS(X, T, 32)                                                                    \
    ATTENTION_KERNELS(X, T, 64)                                                                    \
    ATTENTION_KERNELS(X, T, 128)

#define ALL_KERNELS(X)                                                                             \
    TYPED_KERNELS(X, f32)                                                                          \
    TYPED_KERNELS(X, bf16)                                                                         \
    X(top_k_f32, TopK)                                                                             \
    X(sum_squares_f32, SumSquares)                                                                 \
    X(norm_factor_f32, NormFactor)                                                                 \
    X(nesterov_f32, Nesterov)                                                                      \
    X(fetch_u32, Fetch)                                                                            \
    X(adam_f32, Adam)

// How many blocks a multiprocessor must have registers for. Zero leaves it to the compiler.
template <class Kernel> constexpr int RESIDENT = 0;
template <> constexpr int RESIDENT<Attention<bf16, 64>> = 4;
template <> constexpr int RESIDENT<KeyGradients<bf16, 64>> = 3;
template <> constexpr int RESIDENT<Norm<bf16, 2>> = 4;
template <> constexpr int RESIDENT<EpilogueThenNorm<bf16, 2>> = 4;
template <> constexpr int RESIDENT<NormThenEpilogueBackward<bf16, 2>> = 2;

#define ENTRY_POINT(name, ...)                                                                     \
    using name##_kernel = __VA_ARGS__;                                                             \
    extern "C" __global__ void __launch_bounds__(name##_kernel::THREADS, RESIDENT<name##_kernel>)  \
        name(const name##_kernel kernel) {                                                         \
        kernel.run();                                                                              \
    }

ALL_KERNELS(ENTRY_POINT)
