//! The Transformer, intermediate layers, composing and search.
