//! The real binary, end to end. One test binary, so that it links once.

mod block;
mod common;
mod fixture;
mod registry;
mod workspace;
