//! `blocks sweep`: a grid of translators, trained once each and set against a baseline.

mod cells;
mod dictionaries;
mod failures;
mod file;
mod flags;
mod joint;
mod parents;
mod place;
mod pretraining;
mod reading;
mod workers;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use self::cells::Cell;
use self::failures::Failures;
use self::flags::Overrides;
use self::reading::Sweep;
use self::workers::{Job, Workers};
use super::compose::Survey;
use crate::comparison::Outline;
use crate::options::count_within;
use crate::runs::Runs;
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

pub fn sweeps_dir(workspace: &Workspace) -> PathBuf {
    workspace.root().join(RECIPES_DIR).join("sweeps")
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let workspace = Workspace::find(global)?;
    let mut sweep = Sweep::read(&args, &workspace)?;
    // A sweep's paths start at the root, as a recipe's do.
    let workspace = workspace.with_absolute_registry()?;
    env::set_current_dir(workspace.root()).context("cannot enter the workspace")?;
    let workers = Workers::new(&workspace, args.jobs)?;

    let (mut survey, cells) = (Survey::default(), sweep.cells.all.iter());
    let inputs = Vec::from_iter(cells.map(|cell| survey.inputs(&cell.args, &workspace)));
    sweep.cells.check_comparable(&sweep.grids, &inputs)?;
    let dictionary_words = sweep.dictionary_words(&inputs)?;
    let (inputs, joints) =
        sweep.find_blocks(inputs, &workspace, (!args.dry_run).then_some(&workers))?;
    let (mut failures, mut names, mut waiting) = (Failures::default(), Vec::new(), Vec::new());
    for (cell, inputs) in sweep.cells.all.iter().zip(&inputs) {
        let ready = inputs.as_ref().ok().filter(|it| it.missing.is_empty());
        names.push(ready.map(|inputs| cell.name(inputs)));
        match inputs.as_ref().map(|it| it.missing.first()) {
            Ok(None) => {}
            Ok(Some(_)) if args.dry_run => waiting.push(&cell.label),
            Ok(Some(language)) => failures.add(&cell.label, &anyhow!("`{language}` has no block")),
            Err(error) => failures.add(&cell.label, error),
        }
    }
    failures.lines().for_each(ui::warn);

    let jobs = sweep.jobs(&names, &workspace, args.overrides.0.get("force").is_some())?;
    let (cells, left) = (names.len(), jobs.len() + waiting.len());
    let done = BTreeSet::from_iter(names.iter().flatten()).len() - jobs.len();
    ui::status(
        "Plan",
        format_args!("{cells} cells: {done} done, {left} to run"),
    );
    let name = name_of(&sweep.file);
    let outline = Outline {
        title: sweep.title.clone(),
        file: place_of(&sweep.file, &workspace),
        tables: sweep.cells.outlines(&sweep.grids, &names, dictionary_words),
        joints,
    };
    if args.dry_run {
        let labels = jobs.iter().map(|job| &job.label).chain(waiting);
        labels.for_each(|label| ui::status("Would run", label));
    } else {
        outline.save(&workspace, &name)?;
        for (number, error) in workers.run("Running", &jobs)? {
            failures.add(&jobs[number].label, &error);
        }
    }

    let runs = Runs::read(&workspace)?;
    let tables = outline.tables(&workspace, &runs)?;
    let joints = outline.joints(&workspace, &runs);
    if global.json {
        let failed = failures.json();
        ui::print_json(
            &json!({"name": name, "cells": cells, "skipped": done, "failed": failed, "tables": tables, "joint": joints}),
        )?;
    } else {
        let tables = tables.iter().map(|table| table.markdown());
        ui::print(Vec::from_iter(tables.chain(joints.markdown())).join("\n\n"))?;
    }
    failures.into_result()?;
    if !args.dry_run {
        ui::status("Next", format_args!("blocks report {name}"));
    }
    Ok(())
}

/// Whether `blocks/NAME` is there, whole, with the record of its run.
fn is_done(name: &str, workspace: &Workspace, runs: &Runs) -> bool {
    workspace.open_block(name).is_ok_and(|it| {
        runs.of(&it.manifest.digest()).is_some() && blocks_model::check_tensors(&it).is_ok()
    })
}

impl Sweep {
    /// The first seed of everything comes first, so that tables fill early.
    fn jobs(
        &self,
        names: &[Option<String>],
        workspace: &Workspace,
        again: bool,
    ) -> Result<Vec<Job>> {
        let runs = Runs::read(workspace)?;
        let cells = self.cells.all.iter().zip(names);
        let mut left =
            Vec::from_iter(cells.filter_map(|(cell, name)| Some((cell, name.as_deref()?))));
        let mut taken = BTreeSet::new();
        left.retain(|&(_, name)| taken.insert(name) && (again || !is_done(name, workspace, &runs)));
        left.sort_by_key(|(cell, _)| cell.seed);
        let job = |(cell, name): (&Cell, &str)| {
            // Only this cell has this name, so `--force` replaces nothing but its own earlier try.
            let flags = cell
                .flags
                .clone()
                .with_all(&self.sharing)
                .with("name", name)
                .with("force", true);
            Job {
                label: cell.label.clone(),
                arguments: [vec!["compose".to_owned()], flags.arguments()].concat(),
            }
        };
        Ok(left.into_iter().map(job).collect())
    }
}

/// A sweep's file, in a form that outlasts moving the workspace.
pub fn place_of(file: &Path, workspace: &Workspace) -> String {
    let [file, root] =
        [file, workspace.root()].map(|path| path.canonicalize().unwrap_or(path.to_owned()));
    file.strip_prefix(root)
        .unwrap_or(&file)
        .display()
        .to_string()
}
