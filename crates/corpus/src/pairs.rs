//! A bitext that may be larger than memory.

use std::path::Path;

use blocks_text::{Pair, RowWriter, Text, spread};

use crate::Result;

/// The source's text and the target's, line for line. Cheap to clone.
#[derive(Clone)]
pub struct Pairs(pub [Text; 2]);

impl Pairs {
    /// Whatever `fill` gives to the function that it is called with. Much text lies in `dir`.
    pub fn collect(
        dir: &Path,
        fill: impl FnOnce(&mut dyn FnMut([&str; 2]) -> Result<()>) -> Result<()>,
    ) -> Result<Self> {
        let (mut writer, mut rows) = (RowWriter::new(dir), [Vec::new(), Vec::new()]);
        fill(&mut |sides| {
            for (rows, side) in rows.iter_mut().zip(sides) {
                rows.push(writer.push(side.as_bytes())?);
            }
            Ok(())
        })?;
        let written = writer.finish()?;
        Ok(Self(rows.map(|rows| Text::new(written.clone(), rows))))
    }

    pub fn of(pairs: &[Pair], dir: &Path) -> Result<Self> {
        Self::collect(dir, |add| {
            pairs
                .iter()
                .try_for_each(|pair| add([&pair.source, &pair.target]))
        })
    }

    pub fn count(&self) -> usize {
        self.0[0].count()
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().flat_map(Text::lengths).sum()
    }

    pub fn get(&self, at: usize) -> [&str; 2] {
        self.0.each_ref().map(|side| side.get(at))
    }

    pub fn pair(&self, at: usize) -> Pair {
        let [source, target] = self.get(at).map(str::to_owned);
        Pair { source, target }
    }

    pub fn select(&self, places: impl Iterator<Item = usize> + Clone) -> Self {
        Self(self.0.each_ref().map(|side| side.select(places.clone())))
    }

    /// Evenly spaced pairs, of about `bytes` at most.
    pub fn spread(&self, bytes: usize) -> Vec<Pair> {
        spread(self.count(), self.bytes(), bytes)
            .map(|at| self.pair(at))
            .collect()
    }
}
