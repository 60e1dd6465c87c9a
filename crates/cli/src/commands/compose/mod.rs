//! `blocks compose`: an encoder and a decoder, joined and fine-tuned into a translator.

mod composition;
mod halves;
mod results;
mod run;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use blocks_manifest::{Intermediate, check_name, parse_language};
use serde_json::json;

use self::composition::Composition;
use crate::data::BitextArgs;
use crate::options::{DeviceArgs, SearchArgs, TrainArgs};
use crate::resolve::Reference;
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The encoder: a language, a block such as `it-encoder@^1.2`, or a folder
    #[arg(long, value_name = "REF")]
    src: String,
    /// The decoder, likewise
    #[arg(long, value_name = "REF")]
    tgt: String,
    /// The intermediate layer: ffnN or none [default: ffn512; none with rnd2rnd]
    #[arg(long, value_name = "LAYER")]
    il: Option<Intermediate>,
    /// Which weights to start from
    #[arg(long, value_name = "MODE", default_value = "enc2dec")]
    init: Init,
    /// The translator's folder in blocks/ [default: SRC-TGT, or SRC-TGT-rnd2rnd]
    #[arg(long)]
    name: Option<String>,
    /// Print the compatibility report and the plan, and train nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    bitext: BitextArgs,
    /// Text to pre-train a language that has no block yet; repeatable
    #[arg(long, num_args = 2, value_names = ["LANG", "FILE"])]
    mono: Vec<PathBuf>,
    #[command(flatten)]
    training: TrainArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Init {
    /// The pre-trained encoder and decoder
    Enc2dec,
    /// Random weights: the from-scratch baseline
    Rnd2rnd,
}

impl Args {
    fn references(&self, workspace: &Workspace) -> Result<[Reference; 2]> {
        // Where there is a translator `it-de`, that is not Italian as spoken in Germany.
        let parse = |text: &str| match text.contains('-') && workspace.has_real_block(text)? {
            true => Reference::name_or_folder(text),
            false => text.parse(),
        };
        Ok([parse(&self.src)?, parse(&self.tgt)?])
    }

    fn layer(&self) -> Intermediate {
        self.il.unwrap_or(match self.init {
            Init::Enc2dec => Intermediate::Ffn(512),
            Init::Rnd2rnd => Intermediate::None,
        })
    }

    /// Each `--mono`, as a language and a file.
    fn mono(&self) -> Result<Vec<(String, &Path)>> {
        let mut texts = Vec::new();
        for [language, file] in self.mono.as_chunks().0 {
            texts.push((parse_language(&language.to_string_lossy())?, file.as_path()));
        }
        Ok(texts)
    }

    fn name(&self, [source, target]: [&str; 2]) -> Result<String> {
        let Some(name) = &self.name else {
            return Ok(match self.init {
                Init::Enc2dec => format!("{source}-{target}"),
                init => format!("{source}-{target}-{init}"),
            });
        };
        check_name(name)?;
        ensure!(
            !name.contains('/') && !name.ends_with("-encoder") && !name.ends_with("-decoder"),
            "a translator cannot be named `{name}`\nhint: choose a name with no `/` that does not end in `-encoder` or `-decoder`"
        );
        Ok(name.clone())
    }
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let started = Instant::now();
    let device = args.device.open()?;
    let workspace = Workspace::find(global)?;
    let (report, composition) = Composition::prepare(&args, &workspace, &device, started)?;
    if args.dry_run {
        let plan = composition.as_ref().map(|composition| &composition.plan);
        if global.json {
            ui::print_json(&json!({"report": report, "plan": plan}))?;
        } else {
            ui::print(&report)?;
            plan.map(|plan| ui::print(format_args!("Plan: {plan}")))
                .transpose()?;
        }
    }
    let report = report.into_result()?;
    let Some(composition) = composition.filter(|_| !args.dry_run) else {
        return Ok(());
    };
    results::print_findings(&report);
    ui::status("Plan", &composition.plan);
    composition.run(&args, &workspace, &device)?.print(global)
}
