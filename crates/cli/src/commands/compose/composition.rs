//! All that one `compose` will do, found, checked and planned before any of it is done.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{self, Report};
use blocks_model::Blueprint;
use blocks_text::{Batch, Dataset, Pair, Tokenizer};
use blocks_train::Dev;

use super::halves::{Half, Wanted, assemble, check_unused_flags, only_side};
use super::parts::Parts;
use super::{Args, Init};
use crate::data::{Bitext, Seen, text_hash};
use crate::training::{Overwrite, Plan, Pretraining, Stage, Task};
use crate::ui;
use crate::workspace::Workspace;

pub struct Composition {
    pub wanted: [Wanted; 2],
    pub tokenizers: [Tokenizer; 2],
    pub bitext: Bitext,
    pub text_hashes: BTreeMap<String, String>,
    pub is_sample: bool,
    pub overwrite: Overwrite,
    pub pretrainings: Vec<Pretraining>,
    pub stage: Stage,
    pub plan: Plan,
}

impl Composition {
    /// Writes nothing. There is no composition if the report has a fatal finding.
    pub fn prepare(
        parts: Parts,
        args: &Args,
        workspace: &Workspace,
        device: &Device,
        started: Instant,
    ) -> Result<(Report, Option<Self>)> {
        let (wanted, sources) = (&parts.wanted, &parts.sources);
        sources.announce();
        let (languages, request) = (parts.languages(), parts.request(args));
        let mut manifests = wanted.each_ref().map(|half| half.manifest().cloned());
        check_unused_flags(args, wanted)?;
        let name = args.name(languages)?;

        let overwrite = Overwrite::new(&args.training, sources.is_sample);
        // Said before the text is read; it is checked again, under a lock, when the run starts.
        match overwrite.check(workspace, &name) {
            Err(refusal) if args.dry_run => ui::warn(refusal),
            checked => checked?,
        }

        let seen = Seen::by(workspace, wanted.iter().filter_map(Wanted::manifest))?;
        let bitext = Bitext::read(&args.bitext, sources, languages, &seen)?;
        if args.init() == Init::Enc2dec {
            seen.warn_of(&bitext.dev, "dev");
            seen.warn_of(&bitext.test, "test");
        }

        let mut pretrainings: Vec<Pretraining> = Vec::new();
        let mut half = |at: usize| -> Result<Half> {
            let wanted = &wanted[at];
            if let Some(found) = &wanted.found {
                return Half::open(found);
            } else if args.init() == Init::Rnd2rnd {
                return wanted.learn(workspace, args, &bitext);
            }
            // A model from a language into itself takes both halves of one run.
            if pretrainings
                .last()
                .is_none_or(|run| run.stage.subject != wanted.language)
            {
                pretrainings.push(wanted.prepare_pretraining(
                    workspace,
                    args,
                    (sources, &bitext),
                    device,
                )?);
            }
            let pretraining = &pretrainings[pretrainings.len() - 1];
            Ok(Half {
                side: only_side(manifests[at].insert(pretraining.manifest(wanted.role))).clone(),
                tokenizer: pretraining.tokenizer.clone(),
            })
        };
        let halves = [half(0)?, half(1)?];
        let mut report = fit::check(manifests[0].as_ref(), manifests[1].as_ref(), &request);
        let judged = wanted.iter().zip(&halves);
        report.findings.extend(
            judged.filter_map(|(wanted, half)| wanted.judge_vocabulary(half, &bitext.train)),
        );
        if report.is_fatal() {
            return Ok((report, None));
        }

        let hashes = (wanted.iter().zip(["source", "target"]))
            .map(|(half, key)| (key.to_owned(), text_hash(half.text(&bitext.train))));
        let text_hashes = hashes.collect();
        let original = parts.original.as_ref().and_then(|it| it.training.as_ref());
        if original.is_some_and(|run| run.data != text_hashes) {
            ui::warn("these are not the pairs that the original was trained on");
        }

        let (blueprint, tokenizers) = assemble(halves, args.layer());
        let train = tokenize(&bitext.train, "training pairs", &tokenizers, &blueprint)?;
        let data = (
            Dataset::Parallel(train),
            Dev {
                pairs: tokenize(&bitext.dev, "dev pairs", &tokenizers, &blueprint)?,
                scored_with: Some(tokenizers[1].clone()),
            },
        );
        let task = match args.init() {
            Init::Enc2dec
                if wanted
                    .iter()
                    .filter_map(Wanted::manifest)
                    .any(|it| it.imported.is_some()) =>
            {
                Task::Adapting
            }
            Init::Enc2dec => Task::FineTuning,
            Init::Rnd2rnd => Task::FromScratch,
        };
        let mut stage = Stage::new(task, &name, blueprint, data, &args.training, device)?;

        let afterwards = scoring_time(&stage, &bitext, args);
        let stages = pretrainings
            .iter_mut()
            .map(|run| &mut run.stage)
            .chain([&mut stage]);
        let composition = Self {
            plan: Plan::new(
                stages.collect(),
                &args.training,
                device,
                started,
                afterwards,
            )?,
            is_sample: sources.is_sample,
            overwrite,
            wanted: parts.wanted,
            text_hashes,
            tokenizers,
            bitext,
            pretrainings,
            stage,
        };
        Ok((report, Some(composition)))
    }
}

/// Leaves out the pairs that are too long: cutting them would teach the model to drop words.
fn tokenize(
    pairs: &[Pair],
    what: &str,
    tokenizers: &[Tokenizer; 2],
    blueprint: &Blueprint,
) -> Result<Batch> {
    let (sources, targets): (Vec<_>, Vec<_>) = pairs
        .iter()
        .map(|pair| (pair.source.trim(), pair.target.trim()))
        .unzip();
    let encoded = tokenizers[0]
        .encode_all(&sources)
        .into_iter()
        .zip(tokenizers[1].encode_all(&targets));
    let limits = (blueprint.longest_source(), blueprint.longest_target());
    let kept: Batch = encoded
        .filter(|(source, target)| source.len() <= limits.0 && target.len() <= limits.1)
        .collect();
    let reason = format!("have a side of over {} tokens", limits.0.min(limits.1));
    ensure!(
        kept.targets.count() > 0,
        "all the {what} {reason}\nhint: split them into sentences"
    );
    ui::left_out(pairs.len() - kept.targets.count(), what, &reason);
    Ok(kept)
}

/// A generous guess at the search over the test set, and the pass over the dev set with wrong sources.
fn scoring_time(stage: &Stage, bitext: &Bitext, args: &Args) -> Duration {
    let bytes = |pairs: &[Pair]| {
        pairs
            .iter()
            .map(|pair| pair.source.len() + pair.target.len())
            .sum::<usize>() as f64
    };
    let passes = bytes(&bitext.test) * args.search.settings().beam as f64 + bytes(&bitext.dev);
    // A forward pass is a third of a step; search's small products run at about two thirds the speed.
    stage
        .step_time
        .mul_f64(stage.steps_an_epoch() * passes / bytes(&bitext.train) / 2.0)
}
