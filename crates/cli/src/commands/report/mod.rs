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
use crate::runs::{Runs, read_json_lines};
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

pub fn run(args: Args, global: &Global) -> Result<()> {
    let (device, workspace) = (args.device.open()?, Workspace::find(global)?);
    let sweep = sweep::name_of(Path::new(&args.name));
    let outline = Outline::path(&workspace, &sweep);
    let is_sweep = args.name.ends_with(".toml")
        || (sweep == args.name && outline.is_file() && !workspace.block_dir(&args.name).exists());
    let archive = Archive {
        runs: Runs::read(&workspace)?,
        workspace,
        device,
    };
    let (name, page) = if is_sweep {
        ensure!(
            outline.is_file(),
            "the sweep `{sweep}` has not been run here\nhint: run `blocks sweep {}`",
            args.name
        );
        ensure!(
            args.test.is_empty(),
            "`--test` is for a translator; a sweep's samples are from its own test sets"
        );
        let outline = read_json_lines(&outline)?
            .pop()
            .with_context(|| format!("{} is empty", outline.display()))?;
        (sweep, of_sweep::page(&archive, &outline)?)
    } else {
        let block = resolve::find_translator(&args.name, global)?;
        (
            without_owner(&block.manifest.name).to_owned(),
            of_run::page(&archive, &block, &args.test)?,
        )
    };
    let out = args.out.unwrap_or(format!("{name}.report.html").into());
    fs::write(&out, page).with_context(|| format!("cannot write {}", out.display()))?;
    ui::status("Wrote", out.display());
    if global.json {
        ui::print_json(&json!({"path": out.display().to_string()}))?;
    }
    Ok(())
}
