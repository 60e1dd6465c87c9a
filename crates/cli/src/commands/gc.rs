//! `blocks gc`: removes the files that nothing refers to.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use blocks_manifest::{Block, Manifest};
use blocks_registry::Garbage;
use indicatif::DecimalBytes;
use serde_json::json;

use crate::data::{Cache, Seen};
use crate::runs::Runs;
use crate::training::{Checkpoints, Destination};
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    const UNSURE: &str = "nothing was removed, since it is not known what is in use";
    let workspace = Workspace::or_registry(global)?;
    // A run in progress may rest on records that nothing refers to yet.
    let pause = workspace
        .exists()
        .then(|| Destination::pause_all(&workspace));
    let pause = pause.transpose()?;
    let local = match pause {
        Some(Some(_)) => unused_in_workspace(&workspace).context(UNSURE)?,
        Some(None) => {
            ui::note("blocks/ is left as it is, since a run is at work there");
            Vec::new()
        }
        None => Vec::new(),
    };
    let mut garbage = workspace.registry().collect_garbage(args.dry_run)?;
    garbage.extend(Garbage::collect(local, args.dry_run)?);

    let verb = if args.dry_run {
        "Would remove"
    } else {
        "Removed"
    };
    for Garbage { path, bytes } in &garbage {
        let (path, size) = (workspace.display(path), DecimalBytes(*bytes));
        ui::status(verb, format_args!("{path}, {size}"));
    }
    let bytes: u64 = garbage.iter().map(|it| it.bytes).sum();
    match garbage.len() {
        0 => ui::status("Unchanged", "there is nothing to remove"),
        _ => ui::status(verb, format_args!("{} in all", DecimalBytes(bytes))),
    }
    if global.json {
        ui::print_json(&json!({"removed": garbage, "bytes": bytes, "dry_run": args.dry_run}))?;
    }
    Ok(())
}

fn unused_in_workspace(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let open = |name: &String| Ok(workspace.open_block(name)?.manifest);
    let names = workspace.block_names()?;
    let local: Vec<Manifest> = names.iter().map(open).collect::<Result<_>>()?;
    let index = workspace.registry().index()?;
    let mut in_use: HashSet<_> = workspace.parent_digests(&local, &index)?;
    in_use.extend(local.iter().map(Manifest::digest));
    in_use.extend(index.releases().iter().map(|it| it.digest.clone()));

    let mut unused = Vec::new();
    for dir in [workspace.block_dir(""), workspace.kept_parents_dir()] {
        if dir.is_dir() {
            unused.extend(Block::unfinished_in(&dir)?);
        }
    }
    for dir in [workspace.kept_parents_dir(), Seen::dir(workspace)] {
        unused.extend(Garbage::unused_in(&dir, &in_use)?);
    }
    let (unfinished, drafts) = Checkpoints::survey(workspace);
    for (dir, _) in &unfinished {
        ui::note(format_args!(
            "{} is kept, since its run can be resumed",
            workspace.display(dir)
        ));
    }
    let is_resumable = |dir: &PathBuf| {
        unfinished
            .iter()
            .flat_map(|(_, logs)| logs)
            .any(|name| dir.ends_with(name))
    };
    unused.extend(
        Runs::unused(workspace, &in_use)?
            .into_iter()
            .filter(|dir| !is_resumable(dir)),
    );
    unused.extend(drafts);
    unused.extend(Some(Cache::dir(workspace)).filter(|dir| dir.exists()));
    Ok(unused)
}
