//! Carrying out a prepared composition: pre-training, fine-tuning, scoring and saving.

use std::collections::BTreeMap;

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Block, Manifest, Parent, Role, Scores};
use blocks_train::source_use;

use super::composition::Composition;
use super::results::Results;
use super::{Args, Init};
use crate::data::{Seen, pair_fingerprints, text_hash};
use crate::options::ScoreArgs;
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
                .filter(|half| half.block.is_none() && half.language == *language);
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
        let source_use = source_use(&model, &self.stage.dev.pairs, outcome.best.loss)?;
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
        let mut seen = Seen::by(workspace, parents)?;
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

fn parent(manifest: &Manifest) -> Parent {
    Parent {
        role: manifest.role,
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        digest: manifest.digest(),
        license: manifest.license.clone(),
        source: None,
    }
}
