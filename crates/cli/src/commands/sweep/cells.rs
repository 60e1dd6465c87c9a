//! A sweep's cells: each is one `blocks compose`, named after all that decides its result.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use blocks_manifest::{Init, sha256_hex};
use serde_json::json;

use super::file::{Grid, Labelled};
use super::flags::Flags;
use super::place::Place;
use crate::commands::compose::{self, Inputs};
use crate::comparison::{Candidate, RowOutline, TableOutline};

/// Flags that the sweep sets itself, or that would make a cell train nothing or something else.
const RESERVED: [&str; 8] = [
    "name", "seed", "force", "like", "check", "dry-run", "baseline", "mono",
];
/// Flags that name what [`Inputs::identity`] holds by content, or that only say where to compute.
const PLACES: [&str; 10] = [
    "src", "tgt", "data", "train", "dev", "test", "dict", "preset", "device", "threads",
];

pub struct Cell {
    pub label: String,
    /// The label of the first column that it is in.
    pub column: String,
    pub flags: Flags,
    /// The flags of the joint pre-training that it starts from, if it does.
    pub joint: Option<Labelled>,
    pub args: compose::Args,
    pub seed: i64,
}

impl Cell {
    fn new(label: String, place: Place, overrides: &Flags) -> Result<Self> {
        let (flags, joint) = place.flags(overrides)?;
        let seed = place.seed;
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
            column: place.parts[0].label.clone(),
            args,
            flags,
            joint,
            seed,
        })
    }

    pub fn set(&mut self, flags: &Flags) -> Result<()> {
        self.flags = self.flags.clone().with_all(flags);
        self.args = self.flags.parse(&[])?;
        Ok(())
    }

    /// Stands for it in Slurm's queue, where it may wait for the blocks that its name depends on.
    /// Take it before [`Self::set`].
    pub fn key(&self) -> String {
        let settings = |flags: &Flags| flags.clone().without(&["device", "threads"]).arguments();
        let joint = self.joint.as_ref().map(|it| settings(&it.flags));
        sha256_hex(json!([settings(&self.flags), joint]).to_string().as_bytes())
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
    /// For each place in the tables, in the order of [`Place::all`], the cell that is there.
    placed: Vec<usize>,
}

impl Cells {
    /// Checks every cell's flags. `overrides` outrank all of the file's.
    pub fn of(grids: &[Grid], overrides: &Flags) -> Result<Self> {
        let (mut all, mut placed, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for grid in grids {
            for place in Place::all(grid) {
                let [column, row, candidate] = place.parts;
                let mut label = format!("{}: {}", column.label, row.label);
                if candidate.flags != Flags::default() {
                    label += &format!(" ({})", candidate.label);
                }
                let blame = format!("in `{}`, at {label}", grid.title);
                let cell = Cell::new(label, place, overrides).context(blame)?;
                let joint = cell.joint.as_ref().map(|it| it.flags.arguments());
                let key = (cell.flags.arguments(), joint);
                placed.push(*known.entry(key).or_insert_with(|| {
                    all.push(cell);
                    all.len() - 1
                }));
            }
        }
        ensure!(
            all.iter().any(|cell| cell.joint.is_some())
                || grids.iter().all(|grid| grid.joint == Flags::default()),
            "no cell starts from the joint blocks that `[joint]` is for\n\
             hint: give `joint = true` to a row, or to `[compose]` for every row"
        );
        Ok(Self { all, placed })
    }

    /// Those whose inputs were found.
    pub fn usable<'a>(&'a self, inputs: &'a [Result<Inputs>]) -> Vec<(&'a Cell, &'a Inputs)> {
        let cells = self.all.iter().zip(inputs);
        Vec::from_iter(cells.filter_map(|(cell, it)| Some((cell, it.as_ref().ok()?))))
    }

    /// Drops the other cells, and with them the tables.
    pub fn keep_only(&mut self, number: usize) -> Result<()> {
        ensure!(number < self.all.len(), "the sweep has no cell {number}");
        (self.all, self.placed) = (vec![self.all.swap_remove(number)], Vec::new());
        Ok(())
    }

    /// For each place, the numbers of its table, its column and its cell.
    pub fn by_column(&self, grids: &[Grid]) -> impl Iterator<Item = (usize, usize, usize)> {
        let columns = (grids.iter().enumerate())
            .flat_map(|(table, grid)| Place::all(grid).map(move |it| (table, it.column)));
        (columns.zip(&self.placed)).map(|((table, column), &cell)| (table, column, cell))
    }

    /// Refuses a column whose scores would not be of one test set, in one way.
    pub fn check_comparable(&self, grids: &[Grid], inputs: &[Result<Inputs>]) -> Result<()> {
        let mut placed = self.placed.iter();
        for grid in grids {
            let mut firsts = HashMap::new();
            for (place, &cell) in Place::all(grid).zip(placed.by_ref()) {
                let [column, row, _] = place.parts;
                let Ok(inputs) = &inputs[cell] else { continue };
                let own = (&inputs.texts[1..], inputs.scoring);
                let (first, theirs) = firsts.entry(place.column).or_insert((&row.label, own));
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
    pub fn outlines(
        &self,
        grids: &[Grid],
        names: &[Option<String>],
        dictionary_words: Vec<Vec<Option<BTreeSet<String>>>>,
    ) -> Vec<TableOutline> {
        let mut placed = self.placed.iter().map(|&cell| names[cell].clone());
        let table = |(grid, dictionary_words): (&Grid, _)| {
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
                metrics: grid.metrics.clone(),
                dictionary_words,
            }
        };
        grids.iter().zip(dictionary_words).map(table).collect()
    }
}
