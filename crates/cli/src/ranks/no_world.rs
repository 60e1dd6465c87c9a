//! In place of `world.rs`, in a build without MPI.

use std::rc::Rc;

use anyhow::Result;
use blocks_train::Link;

use super::{Launch, Seat};

pub fn join(launch: &Launch) -> Result<(Rc<dyn Link>, Seat)> {
    Err(launch.refusal(
        "this build of blocks has no MPI support",
        "build it with `--features mpi`, or start one task",
    ))
}

pub fn leave() {
    unreachable!("no job was joined")
}

pub fn abort(_code: u8) {
    unreachable!("no job was joined")
}
