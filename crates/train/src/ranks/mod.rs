//! Data-parallel training. Rank 0 has the data and makes every decision. The others hold a copy of
//! the weights and moments, and do as they are told, so they cannot fall out of step.

mod follower;
mod leader;
mod orders;
mod tensors;

pub use follower::follow;
pub use leader::Ranks;
pub(crate) use orders::StoredLoss;
pub(crate) use tensors::Adder;

/// One rank's way to the others. A fault in it ends the job.
pub trait Link {
    fn rank(&self) -> usize;

    fn ranks(&self) -> usize;

    /// Messages between two ranks arrive in order.
    fn send(&self, to: usize, message: &[u8]);

    fn receive(&self, from: usize) -> Vec<u8>;

    /// All ranks call it, and end with rank 0's values.
    fn broadcast(&self, values: &mut [f32]);

    /// All ranks call it, and get the same sums.
    fn sum(&self, values: &[f32], sums: &mut [f32]);
}
