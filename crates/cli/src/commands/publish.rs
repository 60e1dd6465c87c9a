//! `blocks publish`: from `blocks/` or a folder into the registry, and on to the Hub.

use anyhow::{Context, Result, bail, ensure};
use blocks_hub::RepoId;
use blocks_manifest::{Block, Manifest, Role, UNPUBLISHED, parse_language, parse_license};
use blocks_registry::{HubReference, Index, Publication, Release, Remote, Submission};
use semver::Version;
use serde::Serialize;
use serde_json::json;

use super::pretrain;
use crate::inspect::check_contents;
use crate::reference::Reference;
use crate::resolve::listing;
use crate::workspace::Workspace;
use crate::{Global, hub, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A block in blocks/, such as `it-encoder`, or a folder; with `--to`, a published one too
    name: String,
    /// The version to give it [default: the next one]
    #[arg(long, value_name = "X.Y.Z")]
    version: Option<Version>,
    /// Also upload it to this repository on the Hugging Face Hub
    #[arg(long, value_name = "hf:OWNER/REPO")]
    to: Option<String>,
    /// If the repository is new, let everyone see it [default: private]
    #[arg(long, requires = "to")]
    public: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    hub: Option<Upload>,
}

#[derive(Serialize)]
struct Upload {
    /// Pinned to the commit.
    reference: String,
    commit: Option<String>,
    tag: String,
    private: bool,
    new: bool,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let workspace = Workspace::or_registry(global)?;
    // A missing token is said before anything is trained or published.
    let open = |text: &str| -> Result<_> {
        let repo = repository(text)?;
        Ok(Remote::open(hub::connect("Uploading")?, repo)?)
    };
    let remote = args.to.as_deref().map(open).transpose()?;
    let index = workspace.registry().index()?;
    let Some(block) = block_to_publish(&workspace, &index, &args)? else {
        let outcome = json!({"name": args.name, "new": true, "dry_run": true});
        return if global.json {
            ui::print_json(&outcome)
        } else {
            Ok(())
        };
    };
    check_contents(&block)?;
    let (registry, manifest) = (workspace.registry(), &block.manifest);
    // What an earlier release let in stays publishable.
    if let (Some(license), None) = (&manifest.license, index.same_content(manifest)) {
        parse_license(license).with_context(|| format!("cannot publish {}", manifest.name))?;
    }
    let history = remote.as_ref().map(|remote| remote.history(&manifest.name));
    let submission = Submission {
        version: args.version.as_ref(),
        source: None,
        as_newest: remote.is_some(),
        elsewhere: &history.transpose()?.unwrap_or_default(),
    };
    let Publication {
        release,
        is_new,
        is_mended,
    } = if args.dry_run {
        registry.rehearse(&block, submission)?
    } else {
        registry.publish(&block, submission)?
    };

    let (label, place) = (release.label(), workspace.display(registry.root()));
    match (is_new, args.dry_run) {
        (false, false) if is_mended => ui::status(
            "Mended",
            format_args!("the damaged files of {label} in {place}"),
        ),
        (false, _) => ui::status(
            "Unchanged",
            format_args!("{label} is already published in {place}"),
        ),
        (true, true) => ui::status("Dry run", format_args!("would publish {label} to {place}")),
        (true, false) => ui::status("Published", format_args!("{label} to {place}")),
    }
    ui::warn_if_yanked(&release);
    if release.sample {
        ui::note(
            "it was trained on the synthetic sample, so it is a pre-release that runs on other data skip",
        );
    }
    note_unpublished_parents(manifest, &index);
    let hub = match remote {
        Some(remote) if args.dry_run => {
            let is_private = remote.is_private.unwrap_or(!args.public);
            let place = describe(&remote, is_private);
            ui::status("Dry run", format_args!("would upload {label} to {place}"));
            None
        }
        Some(remote) => Some(upload(remote, &registry.open(&release)?, args.public)?),
        None => None,
    };
    if global.json {
        ui::print_json(&Outcome {
            release: &release,
            new: is_new,
            dry_run: args.dry_run,
            hub,
        })?;
    }
    Ok(())
}

fn repository(text: &str) -> Result<RepoId> {
    let reference: HubReference = text.parse()?;
    ensure!(
        reference.name.is_none() && reference.revision.is_none(),
        "`--to` takes a whole repository, and {reference} is a part of one\nhint: write `--to hf:{}`",
        reference.repo
    );
    Ok(reference.repo)
}

fn describe(remote: &Remote, is_private: bool) -> String {
    let visibility = if is_private { "private" } else { "public" };
    format!("the {visibility} repository hf:{}", remote.repo)
}

fn upload(mut remote: Remote, block: &Block, public: bool) -> Result<Upload> {
    let label = block.manifest.label();
    let pushed = (remote.push(block, public))
        .with_context(|| format!("{label} is published here, and could not be uploaded"))?;
    let private = remote.is_private.unwrap_or(!public);
    let (place, tag) = (describe(&remote, private), &pushed.tag);
    match pushed.is_new {
        true => ui::status("Uploaded", format_args!("{label} to {place}, tagged {tag}")),
        false => ui::status("Unchanged", format_args!("{label} is already in {place}")),
    }
    if public && private {
        ui::warn("`--public` is for a new repository; change this one in its settings on the Hub");
    }
    ui::status("Next", format_args!("blocks pull {}", pushed.source));
    Ok(Upload {
        reference: pushed.source.to_string(),
        commit: pushed.source.revision,
        tag: pushed.tag,
        private,
        new: pushed.is_new,
    })
}

fn note_unpublished_parents(manifest: &Manifest, index: &Index) {
    for parent in &manifest.parents {
        if index.with_digest(&parent.digest).next().is_none() && parent.source.is_none() {
            ui::note(format_args!(
                "its parent {} is not published; others need it only to compose the model again",
                parent.label()
            ));
        }
    }
}

/// `None` where a dry run would have to train it first.
fn block_to_publish(workspace: &Workspace, index: &Index, args: &Args) -> Result<Option<Block>> {
    let text = &args.name;
    let (name, requirement) = match Reference::of_block(text)? {
        Reference::Folder(dir) => return Ok(Some(Block::open(&dir)?)),
        Reference::Name { name, requirement } => (name, requirement),
        _ => bail!(
            "cannot publish {text}, which is a place on the Hub\nhint: pull it, and give the name that `blocks list` shows"
        ),
    };
    let is_local = requirement.is_none() && Block::exists(&workspace.block_dir(&name));
    let is_published = index.versions(&name).next().is_some();
    if is_local {
        workspace.open_block(&name).map(Some)
    } else if args.to.is_some() && is_published {
        let mut block = workspace.by_name(&name, requirement.as_ref(), index)?.block;
        // With no version asked for, it keeps its own unless the repository has given that away.
        if requirement.is_none() {
            block.manifest.version = UNPUBLISHED;
        }
        Ok(Some(block))
    } else if requirement.is_none() && name.contains('/') && is_published {
        bail!("{name} is in the registry already\nhint: `--to hf:OWNER/REPO` uploads it")
    } else if requirement.is_some() {
        bail!(
            "cannot publish `{text}`: a name to publish takes no `@`\nhint: run `blocks publish {name} --version X.Y.Z`"
        )
    } else {
        build_missing(workspace, text, args.dry_run)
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
