//! Turns checkpoints of transformers into blocks.
