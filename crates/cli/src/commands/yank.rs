//! `blocks yank`: withdraws a version from everyone who has not pinned it.

use anyhow::{Result, bail};
use blocks_registry::exact_version;
use serde_json::json;

use crate::reference::Reference;
use crate::resolve::{no_such_version, versions};
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A published version, such as `it-encoder@1.2.0`
    #[arg(value_name = "REF")]
    reference: String,
    /// Put a yanked version back
    #[arg(long)]
    undo: bool,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let (workspace, text) = (Workspace::or_registry(global)?, &args.reference);
    let Reference::Name { name, requirement } = Reference::of_block(text)? else {
        bail!(
            "cannot yank {text}: only a version in the registry can be\nhint: `blocks list` shows them"
        );
    };
    let (registry, index) = (workspace.registry(), workspace.registry().index()?);
    if index.versions(&name).next().is_none() && workspace.local(&name, &index)?.is_none() {
        return Err(workspace.no_such_block(&name, &index)?);
    }
    let Some((requirement, version)) =
        (requirement.as_ref()).and_then(|wanted| Some((wanted, exact_version(wanted)?)))
    else {
        bail!(
            "`{text}` does not name one version\npublished versions: {}\nhint: give it in full, as `{name}@X.Y.Z`",
            versions(&name, &index)
        );
    };
    if index.resolve(&name, Some(requirement)).is_none() {
        return Err(no_such_version(&name, Some(requirement), &index));
    }
    let changed = registry.set_yanked(&name, &version, !args.undo)?;
    let (verb, state) = match (changed, args.undo) {
        (true, false) => ("Yanked", "; only that exact version finds it now"),
        (true, true) => ("Restored", ""),
        (false, false) => ("Unchanged", " is already yanked"),
        (false, true) => ("Unchanged", " is not yanked"),
    };
    ui::status(verb, format_args!("{name}@{version}{state}"));
    if global.json {
        ui::print_json(
            &json!({"name": name, "version": version, "yanked": !args.undo, "changed": changed}),
        )?;
    }
    Ok(())
}
