//! All that one `compose` will do, found, checked and planned before any of it is done.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{self, Report};
use blocks_manifest::{Init, check_name};
use blocks_text::Tokenizer;

use super::bridge::BridgeText;
use super::halves::{Half, assemble};
use super::parts::Parts;
use super::stages::Stages;
use super::unused::check_unused_flags;
use super::wanted::{Wanted, side_for};
use super::{Args, COMMAND};
use crate::data::{Bitext, Leak, Seen};
use crate::runs::TargetWords;
use crate::training::{Checkpoints, Overwrite, Plan, Pretraining, Stage, Task};
use crate::workspace::Workspace;
use crate::{ranks, ui};

pub struct Composition {
    pub wanted: [Wanted; 2],
    pub tokenizers: [Tokenizer; 2],
    pub bitext: Bitext,
    pub bridge_text: Option<BridgeText>,
    pub target_words: TargetWords,
    pub text_hashes: BTreeMap<String, String>,
    pub is_sample: bool,
    pub overwrite: Overwrite,
    pub checkpoints: Checkpoints,
    pub pretrainings: Vec<Pretraining>,
    pub stages: Stages,
    /// What is set aside for scoring the translator, before the baseline starts.
    pub scoring_time: Duration,
    /// What must be known wherever the scores are shown.
    pub caveats: Vec<String>,
    pub test_leak: Leak,
}

impl Composition {
    /// Writes nothing but the cache. There is no composition if the report has a fatal finding.
    pub fn prepare(
        mut parts: Parts,
        args: &Args,
        workspace: &Workspace,
        device: &Device,
        started: Instant,
    ) -> Result<(Report, Option<(Self, Plan)>)> {
        let (wanted, sources) = (&parts.wanted, &parts.sources);
        sources.announce();
        let (languages, request) = (parts.languages(), parts.request(args));
        let mut manifests = wanted.each_ref().map(|half| half.manifest().cloned());
        let name = args.name(languages)?;
        let baseline_name = args.baseline.then(|| format!("{name}-{}", Init::Rnd2rnd));

        let (flags, kind) = (
            (&args.training, ranks::describe(device)),
            (sources.is_sample, args.dry_run),
        );
        let mut checkpoints = Checkpoints::open(workspace, [COMMAND, &name], flags, kind, started)?;
        let overwrite = Overwrite::new(&args.training, sources.is_sample, checkpoints.saved());
        check_unused_flags(args, wanted)?;
        // Said before the text is read; it is checked again, under a lock, when the run starts.
        for name in [&name].into_iter().chain(&baseline_name) {
            check_name(name)?;
            match overwrite.check(workspace, name) {
                Err(refusal) if args.dry_run => ui::warn(refusal),
                checked => checked?,
            }
        }

        let seen = Seen::by(workspace, wanted.iter().filter_map(Wanted::manifest));
        let corpora = match args.bridge.is_wanted() {
            true => args.bitext.corpora_if_any(sources, languages)?,
            false => args.bitext.corpora(sources, languages)?,
        };
        let bitext = Bitext::read(corpora, &args.bitext, &sources.cache, &seen)?;
        if bitext.train.is_empty() {
            ensure!(
                !args.baseline,
                "`--baseline` trains on pairs, and there are none\nhint: pass `--train SOURCE TARGET`"
            );
            ui::warn(format_args!(
                "there are no training pairs for {} in {}, so this will be a rough translator",
                languages.join("-"),
                workspace.display(&sources.dir)
            ));
        }
        let parents = || wanted.iter().filter(|half| half.takes_weights());
        let seen = Seen::by(workspace, parents().filter_map(Wanted::manifest));
        let (dev_leak, test_leak) = (seen.among(&bitext.dev)?, seen.among(&bitext.test)?);
        let mut caveats = Vec::from_iter(
            dev_leak
                .warning("dev")
                .into_iter()
                .chain(test_leak.warning("test")),
        );
        let count = bitext.train.count();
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
                return Half::open(found, wanted);
            } else if !wanted.takes_weights() {
                return wanted.learn(workspace, args, (sources, &bitext));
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
            .filter(|_| !bitext.train.is_empty())
            .map(|(half, key)| (key.to_owned(), half.text(&bitext.train).sha256().to_owned()));
        let text_hashes = hashes.collect();
        (wanted.iter()).try_for_each(|half| half.check_direction(&text_hashes))?;
        let original = parts
            .original
            .as_ref()
            .and_then(|it| it.manifest().training.as_ref());
        if original.is_some_and(|run| run.data != text_hashes) {
            ui::warn("these are not the pairs that the original was trained on");
        }

        let (blueprint, tokenizers) = assemble(halves, args, wanted);
        let model = (&blueprint, &tokenizers);
        let (bridge_text, target_words) = match args.bridge.is_wanted() {
            true => BridgeText::read(&parts, args, workspace, &bitext, model)
                .map(|(text, words)| (Some(text), words))?,
            false => (None, TargetWords::new(&bitext.train, None)),
        };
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
        let names = (name.as_str(), baseline_name.as_deref());
        let mut stages = Stages::new(
            task,
            names,
            model,
            (&bitext, bridge_text.as_ref(), &sources.cache),
            args,
            device,
        )?;
        stages.start_from(wanted);

        let translators = [&stages.last].into_iter().chain(&stages.baseline);
        let scoring_times = Vec::from_iter(
            translators.map(|stage| scoring_time(stage, &bitext, &tokenizers[1], args)),
        );
        let afterwards = scoring_times.iter().sum();
        let all = pretrainings
            .iter_mut()
            .map(|run| &mut run.stage)
            .chain(stages.in_order());
        let plan = Plan::new(
            all.collect(),
            &args.training,
            device,
            (started, &mut checkpoints),
            afterwards,
        )?;
        // Its files would take room on the disk for the whole run.
        parts
            .wanted
            .iter_mut()
            .for_each(|half| drop(half.monolingual.take()));
        let composition = Self {
            is_sample: parts.sources.is_sample,
            overwrite,
            checkpoints,
            test_leak,
            wanted: parts.wanted,
            text_hashes,
            tokenizers,
            bitext,
            bridge_text,
            target_words,
            pretrainings,
            stages,
            scoring_time: scoring_times[0],
            caveats,
        };
        Ok((report, Some((composition, plan))))
    }
}

/// A generous guess at the search over the test set, and the pass over the dev set with wrong sources.
fn scoring_time(stage: &Stage, bitext: &Bitext, target: &Tokenizer, args: &Args) -> Duration {
    let scored = if args.baseline && bitext.test.is_empty() {
        &bitext.dev
    } else {
        &bitext.test
    };
    let references = target.encode_all(&Vec::from_iter(scored.iter().map(|pair| &pair.target)));
    let tokens: usize = references.iter().map(|tokens| tokens.len() + 1).sum();
    let passes = tokens * args.search().beam + stage.dev.pairs.size();
    // A forward pass is a third of a step; search's small products run at about two thirds the speed.
    (stage.step_time).mul_f64(passes as f64 / stage.settings.tokens_a_step(&stage.data) / 2.0)
}
