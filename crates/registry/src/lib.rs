//! Stores, resolves and verifies published blocks.
