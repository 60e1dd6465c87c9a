//! `blocks sweep --slurm`: what is neither done nor queued goes to Slurm, as job arrays.

mod client;
mod queue;
mod submission;
mod task;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use blocks_manifest::sha256_hex;
use serde_json::json;

use self::queue::Queue;
use self::submission::{Dependency, Entry, Submission};
pub use self::task::Task;
use super::cells::Cell;
use super::reading::Sweep;
use super::standing::Standing;
use super::{Args, joint};
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct SlurmArgs {
    /// Submit what is left to Slurm, as job arrays, and return at once
    #[arg(long)]
    pub slurm: bool,
    /// With --slurm, options for sbatch, such as `-- --partition=gpu --gpus=1 --time=4:00:00`
    #[arg(last = true, value_name = "SBATCH_OPTION", requires = "slurm")]
    sbatch: Vec<String>,
    /// Do one part of the sweep, as a batch script does
    #[arg(long, hide = true, conflicts_with_all = ["slurm", "dry_run"])]
    pub task: Option<Task>,
    /// Read this copy of the sweep's file
    #[arg(long, hide = true, requires = "task")]
    pub as_submitted: Option<PathBuf>,
}

/// Everything of Slurm's: a folder for each submission.
fn dir(workspace: &Workspace) -> PathBuf {
    workspace.block_dir(".sweeps").join("slurm")
}

fn tables_file(workspace: &Workspace, sweep: &str) -> PathBuf {
    dir(workspace).with_file_name(format!("{sweep}.md"))
}

pub fn submit(mut sweep: Sweep, args: &Args, workspace: &Workspace, global: &Global) -> Result<()> {
    client::check_options(&args.slurm.sbatch)?;
    // Read first, so that a task that ends meanwhile counts as queued or as done, never as neither.
    let queue = Queue::read(&dir(workspace), args.dry_run)?;
    let keys = Vec::from_iter(sweep.cells.all.iter().map(Cell::key));
    let standing = sweep.standing(workspace, None)?;
    standing.announce();
    if !args.dry_run {
        standing.outline.save(workspace, &standing.name)?;
    }
    if standing.unfinished().next().is_none() {
        return standing.conclude(workspace, global, args.dry_run);
    }

    let mut submission = Submission::new(&sweep, args, workspace, &queue);
    let pretrainings = submit_pretrainings(&standing, &mut submission)?;
    let (none, mut taken, mut cells) = (BTreeSet::new(), HashSet::new(), Vec::new());
    let ready = standing.left.iter().map(|(cell, _)| (*cell, &none));
    let waiting = (standing.waiting.iter()).map(|(cell, awaited)| (*cell, awaited));
    for (cell, awaited) in ready
        .chain(waiting)
        .filter(|(cell, _)| taken.insert(&keys[*cell]))
    {
        let needs = awaited.iter().map(|it| pretrainings[it].clone());
        cells.push(Entry {
            task: Task::Cell(cell),
            key: keys[cell].clone(),
            label: sweep.cells.all[cell].label.clone(),
            after: needs.map(Dependency::Success).collect(),
        });
    }
    submission.add("cells", cells)?;

    let identity = json!([standing.outline.file, sweep.text, sweep.given.arguments()]);
    let closing = Entry {
        task: Task::Tables,
        key: sha256_hex(identity.to_string().as_bytes()),
        label: "the tables".to_owned(),
        after: submission.all_jobs().map(Dependency::End).collect(),
    };
    submission.add("tables", vec![closing])?;

    let tables = workspace.display(&tables_file(workspace, &standing.name));
    if global.json {
        let mut object = standing.json();
        object["submitted"] = json!(submission.arrays);
        object["queued"] = json!(submission.found);
        object["tables_file"] = json!(tables);
        ui::print_json(&object)?;
    } else if args.dry_run {
        for array in &submission.arrays {
            ui::print(format_args!(
                "# {}\n{}\n\n{}",
                array.id, array.command, array.script
            ))?;
        }
    }
    if !args.dry_run {
        if !submission.arrays.is_empty() {
            ui::status("Logs", workspace.display(&submission.dir));
        }
        ui::status(
            "Next",
            format_args!("the last job writes {tables}; the same command submits whatever is left"),
        );
    }
    standing.failures.into_result()
}

/// The task that makes each language or joint stem that a cell waits for.
fn submit_pretrainings(
    standing: &Standing,
    submission: &mut Submission,
) -> Result<BTreeMap<String, String>> {
    let mut entries = BTreeMap::new();
    for (cell, awaited) in &standing.waiting {
        for key in awaited {
            let joint = standing.outline.joints.iter().find(|it| it.name == *key);
            let (task, label) = match joint {
                Some(outline) => (Task::Joint(*cell), joint::label(outline)),
                None => (Task::Language(key.clone()), key.clone()),
            };
            entries.entry(key.clone()).or_insert(Entry {
                task,
                key: key.clone(),
                label: format!("pre-training {label}"),
                after: BTreeSet::new(),
            });
        }
    }
    submission.add("pretraining", entries.into_values().collect())
}
