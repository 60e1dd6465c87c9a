//! A command that `mpirun` or `srun` has started several times. Rank 0 runs it as a lone process
//! would; the others only compute what it sends them, and touch no file.

mod launch;
mod seat;
#[cfg_attr(not(feature = "mpi"), path = "no_world.rs")]
mod world;

use std::cell::{Cell, OnceCell};

use anyhow::{Context, Result};
use blocks_kernels::Device;
use blocks_train::{Ranks, follow};

use self::launch::Launch;
pub use self::seat::Seat;
use crate::interrupt;
use crate::options::DeviceArgs;

// MPI is called from the main thread alone.
thread_local! {
    static SEAT: Cell<Option<Seat>> = const { Cell::new(None) };
    /// Never dropped, since that may wait for ranks that are gone.
    static LED: OnceCell<&'static Ranks> = const { OnceCell::new() };
}

/// Runs `command` if this process is alone or rank 0, and otherwise works for the one that does.
pub fn run(device: DeviceArgs, command: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(launch) = Launch::of_this_process() else {
        return command();
    };
    let (link, seat) = world::join(&launch)?;
    SEAT.set(Some(seat));
    let rank = link.rank();
    if rank == 0 {
        lead(|| Ranks::leading(link));
        return command();
    }
    // Launchers signal every rank, and rank 0 cannot save unless the others finish their step.
    let is_to_stop = || interrupt::received().is_some();
    interrupt::deferred(|| anyhow::Ok(follow(link, &device.open()?, &is_to_stop)?))
        .with_context(|| format!("rank {rank} of {} failed", launch.ranks))
}

/// For a command whose copies would race for the same folders.
pub fn refuse(command: &str) -> Result<()> {
    Launch::of_this_process().map_or(Ok(()), |launch| {
        Err(launch.refusal(
            &format!("`{command}` cannot share its work among them"),
            "start one task",
        ))
    })
}

/// Call it last, with the exit code, once any error has been printed.
pub fn leave(code: u8) {
    if seat().is_some() {
        match LED.with(|led| led.get().map_or(code == 0, |ranks| ranks.dismiss())) {
            true => world::leave(),
            false => world::abort(code),
        }
    }
}

/// `None` for a process that is alone.
pub fn seat() -> Option<Seat> {
    SEAT.get()
}

/// The ranks that this process leads, which may be itself alone.
pub fn led() -> &'static Ranks {
    lead(Ranks::default)
}

fn lead(ranks: impl FnOnce() -> Ranks) -> &'static Ranks {
    LED.with(|led| *led.get_or_init(|| Box::leak(Box::new(ranks()))))
}

/// What the command computes on.
pub fn describe(device: &Device) -> String {
    match led().count() {
        1 => device.to_string(),
        ranks => format!("{ranks} ranks of {device}"),
    }
}
