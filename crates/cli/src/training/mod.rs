//! What `pretrain`, `compose` and `publish` share: planning stages, running them, saving blocks.

mod defaults;
mod destination;
mod joint;
mod plan;
mod pretraining;
mod progress;
mod shape;
mod stage;

pub use defaults::{DEFAULT_SEED, Task};
pub use destination::{Destination, Overwrite, new_manifest};
pub use joint::JointArgs;
pub use plan::Plan;
pub use pretraining::{Pretraining, PretrainingText, read_text};
pub use shape::Shape;
pub use stage::{Stage, Summary};
