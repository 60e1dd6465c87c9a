//! All that one `compose` will do, found, checked and planned before any of it is done.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{self, Report, Request};
use blocks_manifest::{Role, SOURCE_TOKENIZER_FILE, TARGET_TOKENIZER_FILE};
use blocks_model::Blueprint;
use blocks_text::{Batch, Dataset, Pair, Tokenizer};
use blocks_train::Dev;

use super::halves::{Half, Wanted, check_unused_flags, only_side};
use super::{Args, Init};
use crate::data::{Bitext, Seen, Sources};
use crate::training::{Overwrite, Plan, Pretraining, Stage, Task};
use crate::ui;
use crate::workspace::Workspace;

pub struct Composition {
    pub wanted: [Wanted; 2],
    pub tokenizers: [Tokenizer; 2],
    pub bitext: Bitext,
    pub is_sample: bool,
    pub overwrite: Overwrite,
    pub pretrainings: Vec<Pretraining>,
    pub stage: Stage,
    pub plan: Plan,
}

impl Composition {
    /// Writes nothing. There is no composition if the report has a fatal finding.
    pub fn prepare(
        args: &Args,
        workspace: &Workspace,
        device: &Device,
        started: Instant,
    ) -> Result<(Report, Option<Self>)> {
        let mono = args.mono()?;
        let files: Vec<&Path> = args
            .bitext
            .files()
            .chain(mono.iter().map(|(_, file)| *file))
            .collect();
        let sources = Sources::choose(workspace, args.bitext.data.as_deref(), &files)?;
        sources.announce();
        let [source, target] = args.references(workspace)?;
        let wanted = [
            Wanted::resolve(workspace, &source, Role::Encoder, args, &sources)?,
            Wanted::resolve(workspace, &target, Role::Decoder, args, &sources)?,
        ];
        let languages = wanted.each_ref().map(|half| half.language.as_str());
        let request = Request {
            source_language: Some(languages[0]),
            target_language: Some(languages[1]),
            layer: args.layer(),
            sample_data: sources.is_sample,
        };
        let mut manifests = wanted
            .each_ref()
            .map(|half| half.block.as_ref().map(|block| block.manifest.clone()));
        // What the manifests at hand rule out is said before any text is read.
        let report = fit::check(manifests[0].as_ref(), manifests[1].as_ref(), &request);
        if report.is_fatal() {
            return Ok((report, None));
        }
        check_unused_flags(args, &wanted)?;
        let name = args.name(languages)?;

        let overwrite = Overwrite::new(&args.training, &sources);
        // Said before the text is read; it is checked again, under a lock, when the run starts.
        match overwrite.check(workspace, &name) {
            Err(refusal) if args.dry_run => ui::warn(refusal),
            checked => checked?,
        }

        let seen = Seen::by(workspace, wanted.iter().flat_map(|half| &half.block))?;
        let bitext = Bitext::read(&args.bitext, &sources, languages, &seen)?;
        if args.init == Init::Enc2dec {
            seen.warn_of(&bitext.dev, "dev");
            seen.warn_of(&bitext.test, "test");
        }

        let mut pretrainings: Vec<Pretraining> = Vec::new();
        let mut half = |at: usize| -> Result<Half> {
            let wanted = &wanted[at];
            if let Some(block) = &wanted.block {
                return Half::open(block);
            } else if args.init == Init::Rnd2rnd {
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
                    (&sources, &bitext),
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

        let [source, target] = halves;
        let tokenizers = [source.tokenizer, target.tokenizer];
        let mut blueprint = Blueprint {
            encoder: source.side,
            intermediate: args.layer(),
            decoder: target.side,
        };
        blueprint.encoder.vocabulary.file = SOURCE_TOKENIZER_FILE.to_owned();
        blueprint.decoder.vocabulary.file = TARGET_TOKENIZER_FILE.to_owned();
        let train = tokenize(&bitext.train, "training pairs", &tokenizers, &blueprint)?;
        let data = (
            Dataset::Parallel(train),
            Dev {
                pairs: tokenize(&bitext.dev, "dev pairs", &tokenizers, &blueprint)?,
                scored_with: Some(tokenizers[1].clone()),
            },
        );
        let task = match args.init {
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
            wanted,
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
