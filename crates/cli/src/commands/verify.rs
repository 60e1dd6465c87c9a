//! `blocks verify`: hashes blocks' files, and reports every fault.

use anyhow::{Error, Result, ensure};
use blocks_manifest::Block;
use blocks_model::check_tensors;
use serde::Serialize;
use serde_json::json;

use crate::resolve::Found;
use crate::workspace::Workspace;
use crate::{Global, resolve, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name, a folder or `hf:OWNER/REPO/NAME` [default: every block in the workspace and the registry]
    #[arg(value_name = "REF")]
    reference: Option<String>,
}

#[derive(Serialize)]
struct Outcome {
    block: String,
    faults: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let outcomes = match &args.reference {
        Some(reference) => {
            let block = match resolve::find(reference, None, global)? {
                Found::Here(resolved) => resolved.block,
                Found::Offered(offer) => offer.download()?,
            };
            vec![check(block.manifest.label(), Ok(block))]
        }
        None => check_everything(&Workspace::or_registry(global)?)?,
    };
    if outcomes.is_empty() {
        ui::note("there are no blocks to verify");
    }
    let faulty = outcomes
        .iter()
        .filter(|outcome| !outcome.faults.is_empty())
        .count();
    let printed = if global.json {
        ui::print_json(&json!({"ok": faulty == 0, "blocks": outcomes}))
    } else {
        Ok(())
    };
    // Faults decide the exit code even when standard output is closed.
    ensure!(
        faulty == 0,
        "{faulty} of {} failed verification",
        outcomes.len()
    );
    printed
}

fn check_everything(workspace: &Workspace) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for name in workspace.block_names()? {
        let label = workspace.display(&workspace.block_dir(&name));
        outcomes.push(check(label, workspace.open_block(&name)));
    }
    let registry = workspace.registry();
    let sound = workspace.check_registry_exists();
    if let Err(error) = sound.and_then(|()| Ok(registry.check_has_index()?)) {
        outcomes.push(check(workspace.display(registry.root()), Err(error)));
    }
    match registry.index() {
        Ok(index) => outcomes.extend(
            index
                .releases()
                .iter()
                .map(|release| check(release.label(), registry.open(release).map_err(Error::from))),
        ),
        Err(error) => outcomes.push(check(workspace.display(registry.root()), Err(error.into()))),
    }
    Ok(outcomes)
}

fn check(label: String, block: Result<Block>) -> Outcome {
    let faults = match block {
        Ok(block) => match block.faults() {
            none if none.is_empty() => Vec::from_iter(check_tensors(&block).err().map(Error::from)),
            faults => faults.into_iter().map(Error::from).collect(),
        },
        Err(error) => vec![error],
    };
    if faults.is_empty() {
        ui::status("Verified", &label);
    }
    let faults = faults.into_iter().map(|fault| {
        let text = fault.to_string();
        ui::error(&fault.context(format!("{label} failed verification")));
        text
    });
    Outcome {
        faults: faults.collect(),
        block: label,
    }
}
