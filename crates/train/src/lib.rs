//! One training loop for every objective, its optimisers and its checkpoints.

mod adam;
mod checkpoint;
mod evaluation;
mod feed;
mod muon;
mod optimizer;
mod ranks;
mod run;
mod saving;
mod schedule;
mod settings;
mod speed;
mod state;
mod step;

pub use checkpoint::Checkpoint;
pub use evaluation::{Criterion, Dev, SourceUse, Validation, source_use};
pub use ranks::{Link, Ranks, follow};
pub use run::{Observer, Outcome, Progress, Run};
pub use saving::Saving;
pub use schedule::{Budget, peak_rate};
pub use settings::{Frozen, OptimizerKind, Settings};
pub use speed::step_time;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] blocks_model::Error),
    #[error(transparent)]
    Kernel(#[from] blocks_kernels::Error),
    #[error("the loss stopped being a finite number at step {step}\nhint: lower `--learning-rate`")]
    Diverged { step: u64 },
    #[error(
        "rank {rank} runs another build of blocks\nhint: start the same binary on every machine"
    )]
    OtherBuild { rank: usize },
    #[error(
        "it has {0}, and rank 0 has the other kind of device\nhint: give every rank a GPU, or pass `--device cpu`"
    )]
    OtherDevice(String),
    #[error("stopped after step {step} of {planned_steps}")]
    Stopped { step: u64, planned_steps: u64 },
    #[error("cannot write the checkpoint {}: {cause}\nhint: make room on that disk, and run the same command again", path.display())]
    Save {
        path: std::path::PathBuf,
        cause: std::io::Error,
    },
    #[error("cannot use the checkpoint {}: {problem}", path.display())]
    Checkpoint {
        path: std::path::PathBuf,
        problem: String,
    },
}
