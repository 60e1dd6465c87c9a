//! Carrying out a prepared composition: pre-training, fine-tuning, scoring and saving.

use std::collections::BTreeMap;

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Manifest, Role, Scores, Training};
use blocks_text::Pair;
use blocks_train::{Budget, source_use};

use super::Args;
use super::composition::Composition;
use super::parents::Parents;
use super::results::{Baseline, Results};
use super::wanted::Wanted;
use crate::data::{Seen, pair_fingerprints};
use crate::resolve::{Found, Resolved};
use crate::runs::{Example, Record, Run, Scored, TargetWords};
use crate::training::{Destination, Pretraining, Stage, Summary, new_manifest};
use crate::translator::Translator;
use crate::workspace::Workspace;

/// One translator to train, score and save.
struct Job<'a> {
    stage: &'a Stage,
    parents: Parents,
    budget: Budget,
    destination: Destination,
    baseline_of: Option<String>,
}

impl Composition {
    pub fn run(mut self, args: &Args, workspace: &Workspace, device: &Device) -> Result<Results> {
        let claim = |stage: &Stage| Destination::claim(workspace, &stage.subject, self.overwrite);
        let destination = claim(&self.stage)?;
        let for_baseline = self.baseline.as_ref().map(claim).transpose()?;
        let pretraining = self.pretrain(workspace, device)?;

        let job = Job {
            parents: Parents::fetch(&self.wanted, workspace)?,
            budget: self.plan.next_budget(),
            stage: &self.stage,
            destination,
            baseline_of: None,
        };
        let (mut results, run) = self.fit(job, args, workspace, device)?;
        results.pretraining = pretraining;
        if let Some((stage, destination)) = self.baseline.as_ref().zip(for_baseline) {
            self.plan.release(self.scoring_time);
            let job = Job {
                stage,
                parents: Parents::default(),
                budget: self.plan.next_budget(),
                destination,
                baseline_of: run.record.digests.first().cloned(),
            };
            let (_, baseline) = self.fit(job, args, workspace, device)?;
            results.baseline = Baseline::against(&stage.subject, &baseline, &run)?;
        }
        Ok(results)
    }

    /// Makes the blocks that are missing.
    fn pretrain(
        &mut self,
        workspace: &Workspace,
        device: &Device,
    ) -> Result<BTreeMap<String, Summary>> {
        let claim = |run: &Pretraining| {
            let language = &run.stage.subject;
            let missing = self.wanted.iter().filter(|half| half.awaits(language));
            let roles = Vec::from_iter(missing.map(Wanted::block_role));
            Pretraining::claim(workspace, language, &roles, self.overwrite)
        };
        let claims: Vec<_> = self.pretrainings.iter().map(claim).collect::<Result<_>>()?;
        let mut summaries = BTreeMap::new();
        for (run, destinations) in self.pretrainings.drain(..).zip(claims) {
            let language = run.stage.subject.clone();
            let (summary, blocks) =
                run.run(workspace, device, self.plan.next_budget(), destinations)?;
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
        match (test.is_empty(), &self.baseline) {
            (false, _) => (test, Some("test")),
            (true, Some(_)) => (dev, Some("dev")),
            (true, None) => (&dev[..Results::SHOWN.min(dev.len())], None),
        }
    }

    fn fit(
        &self,
        job: Job,
        args: &Args,
        workspace: &Workspace,
        device: &Device,
    ) -> Result<(Results, Run)> {
        let Job { stage, parents, .. } = &job;
        let mut model = stage.model(device, &parents.blocks())?;
        if job.budget.steps > 0 {
            parents.match_loudness(&mut model, stage.shape.origin)?;
        }
        let (outcome, logs) = stage.train(workspace, &mut model, job.budget)?;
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
        let manifest = Manifest {
            license: args.training.license.clone(),
            training: Some(Training {
                init: Some(stage.shape.origin.init.to_string()),
                max_pairs: args.bitext.max_pairs,
                ..stage.record(&outcome, "translate".to_owned(), self.text_hashes.clone())
            }),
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
        let block = (job.destination).write(workspace, manifest, &translator.model, &tokenizers)?;
        let mut seen = Seen::by(workspace, parents.manifests())?;
        seen.0
            .extend(pair_fingerprints(&self.bitext.train).as_flattened());
        seen.record(workspace, &block)?;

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
            training: (&outcome).into(),
            scored: set.map(|set| Scored {
                set: set.to_owned(),
                options,
                score,
            }),
            baseline_of: job.baseline_of.clone(),
            bridge_of: None,
        };
        TargetWords::new(&self.bitext.train, None).save(&logs)?;
        let run = Run::finish(logs, record, &examples)?;
        let results = Results {
            name: stage.subject.clone(),
            sample: self.is_sample,
            parents: block.manifest.parents,
            training: run.record.training.clone(),
            dev_loss_with_wrong_sources: source_use.map(|measured| measured.mismatched),
            ignores_source,
            score: test_score,
            examples: Example::spread(examples, Results::SHOWN),
            pretraining: BTreeMap::new(),
            logs: workspace.display(&run.dir),
            baseline: None,
        };
        Ok((results, run))
    }
}
