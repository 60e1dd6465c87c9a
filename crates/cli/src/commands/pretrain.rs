//! `blocks pretrain`: a language's encoder and decoder, from its own text.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use blocks_manifest::{Role, parse_language};
use blocks_text::{LearnedKind, Objective, read_lines};
use serde::Serialize;

use crate::data::{Sources, fingerprints};
use crate::options::{DeviceArgs, TrainArgs, choice, count_within};
use crate::recipe::{Recipe, VOCABULARY_SIZES};
use crate::training::{Overwrite, Plan, Pretraining, PretrainingText, Summary, read_text};
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// A language tag, such as `it` or `pt-BR`
    #[arg(value_name = "LANG")]
    language: String,
    /// Text with one sentence a line; repeatable [default: the recipe's, or data/mono.LANG.txt]
    #[arg(long, value_name = "FILE")]
    text: Vec<PathBuf>,
    /// A folder with mono.LANG.txt, and with dev and test sets to keep out of training [default: data/]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Sentences that must not be trained on, such as a test set that lies elsewhere; repeatable
    #[arg(long, value_name = "FILE")]
    keep_out: Vec<PathBuf>,
    /// Save only the halves that the language does not have yet
    #[arg(long)]
    only_missing: bool,
    /// What the model learns to do [default: the recipe's, or denoise]
    #[arg(long, value_name = "NAME", value_parser = choice::<Objective>())]
    objective: Option<Objective>,
    /// The kind of vocabulary [default: the recipe's, or bpe]
    #[arg(long, value_name = "KIND", value_parser = choice::<LearnedKind>())]
    tokenizer: Option<LearnedKind>,
    /// The most tokens that the vocabulary has [default: the recipe's, or the size's]
    #[arg(long, value_name = "N", value_parser = count_within(VOCABULARY_SIZES))]
    vocab_size: Option<usize>,
    #[command(flatten)]
    training: TrainArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

impl Args {
    /// `blocks pretrain LANG`, with no flags.
    pub fn of(language: &str) -> Self {
        Self {
            language: language.to_owned(),
            ..Self::default()
        }
    }
}

#[derive(Serialize)]
pub struct Outcome {
    language: String,
    blocks: Vec<String>,
    sample: bool,
    #[serde(flatten)]
    training: Summary,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let needed: &[Role] = if args.only_missing {
        &[]
    } else {
        &[Role::Encoder, Role::Decoder]
    };
    let outcome = make_blocks(&Workspace::find(global)?, args, needed)?;
    let language = &outcome.language;
    ui::status(
        "Next",
        format_args!(
            "blocks compose --src {language} --tgt LANG --il ffn512, or blocks publish {language}-encoder"
        ),
    );
    if global.json {
        ui::print_json(&outcome)?;
    }
    Ok(())
}

/// Writes the `needed` halves, and the other too if that replaces nothing.
pub fn make_blocks(workspace: &Workspace, mut args: Args, needed: &[Role]) -> Result<Outcome> {
    let (started, language) = (Instant::now(), parse_language(&args.language)?);
    let device = args.device.open()?;
    args.training.read_preset(workspace)?;
    let mut recipe = Recipe::read(workspace, &language, &args.training.preset)?;
    recipe.objective = args.objective.or(recipe.objective);
    recipe.vocabulary.kind = args.tokenizer.or(recipe.vocabulary.kind);
    recipe.vocabulary.size = args.vocab_size.or(recipe.vocabulary.size);

    let mut files = if args.text.is_empty() {
        recipe.text.clone()
    } else {
        args.text
    };
    let named: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
    let sources = Sources::choose(workspace, args.data.as_deref(), &named)?;
    if files.is_empty() {
        files = sources.mono(&language)?;
    }
    if files.is_empty() {
        bail!(
            "no text for `{language}` in {}\nhint: pass `--text FILE`, or put mono.{language}.txt there",
            sources.describe()
        );
    }
    sources.announce();
    let overwrite = Overwrite::new(&args.training, sources.is_sample);
    let destinations = Pretraining::claim(workspace, &language, needed, overwrite)?;
    ensure!(
        !destinations.is_empty(),
        "`{language}` already has both its blocks\nhint: leave out `--only-missing`"
    );
    let mut held_out = sources.held_out(&language)?;
    for file in &args.keep_out {
        held_out.extend(fingerprints(read_lines(file)?.iter().map(String::as_str)));
    }
    let text = PretrainingText::new(read_text(&files)?, &held_out, sources.is_sample);
    let mut pretraining = Pretraining::prepare(&language, recipe, text, &args.training, &device)?;

    let stages = vec![&mut pretraining.stage];
    let mut plan = Plan::new(stages, &args.training, &device, started, Duration::ZERO)?;
    ui::status("Plan", &plan);
    let (training, blocks) =
        pretraining.run(workspace, &device, plan.next_budget(), destinations)?;
    Ok(Outcome {
        language,
        blocks: blocks
            .into_iter()
            .map(|block| block.manifest.name)
            .collect(),
        sample: sources.is_sample,
        training,
    })
}
