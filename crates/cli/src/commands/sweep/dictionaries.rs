//! The words that each column's dictionary precision is of.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::reading::Sweep;
use crate::commands::compose::Inputs;
use crate::data::read_scored_pairs;
use crate::runs::TargetWords;

impl Sweep {
    /// For each column of each table, the words of its test set that its dictionaries have.
    pub fn dictionary_words(
        &self,
        inputs: &[Result<Inputs>],
    ) -> Result<Vec<Vec<Option<BTreeSet<String>>>>> {
        let mut words = Vec::from_iter(self.grids.iter().map(|it| vec![None; it.columns.len()]));
        let mut known = HashMap::new();
        for (table, column, cell) in self.cells.by_column(&self.grids) {
            let (grid, words) = (&self.grids[table], &mut words[table][column]);
            let (column, bitext) = (&grid.columns[column], &self.cells.all[cell].args.bitext);
            let paths = Vec::from_iter(grid.dictionaries(column).into_iter().map(PathBuf::from));
            let (Ok(inputs), None, false) = (&inputs[cell], &words, paths.is_empty()) else {
                continue;
            };
            let key = (paths.clone(), &inputs.languages, &inputs.texts[2]);
            if !known.contains_key(&key) {
                let test = bitext.corpora(&inputs.sources, inputs.languages())?.test;
                // A test set that cannot be read fails its own cells, with the reason.
                let Some(Ok(test)) = test.as_ref().map(read_scored_pairs) else {
                    continue;
                };
                let found = TargetWords::look_up(&test, &paths, inputs.languages())
                    .with_context(|| format!("cannot use the `dict` of {}", column.label))?;
                known.insert(key.clone(), found);
            }
            *words = known.get(&key).cloned();
        }
        Ok(words)
    }
}
