//! `blocks publish`: from `blocks/` or a folder into the registry.

use anyhow::{Result, bail};
use blocks_manifest::{Block, Role, parse_language};
use blocks_registry::{Publication, Release};
use semver::Version;
use serde::Serialize;
use serde_json::json;

use super::pretrain;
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
    let Some(block) = block_to_publish(&workspace, &args)? else {
        let outcome = json!({"name": args.name, "new": true, "dry_run": true});
        return if global.json {
            ui::print_json(&outcome)
        } else {
            Ok(())
        };
    };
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

/// `None` where a dry run would have to train it first.
fn block_to_publish(workspace: &Workspace, args: &Args) -> Result<Option<Block>> {
    let text = &args.name;
    match Reference::name_or_folder(text)? {
        Reference::Folder(dir) => Ok(Some(Block::open(&dir)?)),
        Reference::Name {
            name,
            requirement: Some(_),
        } => {
            bail!(
                "cannot publish `{text}`: a name to publish takes no `@`\nhint: run `blocks publish {name} --version X.Y.Z`"
            )
        }
        _ if Block::exists(&workspace.block_dir(text)) => workspace.open_block(text).map(Some),
        _ => build_missing(workspace, text, args.dry_run),
    }
}

/// Pre-trains `LANG-encoder` or `LANG-decoder` from its recipe.
fn build_missing(workspace: &Workspace, name: &str, dry_run: bool) -> Result<Option<Block>> {
    let half = [Role::Encoder, Role::Decoder].into_iter().find_map(|role| {
        let language = name.strip_suffix(&format!("-{role}"))?;
        let has_recipe =
            parse_language(language).is_ok() && workspace.recipe_path(language).is_file();
        has_recipe.then_some((language, role))
    });
    let Some((language, role)) = half else {
        bail!(
            "no block named `{name}` in the workspace\n\
             blocks to publish: {}\n\
             hint: `blocks pretrain LANG` makes LANG-encoder and LANG-decoder",
            listing(workspace.block_names()?)
        );
    };
    let recipe = workspace.display(&workspace.recipe_path(language));
    if dry_run {
        ui::status(
            "Dry run",
            format_args!("would pre-train {name} from {recipe}, and publish it"),
        );
        return Ok(None);
    }
    ui::status(
        "Building",
        format_args!("{name} from {recipe}, since it is not in blocks/"),
    );
    pretrain::make_blocks(workspace, pretrain::Args::of(language), &[role])?;
    workspace.open_block(name).map(Some)
}
