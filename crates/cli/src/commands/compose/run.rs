//! Carrying out a prepared composition: pre-training, fine-tuning, scoring and saving.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Manifest, Role, Scores, Training};
use blocks_model::Transformer;
use blocks_text::Pair;
use blocks_train::{Outcome, source_use};

use super::Args;
use super::bridge::BridgeText;
use super::composition::Composition;
use super::parents::Parents;
use super::results::{Baseline, Results};
use super::wanted::Wanted;
use crate::data::Seen;
use crate::resolve::{Found, Resolved};
use crate::runs::{Example, Record, Run, Scored};
use crate::training::{Checkpoints, Destination, Plan, Pretraining, Stage, Summary, new_manifest};
use crate::translator::Translator;
use crate::workspace::Workspace;

/// One translator to train, score and save.
struct Job<'a> {
    /// The stage before `stage`, if there is one.
    bridge: Option<&'a Stage>,
    stage: &'a Stage,
    bridge_text: Option<&'a BridgeText>,
    parents: Parents,
    destination: Destination,
    baseline_of: Option<String>,
}

/// A stage's outcome, and the folder of its logs.
type Trained = (Outcome, PathBuf);

impl Job<'_> {
    /// With what came of the bridge, if it is a stage of its own, and of the last stage.
    fn train(
        &self,
        (plan, checkpoints): (&mut Plan, &Checkpoints),
        workspace: &Workspace,
        device: &Device,
    ) -> Result<(Transformer, Option<Trained>, Trained)> {
        let mut model = self.stage.model(device, &self.parents.blocks())?;
        if self.bridge.unwrap_or(self.stage).given_steps != Some(0) {
            self.parents
                .match_loudness(&mut model, self.stage.shape.origin)?;
        }
        let mut train =
            |stage: &Stage| stage.train(workspace, &mut model, (plan.next_budget(), checkpoints));
        let (bridge, last) = (self.bridge.map(&mut train).transpose()?, train(self.stage)?);
        Ok((model, bridge, last))
    }
}

impl Composition {
    pub fn run(
        mut self,
        mut plan: Plan,
        args: &Args,
        workspace: &Workspace,
        device: &Device,
    ) -> Result<Results> {
        let claim = |stage: &Stage| Destination::claim(workspace, &stage.subject, &self.overwrite);
        let destination = claim(&self.stages.last)?;
        let for_baseline = self.stages.baseline.as_ref().map(claim).transpose()?;
        let pretraining = self.pretrain(&mut plan, workspace, device)?;

        let job = Job {
            parents: Parents::fetch(&self.wanted, workspace)?,
            bridge: self.stages.bridge.as_ref(),
            stage: &self.stages.last,
            bridge_text: self.bridge_text.as_ref(),
            destination,
            baseline_of: None,
        };
        let (mut results, run) = self.fit(job, &mut plan, args, workspace, device)?;
        results.pretraining = pretraining;
        if let Some((stage, destination)) = self.stages.baseline.as_ref().zip(for_baseline) {
            plan.release(self.scoring_time);
            let job = Job {
                stage,
                parents: Parents::default(),
                bridge: None,
                bridge_text: None,
                destination,
                baseline_of: run.record.digests.first().cloned(),
            };
            let (_, baseline) = self.fit(job, &mut plan, args, workspace, device)?;
            results.baseline = Baseline::against(&stage.subject, &baseline, &run)?;
        }
        self.checkpoints.discard()?;
        Ok(results)
    }

    /// Makes the blocks that are missing.
    fn pretrain(
        &mut self,
        plan: &mut Plan,
        workspace: &Workspace,
        device: &Device,
    ) -> Result<BTreeMap<String, Summary>> {
        let claim = |run: &Pretraining| {
            let language = &run.stage.subject;
            let missing = self.wanted.iter().filter(|half| half.awaits(language));
            let roles = Vec::from_iter(missing.map(Wanted::block_role));
            Pretraining::claim(workspace, language, &roles, &self.overwrite)
        };
        let claims: Vec<_> = self.pretrainings.iter().map(claim).collect::<Result<_>>()?;
        let mut summaries = BTreeMap::new();
        for (run, destinations) in self.pretrainings.drain(..).zip(claims) {
            let language = run.stage.subject.clone();
            let (summary, blocks) = run.run(
                workspace,
                device,
                (plan.next_budget(), &self.checkpoints),
                destinations,
            )?;
            for half in self.wanted.iter_mut().filter(|half| half.awaits(&language)) {
                let made = blocks
                    .iter()
                    .find(|it| it.manifest.role == half.block_role());
                let why = "pre-trained now".to_owned();
                half.found =
                    made.map(|block| Found::Here(Resolved::unpublished(block.clone(), why)));
            }
            summaries.insert(language, summary);
        }
        Ok(summaries)
    }

    /// The pairs to translate at the end, and the set that they are scored as, if they are.
    fn final_pairs(&self) -> (&[Pair], Option<&'static str>) {
        let (dev, test) = (&self.bitext.dev, &self.bitext.test);
        match (test.is_empty(), &self.stages.baseline) {
            (false, _) => (test, Some("test")),
            (true, Some(_)) => (dev, Some("dev")),
            (true, None) => (&dev[..Results::SHOWN.min(dev.len())], None),
        }
    }

    fn fit(
        &self,
        job: Job,
        plan: &mut Plan,
        args: &Args,
        workspace: &Workspace,
        device: &Device,
    ) -> Result<(Results, Run)> {
        let Job { stage, parents, .. } = &job;
        let (model, bridged, (outcome, logs)) =
            job.train((plan, &self.checkpoints), workspace, device)?;
        let source_use = source_use(&model, &stage.dev.pairs, outcome.best.loss)?;
        let translator = Translator {
            model,
            tokenizers: self.tokenizers.clone(),
        };

        let (pairs, set) = self.final_pairs();
        let options = args.scoring(translator.languages()[1]);
        let evaluated = translator.evaluate(pairs, args.search(), options);
        let test_score = evaluated.as_ref().ok().filter(|_| set == Some("test"));
        let test_score = test_score.map(|(_, score)| score.clone());
        let bridge = match job.bridge.zip(bridged.as_ref()) {
            Some((stage, (outcome, _))) => stage.record(outcome, Training::default()),
            None => stage.record(&outcome, Training::default()),
        };
        let known = Training {
            objective: if stage.is_bridge {
                Training::BRIDGE
            } else {
                "translate"
            }
            .to_owned(),
            init: Some(stage.shape.origin.init.to_string()),
            max_pairs: args.bitext.max_pairs,
            data: self.text_hashes.clone(),
            bridge: job.bridge_text.map(|text| text.record(&bridge)),
            ..Training::default()
        };
        let manifest = Manifest {
            license: args.training.license.clone(),
            training: Some(stage.record(&outcome, known)),
            parents: parents.records.clone(),
            scores: test_score.as_ref().map(|score| Scores {
                bleu: score.bleu,
                chrf: score.chrf,
                signature: score.signature.clone(),
                sentences: pairs.len(),
            }),
            ..new_manifest(
                &stage.subject,
                Role::Translator,
                &stage.shape.blueprint,
                self.is_sample,
            )
        };
        // Saved even if scoring failed, so that the training is not lost.
        let tokenizers = translator.tokenizers.each_ref();
        let seen = Seen::by(workspace, parents.manifests())
            .and(self.bitext.fingerprints.clone())
            .and(job.bridge_text.map(|text| text.fingerprints.clone()));
        let block = (job.destination).write(
            workspace,
            manifest,
            &translator.model,
            &tokenizers,
            |block| {
                self.checkpoints.will_save(block)?;
                seen.record(workspace, block)
            },
        )?;
        let finish_bridge = |(outcome, logs): Trained| {
            let record = Record {
                bridge_of: Some(block.manifest.digest()),
                ..Record::of(&outcome)
            };
            Run::finish(logs, record, &[]).map(|run| run.record.training)
        };
        let bridge = bridged.map(finish_bridge).transpose()?;

        let (translations, score) = evaluated?;
        let examples = pairs.iter().zip(translations);
        let examples =
            Vec::from_iter(examples.map(|(pair, translation)| Example::new(pair, translation)));
        let ignores_source = source_use.is_some_and(|measured| measured.ignores_source());
        let mut caveats = self.caveats.clone();
        caveats.extend(ignores_source.then(|| "the model ignores its source".to_owned()));
        let record = Record {
            caveats,
            digests: vec![block.manifest.digest()],
            scored: set.map(|set| Scored {
                set: set.to_owned(),
                options,
                score,
            }),
            baseline_of: job.baseline_of.clone(),
            ..Record::of(&outcome)
        };
        self.target_words.save(&logs)?;
        let run = Run::finish(logs, record, &examples)?;
        let results = Results {
            name: stage.subject.clone(),
            sample: self.is_sample,
            rough: block.manifest.is_rough(),
            parents: block.manifest.parents,
            bridge,
            coverage: job.bridge_text.map(|text| text.coverage.clone()),
            training: run.record.training.clone(),
            dev_loss_with_wrong_sources: source_use.map(|measured| measured.mismatched),
            ignores_source,
            seen_in_training: test_score.as_ref().map(|_| self.test_leak.seen),
            test_leak: self.test_leak,
            score: test_score,
            examples: Example::spread(examples, Results::SHOWN),
            pretraining: BTreeMap::new(),
            logs: workspace.display(&run.dir),
            baseline: None,
        };
        Ok((results, run))
    }
}
