//! Training samples made with a dictionary: the paper's joint objectives, and the bridge.

mod alignment;
mod bridge;
mod joint;
mod markers;
mod mix;
mod objectives;
mod replay;

pub use bridge::Bridge;
pub use joint::{Joint, JointObjective, JointText};
pub use markers::markers;
pub use mix::Mix;
pub use replay::Replay;
