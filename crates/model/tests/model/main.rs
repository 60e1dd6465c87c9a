//! The model against an independent one in plain candle, and the faults that peers have had.

mod composing;
mod equivalence;
mod fixture;
mod freezing;
mod gpu;
mod plain;
mod search;
mod storage;
