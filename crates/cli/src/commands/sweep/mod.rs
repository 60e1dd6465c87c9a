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
mod slurm;
mod standing;
mod workers;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::flags::Overrides;
use self::reading::Sweep;
use self::slurm::SlurmArgs;
use self::workers::Workers;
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
    /// How many runs share the cores at a time [default: 1]; with --slurm, how many tasks of each array run at a time [default: all]
    #[arg(long, value_name = "N", value_parser = count_within(1..=1024))]
    jobs: Option<usize>,
    /// Print what is left to run and the tables so far, and train nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    slurm: SlurmArgs,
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
    let sweep = Sweep::read(&args, &workspace)?;
    // A sweep's paths start at the root, as a recipe's do.
    let workspace = workspace.with_absolute_registry()?;
    env::set_current_dir(workspace.root()).context("cannot enter the workspace")?;
    match &args.slurm.task {
        Some(task) => task.run(sweep, &workspace),
        None if args.slurm.slurm => slurm::submit(sweep, &args, &workspace, global),
        None => run_here(sweep, &args, &workspace, global),
    }
}

fn run_here(mut sweep: Sweep, args: &Args, workspace: &Workspace, global: &Global) -> Result<()> {
    let workers = Workers::new(workspace, args.jobs.unwrap_or(1))?;
    let mut standing = sweep.standing(workspace, (!args.dry_run).then_some(&workers))?;
    standing.announce();
    if args.dry_run {
        let joints = standing.joints_left().map(joint::label);
        let cells = (standing.unfinished()).map(|cell| sweep.cells.all[cell].label.clone());
        (joints.chain(cells)).for_each(|label| ui::status("Would run", label));
    } else {
        standing.outline.save(workspace, &standing.name)?;
        let jobs =
            Vec::from_iter((standing.left.iter()).map(|(cell, name)| sweep.job(*cell, name)));
        for (number, error) in workers.run("Running", &jobs)? {
            standing.failures.add(&jobs[number].label, &error);
        }
    }
    standing.conclude(workspace, global, args.dry_run)
}

/// Whether `blocks/NAME` is there, whole, with the record of its run.
fn is_done(name: &str, workspace: &Workspace, runs: &Runs) -> bool {
    workspace.open_block(name).is_ok_and(|it| {
        runs.of(&it.manifest.digest()).is_some() && blocks_model::check_tensors(&it).is_ok()
    })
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
