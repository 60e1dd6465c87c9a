//! A place in a table, and the flags that its file gives it.

use anyhow::{Result, bail, ensure};
use toml::Value;

use super::file::{Grid, Labelled, describe};
use super::flags::{Flags, as_typed};
use super::joint;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    grid: &'a Grid,
    /// Its column, row and candidate, each of which outranks those before it.
    pub parts: [&'a Labelled; 3],
    /// The number of its column.
    pub column: usize,
    pub seed: i64,
}

impl<'a> Place<'a> {
    /// Row by row, then by column, candidate and seed.
    pub fn all(grid: &'a Grid) -> impl Iterator<Item = Self> {
        grid.rows.iter().flat_map(move |(row, candidates)| {
            let entries = (0..grid.columns.len())
                .flat_map(move |column| candidates.iter().map(move |it| (column, it)));
            entries.flat_map(move |(column, candidate)| {
                grid.seeds.iter().map(move |&seed| Self {
                    grid,
                    parts: [&grid.columns[column], row, candidate],
                    column,
                    seed,
                })
            })
        })
    }

    fn layers(self) -> impl Iterator<Item = &'a Flags> {
        let parts = self.parts.map(|part| &part.flags);
        [&self.grid.flags].into_iter().chain(parts)
    }

    /// Those of its `compose`, and of its joint pre-training if it has one. `overrides` outrank both.
    pub fn flags(self, overrides: &Flags) -> Result<(Flags, Option<Labelled>)> {
        let flags = self.layers().fold(Flags::default(), Flags::under);
        let (dictionaries, has_bridge) = (flags.values("dict"), has_bridge(&flags)?);
        let joint = self.joint(&dictionaries, overrides)?;
        ensure!(
            has_bridge || joint.is_some() || dictionaries == self.grid.dictionaries(self.parts[0]),
            "the row's `dict` is used for nothing\nhint: add `bridge = true` or `joint`, or give `dict` to the pair"
        );
        let flags = flags.without(&["joint", "bridge", "dict"]);
        let flags = if has_bridge {
            ensure!(
                !dictionaries.is_empty(),
                "`bridge` needs a dictionary\nhint: give the pair `dict = [\"FILE\"]`"
            );
            flags.with_each("dict", dictionaries)
        } else {
            flags.without(&["bridge-share", "bridge-steps"])
        };
        // The command line's seed is the table's already.
        Ok((flags.under(&overrides.clone().without(&["seed"])), joint))
    }

    /// It is labelled by what sets it apart from `[joint]`.
    fn joint(self, dictionaries: &[String], overrides: &Flags) -> Result<Option<Labelled>> {
        let (mut is_joint, mut own) = (false, Flags::default());
        for value in self.layers().filter_map(|flags| flags.value("joint")) {
            match value {
                &Value::Boolean(is_set) => is_joint = is_set,
                Value::Table(_) => (is_joint, own) = (true, own.under(&value.clone().try_into()?)),
                other => bail!(
                    "`joint` is `{}`; it is true, false, or a table of flags such as {{ objective = \"mlm\" }}",
                    as_typed(other)
                ),
            }
        }
        if !is_joint {
            return Ok(None);
        }
        let pairs = Flags::default().with("dict", dictionaries.to_vec());
        let mut flags = pairs.under(&self.grid.joint).under(&own).under(overrides);
        for flag in ["dict", "keep-out"] {
            let paths = flags.values(flag);
            flags = flags.with_each(flag, paths);
        }
        joint::check(&flags)?;
        Ok(Some(Labelled {
            label: describe(&own.without(&["dict", "mono", "keep-out"])),
            flags,
        }))
    }
}

fn has_bridge(flags: &Flags) -> Result<bool> {
    match flags.value("bridge") {
        None => Ok(false),
        Some(&Value::Boolean(is_set)) => Ok(is_set),
        Some(other) => bail!("`bridge` is `{}`; it is true or false", as_typed(other)),
    }
}
