//! `blocks sweep`: a grid of translators, trained once each and set against a baseline.

mod cells;
mod file;
mod flags;
mod pretraining;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use self::cells::Cells;
use self::file::{Grid, Section};
use self::flags::{Flags, Overrides};
use self::workers::{Job, Workers};
use super::compose::{Inputs, Survey};
use super::pretrain;
use crate::comparison::Outline;
use crate::options::count_within;
use crate::runs::{Runs, write_json_lines};
use crate::workspace::{RECIPES_DIR, Workspace};
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A sweep file, or the name of one in manifests/sweeps/
    file: PathBuf,
    /// A folder with the text, in place of the file's own `compose.data`
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// How many runs share the cores at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count_within(1..=1024))]
    jobs: usize,
    /// Print what is left to run and the tables so far, and train nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    overrides: Overrides,
}

/// The name that `report` knows a sweep by.
pub fn name_of(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".toml").unwrap_or(&name).to_owned()
}

struct Sweep {
    title: String,
    grids: Vec<Grid>,
    cells: Cells,
    /// The flags of `blocks pretrain`.
    pretrain: Flags,
}

impl Sweep {
    fn read(path: &Path, args: &Args) -> Result<Self> {
        let mut file: Section = toml::from_str(&fs::read_to_string(path)?)?;
        let absolute = |path: &Path| anyhow::Ok(path::absolute(path)?.display().to_string());
        if let Some(dir) = &args.data {
            file.compose = file.compose.with("data", absolute(dir)?);
        }
        let mut overrides = args.overrides.0.clone().without(&["force"]);
        if let Some(preset) = overrides.get("preset").filter(|it| it.ends_with(".toml")) {
            overrides = overrides.with("preset", absolute(preset.as_ref())?);
        }
        if args.jobs > 1 && overrides.get("threads").is_none() {
            let share = thread::available_parallelism()?.get() / args.jobs;
            overrides = overrides.with("threads", share.max(1) as i64);
        }
        let name = name_of(path);
        let mut grids = file.grids(&name)?;
        if let Some(seed) = overrides.get("seed") {
            let seed = seed.parse()?;
            grids.iter_mut().for_each(|grid| grid.seeds = vec![seed]);
        }
        let cells = |overrides: &Flags| Cells::of(&grids, &overrides.clone().without(&["seed"]));
        if let Some(time) = overrides.get("max-time") {
            let share = equal_share(
                humantime::parse_duration(&time)?,
                &cells(&overrides)?,
                args.jobs,
            );
            overrides = overrides.with("max-time", format!("{}ms", share.as_millis().max(1)));
        }
        let pretrain = file.pretrain.under(&overrides);
        (pretrain.parse::<pretrain::Args>(&["und"])).context("in `pretrain`")?;
        Ok(Self {
            cells: cells(&overrides)?,
            title: file.title.unwrap_or(name),
            grids,
            pretrain,
        })
    }

    fn survey(&self, workspace: &Workspace) -> Vec<Result<Inputs>> {
        let (mut survey, cells) = (Survey::default(), self.cells.all.iter());
        cells
            .map(|cell| survey.inputs(&cell.args, workspace))
            .collect()
    }

    /// Each cell's model. A cell has no name until its blocks exist.
    fn names(&self, inputs: Vec<Result<Inputs>>) -> Vec<Result<String>> {
        let name = |(cell, inputs): (&cells::Cell, Result<Inputs>)| {
            let inputs = inputs?;
            match inputs.missing.first() {
                Some(language) => Err(anyhow!("`{language}` has no block")),
                None => Ok(cell.name(&inputs)),
            }
        };
        self.cells.all.iter().zip(inputs).map(name).collect()
    }

    /// The first seed of everything comes first, so that tables fill early.
    fn jobs(&self, names: &[Option<String>], is_done: impl Fn(&str) -> bool) -> Vec<Job> {
        let cells = self.cells.all.iter().zip(names);
        let mut left =
            Vec::from_iter(cells.filter_map(|(cell, name)| Some((cell, name.as_deref()?))));
        let mut taken = BTreeSet::new();
        left.retain(|&(_, name)| taken.insert(name) && !is_done(name));
        left.sort_by_key(|(cell, _)| cell.seed);
        let job = |(cell, name): (&cells::Cell, &str)| {
            // Only this cell has this name, so `--force` replaces nothing but its own earlier try.
            let flags = cell.flags.clone().with("name", name).with("force", true);
            Job {
                label: cell.label.clone(),
                arguments: [vec!["compose".to_owned()], flags.arguments()].concat(),
            }
        };
        left.into_iter().map(job).collect()
    }
}

/// Done or not, every cell and every language counts, so that a resumed sweep has the same shares.
fn equal_share(time: Duration, cells: &Cells, jobs: usize) -> Duration {
    let halves =
        (cells.all.iter()).flat_map(|cell| ["src", "tgt"].map(|flag| cell.flags.get(flag)));
    let runs = [BTreeSet::from_iter(halves).len(), cells.all.len()];
    time / runs.iter().map(|count| count.div_ceil(jobs)).sum::<usize>() as u32
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let workspace = Workspace::find(global)?;
    let named = (workspace.root().join(RECIPES_DIR).join("sweeps"))
        .join(format!("{}.toml", args.file.display()));
    let path = if !args.file.is_file() && named.is_file() {
        &named
    } else {
        &args.file
    };
    let sweep = Sweep::read(path, &args)
        .with_context(|| format!("cannot use the sweep {}", workspace.display(path)))?;
    // A sweep's paths start at the root, as a recipe's do.
    let workspace = workspace.with_absolute_registry()?;
    env::set_current_dir(workspace.root()).context("cannot enter the workspace")?;

    let (mut inputs, workers) = (
        sweep.survey(&workspace),
        Workers::new(&workspace, args.jobs)?,
    );
    let usable: Vec<&Inputs> = inputs.iter().flatten().collect();
    if usable.iter().any(|it| it.is_sample) {
        crate::data::announce_sample();
    }
    let missing = Vec::from_iter(pretraining::missing(&usable).into_keys()).join(", ");
    let waiting = usable.iter().filter(|it| !it.missing.is_empty()).count();
    if !missing.is_empty() {
        ui::status(
            "Missing",
            format_args!("blocks for {missing}, which are pre-trained first"),
        );
        if !args.dry_run {
            pretraining::run(&usable, &sweep.pretrain, &workers)?;
            inputs = sweep.survey(&workspace);
        }
    }

    let mut failures: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let is_waiting = |inputs: &Result<Inputs>| {
        args.dry_run && inputs.as_ref().is_ok_and(|it| !it.missing.is_empty())
    };
    let excused: Vec<bool> = inputs.iter().map(is_waiting).collect();
    let mut names = Vec::new();
    for ((cell, name), is_excused) in sweep.cells.all.iter().zip(sweep.names(inputs)).zip(excused) {
        if let (Err(error), false) = (&name, is_excused) {
            failures
                .entry(format!("{error:#}"))
                .or_default()
                .push(cell.label.clone());
        }
        names.push(name.ok());
    }
    for (reason, cells) in &failures {
        ui::warn(format_args!("{} cannot be run: {reason}", some_of(cells)));
    }

    let (runs, again) = (
        Runs::read(&workspace)?,
        args.overrides.0.get("force").is_some(),
    );
    let jobs = sweep.jobs(&names, |name| {
        !again && runs.of_block(&workspace, name).is_some()
    });
    let done = BTreeSet::from_iter(names.iter().flatten()).len() - jobs.len();
    let left = jobs.len() + if args.dry_run { waiting } else { 0 };
    ui::status(
        "Plan",
        format_args!(
            "{} cells: {done} done, {left} to run",
            sweep.cells.all.len()
        ),
    );
    let (name, outline) = (
        name_of(path),
        sweep
            .cells
            .outline(sweep.title.clone(), &sweep.grids, &names),
    );
    if args.dry_run {
        jobs.iter()
            .for_each(|job| ui::status("Would run", &job.label));
    } else {
        let path = Outline::path(&workspace, &name);
        fs::create_dir_all(path.parent().expect("it is in a folder"))?;
        write_json_lines(&path, &[&outline])?;
        for (number, error) in workers.run("Running", &jobs) {
            failures
                .entry(format!("{error:#}"))
                .or_default()
                .push(jobs[number].label.clone());
        }
    }

    let tables = outline.tables(&workspace, &Runs::read(&workspace)?)?;
    if global.json {
        let failed = failures
            .iter()
            .map(|(error, cells)| json!({"cells": cells, "error": error}));
        ui::print_json(&json!({
            "name": name, "cells": sweep.cells.all.len(), "skipped": done,
            "failed": failed.collect::<Vec<_>>(), "tables": tables,
        }))?;
    } else {
        ui::print(Vec::from_iter(tables.iter().map(|table| table.markdown())).join("\n\n"))?;
    }
    let reasons = failures
        .iter()
        .map(|(reason, cells)| format!("\n{}: {reason}", some_of(cells)));
    ensure!(
        failures.is_empty(),
        "cells that failed: {}{}\nhint: the same command tries them again, and skips the rest",
        failures.values().map(Vec::len).sum::<usize>(),
        reasons.collect::<String>()
    );
    if !args.dry_run {
        ui::status("Next", format_args!("blocks report {name}"));
    }
    Ok(())
}

fn some_of(cells: &[String]) -> String {
    match cells.len() {
        1 => format!("`{}`", cells[0]),
        count => format!("`{}` and {} more", cells[0], count - 1),
    }
}
