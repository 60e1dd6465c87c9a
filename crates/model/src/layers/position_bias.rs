//! T5's relative positions: a learned bias on self-attention's scores, shared by a stack's layers.

use std::rc::Rc;

use blocks_kernels::{Device, DistanceBias, Indices};
use blocks_manifest::{Architecture, Distances, Role};

use crate::layout::Param;
use crate::{Layout, Parameters, Result};

pub(crate) struct PositionBias {
    /// `[buckets, heads]`
    table: Param,
    distances: Distances,
    /// Whether keys after the query have buckets of their own.
    both_ways: bool,
}

impl PositionBias {
    pub fn new(layout: &mut Layout, role: Role, stack: &Architecture) -> Option<Self> {
        let distances = stack.distances?;
        let name = format!("{role}.position_bias");
        Some(Self {
            table: layout.add_table(name, distances.buckets, stack.heads),
            distances,
            both_ways: role == Role::Encoder,
        })
    }

    /// For a pass whose sentences have up to `longest` tokens.
    pub fn for_pass(&self, device: &Device, longest: usize) -> Result<PassBias> {
        let reach = longest.min(self.distances.farthest) as isize;
        let buckets: Vec<u32> = (-reach..=reach)
            .map(|distance| bucket(self.distances, self.both_ways, distance) as u32)
            .collect();
        Ok(PassBias {
            table: self.table,
            buckets: Rc::new(Indices::new(device, &buckets)?),
        })
    }
}

#[derive(Clone)]
pub(crate) struct PassBias {
    pub table: Param,
    buckets: Rc<Indices>,
}

impl PassBias {
    pub fn of<'a>(&'a self, parameters: &'a Parameters) -> DistanceBias<'a> {
        DistanceBias {
            table: parameters.exact(self.table),
            buckets: &self.buckets,
        }
    }
}

/// `distance` is the key's position less the query's. Half of a direction's buckets hold one
/// distance each, and the others widen geometrically.
fn bucket(distances: Distances, both_ways: bool, distance: isize) -> usize {
    let count = distances.buckets / if both_ways { 2 } else { 1 };
    let first = match distance > 0 {
        true if both_ways => count,
        true => return 0,
        false => 0,
    };
    let (distance, exact) = (distance.unsigned_abs(), count / 2);
    if distance < exact {
        return first + distance;
    }
    // Each step is rounded to f32 as in transformers, which decides the side of a bucket's edge.
    // Logarithms go through f64, so that they do not depend on the platform's.
    let log = |x: f64| x.ln() as f32;
    let ratio = distance as f32 / exact as f32;
    let share = log(ratio.into()) / log(distances.farthest as f64 / exact as f64);
    first + (exact + (share * (count - exact) as f32) as usize).min(count - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expected values are from transformers' `_relative_position_bucket`: the least distance in
    /// each bucket that holds several. Arithmetic in f64 misplaces an edge in the last three cases.
    #[test]
    fn buckets_equal_those_of_transformers() {
        let cases: [(usize, usize, bool, &[usize]); 7] = [
            (32, 128, true, &[8, 12, 16, 23, 32, 46, 64, 91]),
            (
                32,
                128,
                false,
                &[
                    16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113,
                ],
            ),
            (
                64,
                256,
                true,
                &[
                    16, 20, 23, 27, 32, 39, 46, 54, 64, 77, 91, 108, 128, 153, 182, 216,
                ],
            ),
            (7, 10, true, &[1, 4]),
            (18, 128, true, &[4, 8, 16, 32, 64]),
            (10, 160, false, &[5, 10, 20, 40, 80]),
            (9, 4096, false, &[4, 16, 64, 256, 1024]),
        ];
        for (buckets, farthest, both_ways, edges) in cases {
            let found = |distance| bucket(Distances { buckets, farthest }, both_ways, distance);
            for distance in 1..2 * farthest {
                let before = match edges.partition_point(|&edge| edge <= distance) {
                    0 => distance,
                    passed => edges[0] + passed - 1,
                };
                let after = if both_ways { buckets / 2 + before } else { 0 };
                assert_eq!(
                    [-1, 0, 1].map(|sign| found(sign * distance as isize)),
                    [before, 0, after],
                    "{buckets} buckets to {farthest}, at {distance}"
                );
            }
        }
    }
}
