//! `blocks pretrain`: the encoder and decoder of a language, or of a pair.

mod language;
mod pair;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blocks_corpus::{Fingerprints, read_monolingual};
use blocks_manifest::Role;
use blocks_text::{LearnedKind, fingerprint};
use serde::Serialize;

use crate::data::{BitextArgs, MonoArgs, Monolingual, Sources, fetched};
use crate::options::{DeviceArgs, TrainArgs, choice, count_within};
use crate::recipe::{Objective, Recipe, VOCABULARY_SIZES};
use crate::reference::languages_of;
use crate::training::{Checkpoints, Destination, JointArgs, Overwrite, Plan, Pretraining, Summary};
use crate::workspace::Workspace;
use crate::{Global, ranks, ui};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// A language tag, such as `it` or `pt-BR`, or a pair such as `zh+en`
    #[arg(value_name = "LANG")]
    language: String,
    /// Text with one sentence a line, or opus:CORPUS; repeatable [default: the recipe's, or data/mono.LANG.txt]
    #[arg(long, value_name = "FILE")]
    text: Vec<PathBuf>,
    /// Sentences that must not be trained on, such as a test set that lies elsewhere; repeatable
    #[arg(long, value_name = "FILE")]
    keep_out: Vec<PathBuf>,
    /// Save only the halves that the language does not have yet
    #[arg(long)]
    only_missing: bool,
    /// What the model learns to do [default: the recipe's, or denoise; bdlm for a pair]
    #[arg(long, value_name = "NAME", value_parser = choice::<Objective>())]
    objective: Option<Objective>,
    /// The kind of vocabulary [default: the recipe's, or bpe]
    #[arg(long, value_name = "KIND", value_parser = choice::<LearnedKind>())]
    tokenizer: Option<LearnedKind>,
    /// The most tokens that the vocabulary has [default: the recipe's, or the size's; twice that for a pair]
    #[arg(long, value_name = "N", value_parser = count_within(VOCABULARY_SIZES))]
    vocab_size: Option<usize>,
    #[command(flatten)]
    bitext: BitextArgs,
    #[command(flatten)]
    mono: MonoArgs,
    #[command(flatten)]
    joint: JointArgs,
    #[command(flatten)]
    training: TrainArgs,
    #[command(flatten)]
    pub device: DeviceArgs,
}

impl Args {
    /// `blocks pretrain LANG`, with no flags.
    pub fn of(language: &str) -> Self {
        Self {
            language: language.to_owned(),
            ..Self::default()
        }
    }

    /// The sentences that no block of this language may train on.
    fn held_out(&self, sources: &Sources, language: &str) -> Result<Fingerprints> {
        let mut held_out = sources.held_out(language)?;
        for file in fetched(&self.keep_out, &[language])? {
            read_monolingual(&file, language, |line| {
                held_out.insert(fingerprint(line));
                Ok(())
            })?;
        }
        Ok(held_out)
    }
}

#[derive(Serialize)]
pub struct Outcome {
    language: String,
    blocks: Vec<String>,
    sample: bool,
    #[serde(flatten)]
    training: Summary,
    perplexity: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    accuracy: Option<f64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    coverage: BTreeMap<String, f64>,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let needed: &[Role] = if args.only_missing {
        &[]
    } else {
        &[Role::Encoder, Role::Decoder]
    };
    let outcome = make_blocks(&Workspace::find(global)?, args, needed)?;
    let language = &outcome.language;
    let next = match outcome.blocks.as_slice() {
        [encoder, decoder] if language.contains('+') => format!(
            "blocks compose --src {encoder} --tgt {decoder} --il none, and with --reverse for the other direction"
        ),
        _ => format!(
            "blocks compose --src {language} --tgt LANG --il ffn512, or blocks publish {language}-encoder"
        ),
    };
    ui::status("Next", next);
    if global.json {
        ui::print_json(&outcome)?;
    }
    Ok(())
}

/// Writes the `needed` halves, and the other too if that replaces nothing.
pub fn make_blocks(workspace: &Workspace, mut args: Args, needed: &[Role]) -> Result<Outcome> {
    let (started, languages) = (Instant::now(), languages_of(&args.language)?);
    let (device, language) = (args.device.open()?, languages.join("+"));
    args.training.read_preset(workspace)?;
    let mut recipe = Recipe::read(workspace, &language, &args.training.preset)?;
    recipe.objective = args.objective.or(recipe.objective);
    recipe.vocabulary.kind = args.tokenizer.or(recipe.vocabulary.kind);
    recipe.vocabulary.size = args.vocab_size.or(recipe.vocabulary.size);

    let stem = args.joint.name.as_ref().unwrap_or(&language);
    let claim = |sources: &Sources| -> Result<(Checkpoints, Vec<(Role, Destination)>)> {
        sources.announce();
        let (flags, kind) = (
            (&args.training, ranks::describe(&device)),
            (sources.is_sample, false),
        );
        let checkpoints = Checkpoints::open(workspace, ["pretrain", stem], flags, kind, started)?;
        let overwrite = Overwrite::new(&args.training, sources.is_sample, checkpoints.saved());
        let destinations = Pretraining::claim(workspace, stem, needed, &overwrite)?;
        ensure!(
            !destinations.is_empty(),
            "`{stem}` already has both its blocks\nhint: leave out `--only-missing`"
        );
        Ok((checkpoints, destinations))
    };
    let (sources, mut checkpoints, destinations, mut pretraining, coverage);
    if let [first, second] = languages.as_slice() {
        let (pair, objective) = ([first.as_str(), second], args.joint.objective(&recipe)?);
        sources = pair::sources(workspace, &args, &recipe, pair)?;
        (checkpoints, destinations) = claim(&sources)?;
        let text = (pair::read(&args, &sources, pair, objective)?, &sources);
        let flags = (&args.joint, &args.training);
        (pretraining, coverage) =
            Pretraining::prepare_joint((stem, pair), (recipe, objective), text, flags, &device)?;
    } else {
        let files;
        (sources, files) = language::sources(workspace, &args, &recipe, &language)?;
        (checkpoints, destinations) = claim(&sources)?;
        let held_out = args.held_out(&sources, &language)?;
        let text = (
            Monolingual::read(&files, &language, None, &held_out, &sources.cache)?,
            &sources,
        );
        pretraining = Pretraining::prepare(&language, recipe, text, &args.training, &device)?;
        coverage = BTreeMap::new();
    }

    let stages = vec![&mut pretraining.stage];
    let mut plan = Plan::new(
        stages,
        &args.training,
        &device,
        (started, &mut checkpoints),
        Duration::ZERO,
    )?;
    ui::status("Plan", &plan);
    let (training, blocks) = pretraining.run(
        workspace,
        &device,
        (plan.next_budget(), &checkpoints),
        destinations,
    )?;
    checkpoints.discard()?;
    Ok(Outcome {
        language,
        blocks: blocks
            .into_iter()
            .map(|block| block.manifest.name)
            .collect(),
        sample: sources.is_sample,
        perplexity: training.dev_loss.exp(),
        accuracy: training.dev_accuracy,
        coverage,
        training,
    })
}
