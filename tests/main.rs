//! The real binary, end to end. One test binary, so that it links once.

mod block;
mod common;
mod compose;
mod fixture;
mod gpu;
mod leakage;
mod pretrain;
mod registry;
mod sample;
mod stored;
mod task;
mod translate;
mod workspace;
