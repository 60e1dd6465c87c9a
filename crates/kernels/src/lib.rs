//! Fused operations, forward and backward, on CPU and CUDA.
