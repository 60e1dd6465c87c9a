//! All that one `compose` will do, found, checked and planned before any of it is done.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{self, Report};
use blocks_manifest::{Init, Intermediate, Origin, check_name};
use blocks_model::Blueprint;
use blocks_text::{Batch, Dataset, Pair, Tokenizer};
use blocks_train::Dev;

use super::Args;
use super::halves::{Half, assemble, check_unused_flags};
use super::parts::Parts;
use super::wanted::{Wanted, side_for};
use crate::data::{Bitext, Seen, text_hash};
use crate::training::{Overwrite, Plan, Pretraining, Shape, Stage, Task};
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
    pub baseline: Option<Stage>,
    pub plan: Plan,
    /// What is set aside for scoring the translator, before the baseline starts.
    pub scoring_time: Duration,
    /// What must be known wherever the scores are shown.
    pub caveats: Vec<String>,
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
        let baseline_name = args.baseline.then(|| format!("{name}-{}", Init::Rnd2rnd));

        let overwrite = Overwrite::new(&args.training, sources.is_sample);
        // Said before the text is read; it is checked again, under a lock, when the run starts.
        for name in [&name].into_iter().chain(&baseline_name) {
            check_name(name)?;
            match overwrite.check(workspace, name) {
                Err(refusal) if args.dry_run => ui::warn(refusal),
                checked => checked?,
            }
        }

        let seen = Seen::by(workspace, wanted.iter().filter_map(Wanted::manifest))?;
        let bitext = Bitext::read(&args.bitext, sources, languages, &seen)?;
        let parents = || wanted.iter().filter(|half| half.takes_weights());
        let seen = Seen::by(workspace, parents().filter_map(Wanted::manifest))?;
        let leaks = [(&bitext.dev, "dev"), (&bitext.test, "test")];
        let mut caveats = Vec::from_iter(
            leaks
                .iter()
                .filter_map(|(pairs, set)| seen.warning(pairs, set)),
        );
        let count = bitext.train.len();
        if let Some(most) = args.bitext.max_pairs.filter(|&most| most > count) {
            let [count, most] = [count, most].map(|it| ui::count(it as u64));
            caveats.push(format!("there are only {count} training pairs, not {most}"));
        }
        caveats.iter().for_each(ui::warn);

        let mut pretrainings: Vec<Pretraining> = Vec::new();
        let mut half = |at: usize| -> Result<Half> {
            let wanted = &wanted[at];
            // With `--like`, a half that had no parent is shaped as the original's.
            if let Some(found) = wanted.found.as_ref().or(parts.original.as_ref()) {
                return Half::open(found, wanted.role);
            } else if !wanted.takes_weights() {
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
                side: side_for(
                    manifests[at].insert(pretraining.manifest(wanted.block_role())),
                    wanted.role,
                )
                .clone(),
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
        let original = parts
            .original
            .as_ref()
            .and_then(|it| it.manifest().training.as_ref());
        if original.is_some_and(|run| run.data != text_hashes) {
            ui::warn("these are not the pairs that the original was trained on");
        }

        let (blueprint, tokenizers) = assemble(halves, args.origin(), args.layer());
        let train = tokenize(&bitext.train, "training pairs", &tokenizers, &blueprint)?;
        let data = (
            Dataset::Parallel(train),
            Dev {
                pairs: tokenize(&bitext.dev, "dev pairs", &tokenizers, &blueprint)?,
                scored_with: Some((tokenizers[1].clone(), args.scoring(languages[1]))),
                prefers_low_loss: args.training.preset.method.keep_lowest_loss,
            },
        );
        let baseline = baseline_name.map(|name| {
            let shape = baseline_shape(blueprint.clone());
            Stage::new(
                Task::FromScratch,
                &name,
                shape,
                data.clone(),
                &args.training,
                device,
            )
        });
        let mut baseline = baseline.transpose()?;
        let task = match parents().count() {
            _ if parents()
                .filter_map(Wanted::manifest)
                .any(|it| it.imported.is_some()) =>
            {
                Task::Adapting
            }
            2 => Task::FineTuning,
            _ => Task::FromScratch,
        };
        let shape = Shape {
            blueprint,
            origin: args.origin(),
            frozen_parts: args.freeze.clone(),
            frozen_steps: args.freeze_steps,
        };
        let mut stage = Stage::new(task, &name, shape, data, &args.training, device)?;

        let translators = [&stage].into_iter().chain(&baseline);
        let scoring_times =
            Vec::from_iter(translators.map(|stage| scoring_time(stage, &bitext, args)));
        let afterwards = scoring_times.iter().sum();
        let stages = pretrainings.iter_mut().map(|run| &mut run.stage);
        let stages = stages.chain([&mut stage]).chain(&mut baseline);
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
            baseline,
            scoring_time: scoring_times[0],
            caveats,
        };
        Ok((report, Some(composition)))
    }
}

/// The same stacks and vocabularies, with nothing between them.
fn baseline_shape(mut blueprint: Blueprint) -> Shape {
    let (origin, layer) = (Origin::from(Init::Rnd2rnd), Intermediate::None);
    blueprint.decoder = origin.decoder(&blueprint.decoder, &blueprint.encoder, layer);
    blueprint.intermediate = layer;
    Shape::random(blueprint)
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
    let scored = if args.baseline && bitext.test.is_empty() {
        &bitext.dev
    } else {
        &bitext.test
    };
    let passes = bytes(scored) * args.search().beam as f64 + bytes(&bitext.dev);
    // A forward pass is a third of a step; search's small products run at about two thirds the speed.
    stage
        .step_time
        .mul_f64(stage.steps_an_epoch() * passes / bytes(&bitext.train) / 2.0)
}
