//! All the work of one `compose`: prepared and planned first, then run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{self, Report, Request};
use blocks_manifest::{
    Block, Manifest, Parent, Role, SOURCE_TOKENIZER_FILE, Scores, TARGET_TOKENIZER_FILE,
};
use blocks_model::Blueprint;
use blocks_text::{Batch, Dataset, Pair, Tokenizer};
use blocks_train::source_use;

use super::halves::{Half, Wanted, check_unused_flags, only_side};
use super::results::Results;
use super::{Args, Init};
use crate::data::{Bitext, Seen, Sources, text_hash};
use crate::options::ScoreArgs;
use crate::training::{Destination, Plan, Pretraining, Stage, Task, new_manifest};
use crate::translator::Translator;
use crate::ui;
use crate::workspace::Workspace;

pub struct Composition {
    wanted: [Wanted; 2],
    tokenizers: [Tokenizer; 2],
    bitext: Bitext,
    is_sample: bool,
    pretrainings: Vec<Pretraining>,
    stage: Stage,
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
        let [source, target] = args.references()?;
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

        let seen = |block: &Option<Manifest>| match block {
            Some(block) => Seen::by(workspace, block),
            None => Ok(Seen::default()),
        };
        let seen = [seen(&manifests[0])?, seen(&manifests[1])?];
        let bitext = Bitext::read(&args.bitext, &sources, languages, &seen)?;
        if args.init == Init::Enc2dec {
            bitext.warn_of_seen(&seen);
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
            tokenize(&bitext.dev, "dev pairs", &tokenizers, &blueprint)?,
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
            wanted,
            tokenizers,
            bitext,
            pretrainings,
            stage,
        };
        Ok((report, Some(composition)))
    }

    pub fn run(mut self, args: &Args, workspace: &Workspace, device: &Device) -> Result<Results> {
        let (name, force) = (self.stage.subject.clone(), args.training.force);
        let destination = Destination::claim(workspace, &name, force, "choose another `--name`, ")?;
        let claim = |run: &Pretraining| {
            let language = &run.stage.subject;
            let missing = self
                .wanted
                .iter()
                .filter(|half| half.block.is_none() && half.language == *language);
            Pretraining::claim(
                workspace,
                language,
                &missing.map(|half| half.role).collect::<Vec<_>>(),
                force,
            )
        };
        let claims: Vec<_> = self.pretrainings.iter().map(claim).collect::<Result<_>>()?;
        let mut pretraining = BTreeMap::new();
        for (run, destinations) in self.pretrainings.into_iter().zip(claims) {
            let language = run.stage.subject.clone();
            let (summary, blocks) =
                run.run(workspace, device, self.plan.next_budget(), destinations)?;
            for half in self
                .wanted
                .iter_mut()
                .filter(|half| half.block.is_none() && half.language == language)
            {
                half.block = blocks
                    .iter()
                    .find(|block| block.manifest.role == half.role)
                    .cloned();
            }
            pretraining.insert(language, summary);
        }

        let parents: Vec<&Block> = match args.init {
            Init::Enc2dec => self
                .wanted
                .iter()
                .filter_map(|half| half.block.as_ref())
                .collect(),
            Init::Rnd2rnd => Vec::new(),
        };
        let mut model = self.stage.random_model(device)?;
        parents
            .iter()
            .try_for_each(|block| model.take_weights(block))?;
        let outcome = self.stage.train(&mut model, self.plan.next_budget())?;
        let source_use = source_use(&model, &self.stage.dev, outcome.dev_loss)?;
        let translator = Translator {
            model,
            tokenizers: self.tokenizers,
        };

        let hashes = (self.wanted.iter().zip(["source", "target"]))
            .map(|(half, key)| (key.to_owned(), text_hash(half.text(&self.bitext.train))));
        let mut training = self
            .stage
            .record(&outcome, "translate".to_owned(), hashes.collect());
        training.init = Some(args.init.to_string());
        let mut manifest = Manifest {
            training: Some(training),
            parents: parents
                .iter()
                .map(|block| parent(&block.manifest))
                .collect(),
            ..new_manifest(
                &name,
                Role::Translator,
                &self.stage.blueprint,
                self.is_sample,
            )
        };
        let has_test = !self.bitext.test.is_empty();
        let pairs = if has_test {
            &self.bitext.test
        } else {
            &self.bitext.dev[..Results::SHOWN.min(self.bitext.dev.len())]
        };
        let evaluated = translator.evaluate(pairs, args.search.settings(), ScoreArgs::default());
        manifest.scores = (evaluated.as_ref().ok().filter(|_| has_test)).map(|(_, score)| Scores {
            bleu: score.bleu,
            chrf: score.chrf,
            signature: score.signature.clone(),
            sentences: pairs.len(),
        });
        // Saved even if scoring failed, so that the training is not lost.
        let block = destination.write(
            manifest,
            &translator.model,
            &translator.tokenizers.each_ref(),
        )?;
        let (translations, score) = evaluated?;
        Ok(Results {
            name,
            sample: self.is_sample,
            parents: block.manifest.parents,
            training: (&outcome).into(),
            dev_loss_with_wrong_sources: source_use.map(|measured| measured.mismatched),
            ignores_source: source_use.is_some_and(|measured| measured.ignores_source()),
            score: has_test.then_some(score),
            examples: Results::pick_examples(pairs, translations),
            pretraining,
        })
    }
}

fn parent(manifest: &Manifest) -> Parent {
    Parent {
        role: manifest.role,
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        digest: manifest.digest(),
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
