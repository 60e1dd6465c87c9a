//! `blocks publish`: from `blocks/` or a folder into the registry.

use anyhow::{Result, bail};
use blocks_manifest::Block;
use blocks_registry::{Publication, Release};
use semver::Version;
use serde::Serialize;

use crate::resolve::{Reference, listing};
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A block in blocks/, such as `it-encoder`, or a folder
    name: String,
    /// The version to give it [default: the next one]
    #[arg(long, value_name = "X.Y.Z")]
    version: Option<Version>,
    /// Make every check and show the version, but publish nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    release: &'a Release,
    new: bool,
    dry_run: bool,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let workspace = Workspace::find(global)?;
    let block = block_to_publish(&workspace, &args.name)?;
    let registry = workspace.registry();
    let Publication { release, is_new } = if args.dry_run {
        registry.rehearse(&block, args.version.as_ref())?
    } else {
        registry.publish(&block, args.version.as_ref())?
    };

    let (label, place) = (release.label(), workspace.display(registry.root()));
    match (is_new, args.dry_run) {
        (false, _) => ui::status(
            "Unchanged",
            format_args!("{label} is already published in {place}"),
        ),
        (true, true) => ui::status("Dry run", format_args!("would publish {label} to {place}")),
        (true, false) => ui::status("Published", format_args!("{label} to {place}")),
    }
    if release.sample {
        ui::note(
            "it was trained on the synthetic sample, so it is a pre-release that runs on other data skip",
        );
    }
    if global.json {
        ui::print_json(&Outcome {
            release: &release,
            new: is_new,
            dry_run: args.dry_run,
        })?;
    }
    Ok(())
}

fn block_to_publish(workspace: &Workspace, text: &str) -> Result<Block> {
    match Reference::name_or_folder(text)? {
        Reference::Folder(dir) => Ok(Block::open(&dir)?),
        Reference::Name {
            name,
            requirement: Some(_),
        } => {
            bail!(
                "cannot publish `{text}`: a name to publish takes no `@`\nhint: run `blocks publish {name} --version X.Y.Z`"
            )
        }
        _ if Block::exists(&workspace.block_dir(text)) => workspace.open_block(text),
        _ => missing_block(workspace, text),
    }
}

/// What to publish when `blocks/` has no block of this name.
fn missing_block(workspace: &Workspace, name: &str) -> Result<Block> {
    bail!(
        "no block named `{name}` in the workspace\n\
         blocks to publish: {}\n\
         hint: `blocks pretrain LANG` makes LANG-encoder and LANG-decoder",
        listing(workspace.block_names()?)
    )
}
