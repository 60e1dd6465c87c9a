//! A sweep's cells: each is one `blocks compose`, named after all that decides its result.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use blocks_manifest::{Init, sha256_hex};
use serde_json::json;

use super::file::{Grid, Labelled};
use super::flags::Flags;
use crate::commands::compose::{self, Inputs};
use crate::comparison::{Candidate, RowOutline, TableOutline};

/// Flags that the sweep sets itself, or that would make a cell train nothing or something else.
const RESERVED: [&str; 8] = [
    "name", "seed", "force", "like", "check", "dry-run", "baseline", "mono",
];
/// Flags that name what [`Inputs::identity`] holds by content, or that only say where to compute.
const PLACES: [&str; 9] = [
    "src", "tgt", "data", "train", "dev", "test", "preset", "device", "threads",
];

pub struct Cell {
    pub label: String,
    pub flags: Flags,
    pub args: compose::Args,
    pub seed: i64,
}

impl Cell {
    fn new(label: String, flags: Flags, seed: i64) -> Result<Self> {
        for flag in RESERVED {
            ensure!(
                flags.get(flag).is_none(),
                "a sweep's cells cannot have `{flag}`"
            );
        }
        let mut flags = flags.with("seed", seed);
        let args: compose::Args = flags.parse(&[])?;
        if args.init() == Init::Rnd2rnd {
            flags = flags.without(&["freeze", "freeze-steps", "random-cross-attention"]);
        }
        // Spelled out, so that a cell is the same whether or not its file relies on defaults.
        let flags = flags
            .with("init", args.init().to_string())
            .with("il", args.layer().to_string());
        let args: compose::Args = flags.parse(&[])?;
        args.check_frozen_parts()?;
        Ok(Self {
            label: format!("{label}, seed {seed}"),
            args,
            flags,
            seed,
        })
    }

    /// Equal in any sweep for equal settings, blocks and text, so that nothing is trained twice.
    pub fn name(&self, inputs: &Inputs) -> String {
        let settings = self.flags.clone().without(&PLACES).arguments();
        let hash = sha256_hex(json!([settings, inputs.identity]).to_string().as_bytes());
        let [source, target] = &inputs.languages;
        format!(
            "{source}-{target}-{}-{}-{hash:.10}",
            self.args.init(),
            self.args.layer()
        )
    }
}

pub struct Cells {
    /// Each once, however many tables it is in.
    pub all: Vec<Cell>,
    /// For each place in the tables, in the order of [`places`], the cell that is there.
    placed: Vec<usize>,
}

/// Row by row, then by column, candidate and seed.
fn places(grid: &Grid) -> impl Iterator<Item = ([&Labelled; 3], i64)> {
    grid.rows.iter().flat_map(move |(row, candidates)| {
        let entries = grid.columns.iter().flat_map(move |column| {
            candidates
                .iter()
                .map(move |candidate| [column, row, candidate])
        });
        entries.flat_map(|parts| grid.seeds.iter().map(move |&seed| (parts, seed)))
    })
}

impl Cells {
    /// Checks every cell's flags. `overrides` outrank all of the file's.
    pub fn of(grids: &[Grid], overrides: &Flags) -> Result<Self> {
        let (mut all, mut placed, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for grid in grids {
            for (parts @ [column, row, candidate], seed) in places(grid) {
                let flags = parts
                    .iter()
                    .fold(grid.flags.clone(), |flags, it| flags.under(&it.flags));
                let mut label = format!("{}: {}", column.label, row.label);
                if candidate.flags != Flags::default() {
                    label += &format!(" ({})", candidate.label);
                }
                let place = format!("in `{}`, at {label}", grid.title);
                let cell = Cell::new(label, flags.under(overrides), seed).context(place)?;
                placed.push(*known.entry(cell.flags.arguments()).or_insert_with(|| {
                    all.push(cell);
                    all.len() - 1
                }));
            }
        }
        Ok(Self { all, placed })
    }

    /// Refuses a column whose scores would not be of one test set, in one way.
    pub fn check_comparable(&self, grids: &[Grid], inputs: &[Result<Inputs>]) -> Result<()> {
        let mut placed = self.placed.iter();
        for grid in grids {
            let mut firsts = HashMap::new();
            for (([column, row, _], _), &cell) in places(grid).zip(placed.by_ref()) {
                let Ok(inputs) = &inputs[cell] else { continue };
                let own = (&inputs.texts[1..], inputs.scoring);
                let (first, theirs) = firsts
                    .entry(std::ptr::from_ref(column))
                    .or_insert((&row.label, own));
                ensure!(
                    *theirs == own,
                    "in `{}`, the rows `{first}` and `{}` are scored differently at {}\n\
                     hint: give `dev`, `test`, `tokenize` and `lowercase` to a whole pair or table; a preset sets the last two",
                    grid.title,
                    row.label,
                    column.label
                );
            }
        }
        Ok(())
    }

    /// `names` has each cell's model, if it can have one.
    pub fn outlines(&self, grids: &[Grid], names: &[Option<String>]) -> Vec<TableOutline> {
        let mut placed = self.placed.iter().map(|&cell| names[cell].clone());
        let mut table = |grid: &Grid| {
            let mut row = |(row, among): &(Labelled, Vec<Labelled>)| {
                let mut candidate = |it: &Labelled| Candidate {
                    label: (among.len() > 1).then(|| it.label.clone()),
                    models: placed.by_ref().take(grid.seeds.len()).collect(),
                };
                let columns = grid.columns.iter();
                RowOutline {
                    label: row.label.clone(),
                    candidates: columns
                        .map(|_| among.iter().map(&mut candidate).collect())
                        .collect(),
                }
            };
            TableOutline {
                title: grid.title.clone(),
                columns: grid.columns.iter().map(|it| it.label.clone()).collect(),
                rows: grid.rows.iter().map(&mut row).collect(),
            }
        };
        grids.iter().map(&mut table).collect()
    }
}
