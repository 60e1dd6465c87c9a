//! What `mpirun` or `srun` says of the job that this process is a rank of.

use std::env;

/// `mpirun`'s come first: inside a Slurm job it starts one task a machine, and the ranks from those.
const COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

pub struct Launch {
    pub ranks: usize,
    variable: &'static str,
}

impl Launch {
    /// `None` for a process that is alone.
    pub fn of_this_process() -> Option<Self> {
        let read = |variable| {
            let ranks = env::var(variable).ok()?.parse().ok()?;
            Some(Self { ranks, variable })
        };
        COUNTS.into_iter().find_map(read).filter(|it| it.ranks > 1)
    }

    /// The error of a process that cannot work with the others.
    pub fn refusal(&self, problem: &str, remedy: &str) -> anyhow::Error {
        let Self { ranks, variable } = self;
        anyhow::anyhow!(
            "this is one of {ranks} ranks, and {problem}\nhint: {remedy}; if it is meant to run alone, unset {variable}"
        )
    }
}
