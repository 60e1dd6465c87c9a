//! Which operations must wait for which, from the memory that each reads and writes.

use std::collections::BTreeMap;

use crate::tensor::Region;

/// From a matrix's first byte to its last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    end: usize,
    is_written: bool,
}

impl Span {
    pub fn of(x: Region, is_written: bool) -> Self {
        let elements = x
            .rows
            .checked_sub(1)
            .map_or(0, |rows| rows * x.stride + x.cols);
        Self {
            start: x.address,
            end: x.address + elements * x.dtype.bytes(),
            is_written,
        }
    }
}

/// The last operation to write a run of memory, and those that have read it since.
#[derive(Clone, Default)]
struct Users {
    writer: Option<usize>,
    readers: Vec<usize>,
}

#[derive(Default)]
pub struct Order {
    /// A run goes from its key to the next.
    runs: BTreeMap<usize, Users>,
    /// For each operation, a bit for each that comes before it, directly or not.
    ancestors: Vec<Vec<u64>>,
}

impl Order {
    /// Takes the next operation, and returns the fewest earlier ones that it can wait for.
    pub fn add(&mut self, spans: &[Span]) -> Vec<usize> {
        let (number, mut after) = (self.ancestors.len(), Vec::new());
        for span in spans.iter().filter(|span| span.start < span.end) {
            for edge in [span.start, span.end] {
                match self.runs.range(..=edge).next_back() {
                    Some((&start, _)) if start == edge => {}
                    run => {
                        _ = self
                            .runs
                            .insert(edge, run.map(|run| run.1.clone()).unwrap_or_default())
                    }
                }
            }
            for (_, users) in self.runs.range_mut(span.start..span.end) {
                after.extend(users.writer);
                if span.is_written {
                    after.append(&mut users.readers);
                    users.writer = Some(number);
                } else {
                    users.readers.push(number);
                }
            }
        }
        after.sort_unstable_by(|a, b| b.cmp(a));
        let mut reached = vec![0u64; number.div_ceil(64)];
        after.retain(|&earlier| {
            let is_needed = earlier < number && reached[earlier / 64] >> (earlier % 64) & 1 == 0;
            if is_needed {
                reached[earlier / 64] |= 1 << (earlier % 64);
                (reached.iter_mut().zip(&self.ancestors[earlier]))
                    .for_each(|(ours, theirs)| *ours |= theirs);
            }
            is_needed
        });
        self.ancestors.push(reached);
        after
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_orders_those_who_share_memory() {
        let span = |start, end, is_written| Span {
            start,
            end,
            is_written,
        };
        let mut order = Order::default();
        for (spans, expected) in [
            (vec![span(0, 8, true)], vec![]),
            (vec![span(0, 4, false), span(8, 12, true)], vec![0]),
            (vec![span(2, 8, false)], vec![0]),
            (
                vec![span(12, 16, true), span(12, 16, false), span(3, 3, true)],
                vec![],
            ),
            (vec![span(3, 4, true)], vec![2, 1]),
            (vec![span(0, 13, false)], vec![4, 3]),
        ] {
            assert_eq!(order.add(&spans), expected);
        }
    }
}
