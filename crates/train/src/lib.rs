//! One training loop for every objective, and its optimisers.
