//! A sweep file, and the tables of cells that it stands for.

use anyhow::{Context, Result, bail, ensure};
use blocks_manifest::{Init, parse_language};
use serde::Deserialize;
use toml::Value;

use super::flags::{Flags, as_typed};
use crate::comparison::Metric;
use crate::training::DEFAULT_SEED;

const MOST_CELLS: usize = 100_000;

/// The whole file, or one of its tables, which inherits what it leaves out.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    pub title: Option<String>,
    pairs: Vec<Value>,
    sizes: Vec<Value>,
    seeds: Vec<i64>,
    inits: Vec<String>,
    layers: Vec<String>,
    rows: Vec<Row>,
    pub compose: Flags,
    pub pretrain: Flags,
    joint: Flags,
    metrics: Vec<Metric>,
    table: Vec<Section>,
}

#[derive(Debug, Clone, Default, Deserialize)]
struct Row {
    label: Option<String>,
    /// For each flag, the values to try.
    #[serde(default, alias = "best_of", rename = "best-of")]
    best_of: Flags,
    #[serde(flatten)]
    flags: Flags,
}

/// Some of a cell's flags, and what to call them.
#[derive(Debug, Clone)]
pub struct Labelled {
    pub label: String,
    pub flags: Flags,
}

pub struct Grid {
    pub title: String,
    pub flags: Flags,
    /// What a cell's `joint` starts from.
    pub joint: Flags,
    pub metrics: Vec<Metric>,
    pub columns: Vec<Labelled>,
    /// Each row, and its candidates. The first is the baseline.
    pub rows: Vec<(Labelled, Vec<Labelled>)>,
    pub seeds: Vec<i64>,
}

impl Grid {
    /// The paths in a column's `dict`.
    pub fn dictionaries(&self, column: &Labelled) -> Vec<String> {
        self.flags.clone().under(&column.flags).values("dict")
    }
}

fn own_or<'a, T>(own: &'a [T], inherited: &'a [T]) -> &'a [T] {
    if own.is_empty() { inherited } else { own }
}

impl Section {
    pub fn grids(&self, name: &str) -> Result<Vec<Grid>> {
        let title = self.title.as_deref().unwrap_or(name);
        if self.table.is_empty() {
            return Ok(vec![self.grid(&Self::default(), title.to_owned())?]);
        }
        let grid = |(number, table): (usize, &Self)| {
            let title = table.title.clone().unwrap_or(format!("Table {number}"));
            ensure!(
                table.table.is_empty() && table.pretrain == Flags::default(),
                "table {number} has `table` or `pretrain`, which only the whole file can have"
            );
            table
                .grid(self, title)
                .with_context(|| format!("in table {number}"))
        };
        (1..).zip(&self.table).map(grid).collect()
    }

    fn grid(&self, file: &Self, title: String) -> Result<Grid> {
        let (pairs, all) = (own_or(&self.pairs, &file.pairs), [Value::from("all")]);
        ensure!(
            !pairs.is_empty(),
            "there are no `pairs`\nhint: list them, as `pairs = [\"it-de\"]`"
        );
        let sizes = own_or(own_or(&self.sizes, &file.sizes), &all);
        let mut seeds = own_or(own_or(&self.seeds, &file.seeds), &[DEFAULT_SEED as i64]).to_vec();
        seeds.sort_unstable();
        seeds.dedup();
        let has_own_rows = self.rows.len() + self.inits.len() + self.layers.len() > 0;
        let rows = if has_own_rows { self } else { file }.rows()?;
        let candidates = rows.iter().map(|(_, candidates)| candidates.len()).sum();
        check_count([pairs.len(), sizes.len(), seeds.len(), candidates])?;
        let mut columns = Vec::new();
        for pair in pairs {
            let pair = column(pair)?;
            for size in sizes {
                columns.push(cut_to(pair.clone(), size)?);
            }
        }
        let mut grid = Grid {
            title,
            flags: file.compose.clone().under(&self.compose),
            joint: file.joint.clone().under(&self.joint),
            metrics: own_or(&self.metrics, &file.metrics).to_vec(),
            columns,
            rows,
            seeds,
        };
        let has_dictionary = (grid.columns.iter()).any(|it| !grid.dictionaries(it).is_empty());
        ensure!(
            has_dictionary || !grid.metrics.contains(&Metric::Dictionary),
            "`metrics` has `dictionary`, and no pair has one\nhint: give a pair `dict = [\"FILE\"]`"
        );
        if has_dictionary && grid.metrics.is_empty() {
            grid.metrics = vec![Metric::Rare, Metric::Dictionary];
        }
        Ok(grid)
    }

    fn rows(&self) -> Result<Vec<(Labelled, Vec<Labelled>)>> {
        ensure!(
            self.rows.is_empty() || self.inits.len() + self.layers.len() == 0,
            "`rows` cannot stand beside `inits` or `layers`\nhint: give each row its `init` and `il`"
        );
        check_count([self.inits.len(), self.layers.len()])?;
        let rows = if self.rows.is_empty() {
            self.crossed()
        } else {
            self.rows.clone()
        };
        let row = |Row {
                       label,
                       best_of,
                       flags,
                   }: Row| {
            let varied = Vec::from_iter(best_of.iter().map(|(flag, _)| flag.as_str())).join(", ");
            let label = label.unwrap_or_else(|| match varied.is_empty() {
                true => describe(&flags),
                false => format!("{}, best {varied}", describe(&flags)),
            });
            let candidates =
                candidates(&best_of).with_context(|| format!("in the row `{label}`"))?;
            Ok((Labelled { label, flags }, candidates))
        };
        rows.into_iter().map(row).collect()
    }

    /// The baseline, then each initialisation with each layer.
    fn crossed(&self) -> Vec<Row> {
        let row = |init: &str, layer: Option<&String>| {
            let flags = Flags::default().with("init", init);
            Row {
                flags: layer
                    .into_iter()
                    .fold(flags, |flags, layer| flags.with("il", layer.as_str())),
                ..Row::default()
            }
        };
        let (random, none) = (Init::Rnd2rnd.to_string(), "none".to_owned());
        let mut rows = vec![Row {
            label: Some(format!("{random} (baseline)")),
            ..row(&random, Some(&none))
        }];
        let layers: Vec<_> = self.layers.iter().map(Some).collect();
        for init in own_or(&self.inits, &[Init::default().to_string()]) {
            let is_baseline =
                |layer: &&Option<&String>| *init == random && layer.is_none_or(|it| *it == none);
            let layers = own_or(&layers, &[None])
                .iter()
                .filter(|it| !is_baseline(it));
            rows.extend(layers.map(|&layer| row(init, layer)));
        }
        rows
    }
}

fn check_count<const N: usize>(factors: [usize; N]) -> Result<()> {
    let count = factors.into_iter().fold(1, usize::saturating_mul);
    ensure!(count <= MOST_CELLS, "the grid has over {MOST_CELLS} cells");
    Ok(())
}

/// `enc2dec, ffn512, dropout 0.2`
pub fn describe(flags: &Flags) -> String {
    let named = ["init", "il", "objective", "information"];
    let others = flags.clone().without(&named).without(&["joint"]);
    let others = others.arguments().into_iter();
    let others = others.map(|argument| argument.trim_start_matches("--").replacen('=', " ", 1));
    let joint = flags.value("joint").and_then(|joint| match joint {
        Value::Boolean(is_set) => is_set.then(|| "joint".to_owned()),
        own => Some(format!(
            "joint ({})",
            describe(&own.clone().try_into().ok()?)
        )),
    });
    let words = Vec::from_iter(
        named
            .iter()
            .filter_map(|flag| flags.get(flag))
            .chain(others)
            .chain(joint),
    );
    if words.is_empty() {
        "default".to_owned()
    } else {
        words.join(", ")
    }
}

/// Every way to take one value of each flag.
fn candidates(best_of: &Flags) -> Result<Vec<Labelled>> {
    let mut all = vec![Flags::default()];
    for (flag, values) in best_of.iter() {
        let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
            bail!("`best-of.{flag}` must be a list of values to try");
        };
        check_count([all.len(), values.len()])?;
        let extend = |flags: Flags| {
            values
                .iter()
                .map(move |it| flags.clone().with(flag, it.clone()))
        };
        all = all.into_iter().flat_map(extend).collect();
    }
    let labelled = |flags| Labelled {
        label: describe(&flags),
        flags,
    };
    Ok(all.into_iter().map(labelled).collect())
}

/// `"it-de"`, or a table with `src`, `tgt`, a `label` and flags.
fn column(pair: &Value) -> Result<Labelled> {
    const HINT: &str = "hint: write a pair as \"it-de\", or as { src = \"pt-BR\", tgt = \"en\" }";
    let flags = match pair {
        Value::String(text) => {
            let splits = text
                .match_indices('-')
                .map(|(at, _)| [&text[..at], &text[at + 1..]]);
            let splits = splits.filter(|tags| tags.iter().all(|tag| parse_language(tag).is_ok()));
            let [[source, target]] = splits.take(2).collect::<Vec<_>>()[..] else {
                bail!(
                    "the pair `{text}` does not split into two languages in exactly one way\n{HINT}"
                );
            };
            Flags::default().with("src", source).with("tgt", target)
        }
        other => other.clone().try_into().unwrap_or_default(),
    };
    let Some((source, target)) = flags.get("src").zip(flags.get("tgt")) else {
        bail!("the pair `{pair}` lacks `src` or `tgt`\n{HINT}");
    };
    Ok(Labelled {
        label: flags.get("label").unwrap_or(format!("{source}-{target}")),
        flags: flags.without(&["label"]),
    })
}

fn cut_to(pair: Labelled, size: &Value) -> Result<Labelled> {
    match size {
        Value::String(all) if all == "all" => Ok(pair),
        &Value::Integer(count @ 1..) => Ok(Labelled {
            label: format!("{}, {} pairs", pair.label, crate::ui::count(count as u64)),
            flags: pair.flags.with("max-pairs", count),
        }),
        other => bail!(
            "`sizes` has `{}`; each is a number of training pairs, or \"all\"",
            as_typed(other)
        ),
    }
}
