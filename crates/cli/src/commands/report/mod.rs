//! `blocks report`: a run or a sweep, as one HTML page that needs no other file.

mod chart;
mod of_run;
mod of_sweep;
mod page;
mod samples;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::{Parent, without_owner};
use maud::{Markup, html};
use serde_json::json;

use super::sweep;
use crate::comparison::Outline;
use crate::options::DeviceArgs;
use crate::runs::Runs;
use crate::workspace::Workspace;
use crate::{Global, resolve, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A translator or a block, such as `it-de`; or a sweep, by its name or its file
    name: String,
    /// The page to write [default: NAME.report.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Pairs to take a translator's samples from [default: those that its run was scored on]
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

/// Where a page's content is found.
struct Archive {
    workspace: Workspace,
    runs: Runs,
    device: Device,
}

impl Archive {
    /// A card for each parent, and the curves of those that were pre-trained here.
    fn lineage<'a>(&self, parents: impl IntoIterator<Item = &'a Parent>) -> Result<Markup> {
        let index = self.workspace.registry().index()?;
        let (mut cards, mut curves, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for parent in parents {
            cards.push(match self.workspace.parent_at_hand(parent, &index)? {
                Some(resolved) => page::block_card(&resolved.block.manifest),
                None => page::parent_card(parent),
            });
            if let Some(run) = self
                .runs
                .of(&parent.digest)
                .filter(|run| !shown.contains(&&run.dir))
            {
                curves.push(page::loss_curves(&parent.label(), &run.metrics()?));
                shown.push(&run.dir);
            }
        }
        Ok(html! { @for part in cards.into_iter().chain(curves) { (part) } })
    }
}

/// `None` if the name is a block's.
fn find_sweep(given: &str, workspace: &Workspace) -> Result<Option<Outline>> {
    let (name, is_file) = (sweep::name_of(Path::new(given)), given.ends_with(".toml"));
    if !is_file && (name != given || workspace.block_dir(given).exists()) {
        return Ok(None);
    }
    let is_this_file = |outline: &Outline| {
        !Path::new(given).is_file() || outline.file == sweep::place_of(Path::new(given), workspace)
    };
    let outline = Outline::read(workspace, &name)?.filter(|it| !is_file || is_this_file(it));
    ensure!(
        outline.is_some()
            || !(is_file
                || sweep::sweeps_dir(workspace)
                    .join(format!("{name}.toml"))
                    .exists()),
        "the sweep {given} has not been run here, or another of its name has since\nhint: run `blocks sweep {given}`, which skips what is done"
    );
    Ok(outline)
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let (device, workspace) = (args.device.open()?, Workspace::find(global)?);
    let outline = find_sweep(&args.name, &workspace)?;
    let archive = Archive {
        runs: Runs::read(&workspace)?,
        workspace,
        device,
    };
    let (name, page) = if let Some(outline) = outline {
        ensure!(
            args.test.is_empty(),
            "`--test` is for a translator; a sweep's samples are from its own test sets"
        );
        (
            sweep::name_of(args.name.as_ref()),
            of_sweep::page(&archive, &outline)?,
        )
    } else {
        let block = resolve::find_translator(&args.name, global)?;
        (
            without_owner(&block.manifest.name).to_owned(),
            of_run::page(&archive, &block, &args.test)?,
        )
    };
    let out = args.out.unwrap_or(format!("{name}.report.html").into());
    let is_page = (out.extension())
        .is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm"));
    ensure!(
        is_page || !out.is_file(),
        "{} exists, and is no web page\nhint: give `--out` a name that ends in .html",
        out.display()
    );
    fs::write(&out, page).with_context(|| format!("cannot write {}", out.display()))?;
    ui::status("Wrote", out.display());
    if global.json {
        ui::print_json(&json!({"path": out.display().to_string()}))?;
    }
    Ok(())
}
