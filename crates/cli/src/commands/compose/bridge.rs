//! `--dict`: training on monolingual text and a dictionary, before the bitext.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use blocks_dictionary::Bridge;
use blocks_manifest::{BridgeStage, Training};
use blocks_model::Blueprint;
use blocks_text::{Batch, Hashes, Tokenizer, Usage};

use super::Args;
use super::parts::Parts;
use crate::data::{
    Bitext, announce_coverage, dev_share, lines_to_look_up, pairs_to_look_up, read_dictionary,
};
use crate::options::{TrainArgs, number_within, some_steps};
use crate::runs::TargetWords;
use crate::ui;
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The bridge")]
pub struct BridgeArgs {
    /// First train on monolingual text with this dictionary, or folder of them; repeatable
    #[arg(long, value_name = "FILE")]
    pub dict: Vec<PathBuf>,
    /// The bridge's share of the translator's time [default: the fewer pairs, the larger]
    #[arg(long, value_name = "SHARE", requires_all = ["dict", "max_time"], value_parser = number_within(0.01, 0.99))]
    bridge_share: Option<f64>,
    /// The bridge's steps, in place of --max-steps and --max-epochs
    #[arg(long, value_name = "N", requires = "dict", value_parser = some_steps())]
    bridge_steps: Option<u64>,
    /// With `--like`: the flags that repeat the original's bridge.
    #[arg(skip)]
    pub like: Option<TrainArgs>,
}

impl BridgeArgs {
    pub fn is_wanted(&self) -> bool {
        !self.dict.is_empty()
    }

    /// The flags of the bridge's stage.
    pub fn training(&self, usual: &TrainArgs) -> TrainArgs {
        let mut flags = self.like.as_ref().unwrap_or(usual).clone();
        if self.bridge_steps.is_some() {
            (flags.max_steps, flags.max_epochs) = (self.bridge_steps, None);
        }
        flags
    }

    /// A small bitext is soon learned, so the more time is left for the bridge.
    pub fn share(&self, pairs: usize) -> f64 {
        (self.bridge_share).unwrap_or(0.85 - 0.35 * (pairs as f64 / 15_000.0).min(1.0))
    }
}

/// What the bridge trains on.
pub struct BridgeText {
    pub samples: Arc<Bridge>,
    /// Samples of lines that it does not train on.
    pub dev: Batch,
    pub fingerprints: Hashes,
    pub coverage: BTreeMap<String, f64>,
    pub hashes: BTreeMap<String, String>,
}

impl BridgeText {
    pub fn read(
        parts: &Parts,
        args: &Args,
        workspace: &Workspace,
        bitext: &Bitext,
        (blueprint, tokenizers): (&Blueprint, &[Tokenizer; 2]),
    ) -> Result<(Self, TargetWords)> {
        let (sources, languages @ [_, target_language]) = (&parts.sources, parts.languages());
        let [source, target] = parts
            .wanted
            .each_ref()
            .map(|half| half.all_text(workspace, args, (sources, bitext)));
        let (source, target) = (source?, target?);
        ensure!(
            target.text.count() > 1,
            "`--dict` needs text in `{target_language}`, and there is none in {}\n\
             hint: pass `--mono {target_language} FILE`, or put mono.{target_language}.txt there",
            sources.describe()
        );
        if target.from_files == 0 {
            ui::note(format_args!(
                "the bridge has only the training pairs to learn from, and gains far more with `--mono {target_language} FILE`"
            ));
        }
        let lines = [&source.text, &target.text].map(lines_to_look_up);
        let text = lines.each_ref().map(Vec::as_slice);
        let usage = text.map(Usage::of);
        let dictionary = read_dictionary(&args.bridge.dict, languages, usage.each_ref())?;
        let longest = args.training.longest(blueprint);
        let (mut samples, coverage) = Bridge::new(
            &dictionary,
            (text, usage.each_ref()),
            &pairs_to_look_up(&bitext.train),
            languages,
            tokenizers,
            longest,
        )?;
        let reason = format!("have over {} tokens", longest[1]);
        ensure!(
            samples.lines() > 1,
            "the lines of `{target_language}` {reason}\nhint: split them into sentences"
        );
        ui::left_out(samples.too_long, "sentences of the bridge's text", &reason);

        let hashes = [
            (Training::DICTIONARY, dictionary.sha256().to_owned()),
            ("source", source.text.sha256().to_owned()),
            ("target", target.text.sha256().to_owned()),
        ];
        let text = Self {
            dev: samples.hold_out(dev_share(samples.lines())),
            samples: Arc::new(samples),
            coverage: announce_coverage(&coverage),
            hashes: hashes
                .into_iter()
                .map(|(key, hash)| (key.to_owned(), hash))
                .collect(),
            fingerprints: target.fingerprints,
        };
        let original = parts
            .original
            .as_ref()
            .and_then(|it| it.manifest().training.as_ref()?.bridge.as_ref());
        if original.is_some_and(|bridge| bridge.data != text.hashes) {
            ui::warn(
                "this is not the dictionary and text that the original's bridge was trained on",
            );
        }
        Ok((text, TargetWords::new(&bitext.train, Some(&dictionary))))
    }

    /// What the manifest says of the bridge. `stage` is what its stage records.
    pub fn record(&self, stage: &Training) -> BridgeStage {
        BridgeStage {
            steps: stage.steps,
            learning_rate: stage.learning_rate,
            dropout: stage.dropout,
            batch_tokens: stage.batch_tokens,
            tokens_seen: stage.tokens_seen,
            data: self.hashes.clone(),
        }
    }
}
