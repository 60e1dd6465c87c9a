//! One training loop for every objective, and its optimisers.

mod adam;
mod evaluation;
mod muon;
mod optimizer;
mod run;
mod schedule;
mod settings;
mod speed;
mod step;

pub use evaluation::{Criterion, Dev, SourceUse, Validation, source_use};
pub use run::{Observer, Outcome, Progress, Run};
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
}
