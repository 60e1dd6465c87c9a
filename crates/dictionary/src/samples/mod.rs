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
pub fn knob(name: &str, usual: f64) -> f64 {
    std::env::var(name).map_or(usual, |it| it.parse().unwrap())
}
