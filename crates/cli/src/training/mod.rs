//! What `pretrain`, `compose` and `publish` share: planning stages, running them, saving blocks.

mod checkpoints;
mod defaults;
mod destination;
mod identity;
mod joint;
mod plan;
mod pretraining;
mod progress;
mod shape;
mod stage;

pub use checkpoints::Checkpoints;
pub use defaults::{DEFAULT_SEED, Task};
pub use destination::{Destination, Overwrite, new_manifest};
pub use joint::JointArgs;
pub use plan::Plan;
pub use pretraining::Pretraining;
pub use shape::Shape;
pub use stage::{Stage, Summary};
