//! Carrying out a prepared composition: pre-training, fine-tuning, scoring and saving.

use std::collections::BTreeMap;

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Manifest, Role, Scores};
use blocks_train::source_use;

use super::composition::Composition;
use super::parents::Parents;
use super::results::Results;
use super::{Args, Init};
use crate::data::{Seen, pair_fingerprints};
use crate::options::ScoreArgs;
use crate::resolve::{Found, Resolved};
use crate::training::{Destination, Pretraining, new_manifest};
use crate::translator::Translator;
use crate::workspace::Workspace;

impl Composition {
    pub fn run(mut self, args: &Args, workspace: &Workspace, device: &Device) -> Result<Results> {
        let (name, overwrite) = (self.stage.subject.clone(), self.overwrite);
        let destination = Destination::claim(workspace, &name, overwrite)?;
        let claim = |run: &Pretraining| {
            let language = &run.stage.subject;
            let missing = self
                .wanted
                .iter()
                .filter(|half| half.found.is_none() && half.language == *language);
            Pretraining::claim(
                workspace,
                language,
                &missing.map(|half| half.role).collect::<Vec<_>>(),
                overwrite,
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
                .filter(|half| half.found.is_none() && half.language == language)
            {
                let made = blocks.iter().find(|it| it.manifest.role == half.role);
                half.found = made.map(|block| {
                    Found::Here(Resolved::unpublished(
                        block.clone(),
                        "pre-trained now".to_owned(),
                    ))
                });
            }
            pretraining.insert(language, summary);
        }

        let parents = match args.init() {
            Init::Enc2dec => Parents::fetch(&self.wanted, workspace)?,
            Init::Rnd2rnd => Parents::default(),
        };
        let mut model = self.stage.model(device, &parents.blocks())?;
        let budget = self.plan.next_budget();
        if budget.steps > 0 {
            parents.match_loudness(&mut model)?;
        }
        let outcome = self.stage.train(&mut model, budget)?;
        let source_use = source_use(&model, &self.stage.dev.pairs, outcome.best.loss)?;
        let translator = Translator {
            model,
            tokenizers: self.tokenizers,
        };

        let mut training = (self.stage).record(&outcome, "translate".to_owned(), self.text_hashes);
        training.init = Some(args.init().to_string());
        let mut manifest = Manifest {
            license: args.training.license.clone(),
            training: Some(training),
            parents: parents.records.clone(),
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
            workspace,
            manifest,
            &translator.model,
            &translator.tokenizers.each_ref(),
        )?;
        let mut seen = Seen::by(workspace, parents.manifests())?;
        seen.0
            .extend(pair_fingerprints(&self.bitext.train).as_flattened());
        seen.record(workspace, &block)?;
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
