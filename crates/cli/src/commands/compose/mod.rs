//! `blocks compose`: an encoder and a decoder, joined and fine-tuned into a translator.

mod again;
mod bridge;
mod composition;
mod halves;
mod inputs;
mod join;
mod monolingual;
mod parents;
mod parts;
mod results;
mod run;
mod stages;
mod unused;
mod wanted;

use std::time::Instant;

use anyhow::{Result, ensure};
use blocks_manifest::fit::Report;
use blocks_manifest::{Init, Intermediate, Origin, Part, Role, check_name};
use blocks_model::SearchSettings;
use blocks_text::score;
use serde_json::json;

use self::bridge::BridgeArgs;
use self::composition::Composition;
pub use self::inputs::{Inputs, Survey};
use self::parts::Parts;
use crate::data::{BitextArgs, MonoArgs, Sources};
use crate::options::{DeviceArgs, ScoreArgs, SearchArgs, TrainArgs, choice, some_steps};
use crate::training::Plan;
use crate::workspace::Workspace;
use crate::{Global, ui};

/// What its checkpoints go by.
const COMMAND: &str = "compose";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The encoder: a language, a block such as `it-encoder@^1.2`, a folder, or `hf:OWNER/REPO`
    #[arg(long, value_name = "REF", required_unless_present = "like")]
    src: Option<String>,
    /// The decoder, likewise
    #[arg(long, value_name = "REF", required_unless_present = "like")]
    tgt: Option<String>,
    /// With a pair's joint blocks, A+B: translate B into A
    #[arg(long, conflicts_with = "like")]
    reverse: bool,
    /// Take this translator's exact parents, its layer and its settings
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["src", "tgt", "preset_name"])]
    like: Option<String>,
    /// The intermediate layer: none, ffnN, 2ffnN, attn, encoderN or dense [default: ffn512 with enc2dec; otherwise none]
    #[arg(long, value_name = "LAYER")]
    il: Option<Intermediate>,
    /// What the encoder and the decoder start from: their language's encoder or decoder block, or random weights [default: enc2dec]
    #[arg(long, value_name = "MODE", value_parser = choice::<Init>())]
    init: Option<Init>,
    /// Start the decoder's cross-attention at random, and not from its block
    #[arg(long)]
    random_cross_attention: bool,
    /// Keep these parts as their blocks have them; several are separated by commas
    #[arg(long, value_name = "PART", num_args = 1.., value_delimiter = ',', value_parser = choice::<Part>())]
    freeze: Vec<Part>,
    /// Thaw them after this many steps [default: never]
    #[arg(long, value_name = "N", requires = "freeze", value_parser = some_steps())]
    freeze_steps: Option<u64>,
    /// Also train the same shape from random weights, and report what the blocks gained
    #[arg(long)]
    baseline: bool,
    /// The translator's folder in blocks/ [default: SRC-TGT, and with another --init SRC-TGT-MODE]
    #[arg(long)]
    name: Option<String>,
    /// Print the compatibility report and the plan, and train nothing
    #[arg(long)]
    dry_run: bool,
    /// Print only the report, from the two manifests and no other file
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,
    #[command(flatten)]
    pub bitext: BitextArgs,
    #[command(flatten)]
    mono: MonoArgs,
    #[command(flatten)]
    bridge: BridgeArgs,
    #[command(flatten)]
    training: TrainArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    scoring: ScoreArgs,
    #[command(flatten)]
    pub device: DeviceArgs,
}

impl Args {
    pub fn init(&self) -> Init {
        self.init.unwrap_or_default()
    }

    pub fn layer(&self) -> Intermediate {
        self.il.unwrap_or(match self.init() {
            Init::Enc2dec => Intermediate::Ffn(512),
            _ => Intermediate::None,
        })
    }

    /// Refuses to freeze a part that no block gives.
    pub fn check_frozen_parts(&self) -> Result<()> {
        let (init, both) = (self.init(), [Role::Encoder, Role::Decoder]);
        for part in &self.freeze {
            let halves = match part {
                Part::Encoder => &both[..1],
                Part::Decoder => &both[1..],
                Part::Embeddings | Part::AllButCross => &both,
            };
            ensure!(
                halves.iter().any(|&half| init.parent_role(half).is_some()),
                "`--freeze {part}` has nothing to freeze with `--init {init}`\nhint: only weights that come from a block can be frozen"
            );
        }
        Ok(())
    }

    fn origin(&self) -> Origin {
        let has_decoder_block = self.init().parent_role(Role::Decoder) == Some(Role::Decoder);
        Origin {
            init: self.init(),
            random_cross_attention: self.random_cross_attention && has_decoder_block,
            random_layer: self.training.preset.method.random_layer,
        }
    }

    /// `--src` or `--tgt`.
    fn reference(&self, half: Role) -> &str {
        let flag = if half == Role::Encoder {
            &self.src
        } else {
            &self.tgt
        };
        flag.as_deref().unwrap_or_default()
    }

    fn sources(&self, workspace: &Workspace) -> Result<Sources> {
        let files = self.bitext.files().chain(self.mono.files());
        let mut sources = Sources::choose(
            workspace,
            self.bitext.data.as_deref(),
            &files.collect::<Vec<_>>(),
        )?;
        sources.cache.is_read_only = self.dry_run;
        Ok(sources)
    }

    fn search(&self) -> SearchSettings {
        self.search.settings(&self.training.preset)
    }

    fn scoring(&self, target_language: &str) -> score::Options {
        self.scoring
            .or(&self.training.preset)
            .options(Some(target_language))
    }

    fn name(&self, [source, target]: [&str; 2]) -> Result<String> {
        let Some(name) = &self.name else {
            return Ok(match self.init() {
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

pub fn run(mut args: Args, global: &Global) -> Result<()> {
    let started = Instant::now();
    if args.check {
        let parts = Parts::find(&mut args, &Workspace::or_registry(global)?, global)?;
        return rehearse(parts.report(&args), None, &args, global);
    }
    let device = args.device.open()?;
    let workspace = Workspace::find(global)?;
    args.training.read_preset(&workspace)?;
    let parts = Parts::find(&mut args, &workspace, global)?;
    // What the manifests at hand rule out is said before any text or weights are read.
    let report = parts.report(&args);
    if report.is_fatal() {
        return rehearse(report, None, &args, global);
    }
    if parts.need_no_text(&args)? {
        if args.dry_run {
            return rehearse(report, None, &args, global);
        }
        results::print_findings(&report);
        return join::run(parts, &args, &workspace, &device, global);
    }
    let (report, composition) = Composition::prepare(parts, &args, &workspace, &device, started)?;
    match composition {
        Some((composition, plan)) if !args.dry_run => {
            results::print_findings(&report);
            ui::status("Plan", &plan);
            composition
                .run(plan, &args, &workspace, &device)?
                .print(global)
        }
        other => rehearse(report, other.as_ref().map(|(_, plan)| plan), &args, global),
    }
}

/// Ends a command that trains nothing. It fails if the report has a fatal finding.
fn rehearse(report: Report, plan: Option<&Plan>, args: &Args, global: &Global) -> Result<()> {
    if args.dry_run || args.check {
        if global.json {
            ui::print_json(&json!({"report": report, "plan": plan}))?;
        } else {
            ui::print(&report)?;
            (plan.iter()).try_for_each(|plan| ui::print(format_args!("Plan: {plan}")))?;
        }
    }
    report.into_result()?;
    Ok(())
}
