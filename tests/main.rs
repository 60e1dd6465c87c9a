//! The real binary, end to end. One test binary, so that it links once.

mod block;
mod bridge;
mod common;
mod compose;
mod corpus;
mod crashes;
mod fixture;
mod gpu;
mod hub;
mod joint;
mod leakage;
mod lineage;
mod modes;
mod opus;
mod precision;
mod preset;
mod pretrain;
mod registry;
mod resume;
mod sample;
mod stored;
mod sweep;
mod task;
mod translate;
mod versions;
mod workspace;
