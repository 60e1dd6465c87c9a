//! From one language's text to its encoder and decoder.

use std::collections::{BTreeMap, BinaryHeap};

use anyhow::{Result, bail, ensure};
use blocks_kernels::Device;
use blocks_manifest::{Block, FileRecord, Intermediate, Manifest, Role, TOKENIZER_FILE, Training};
use blocks_model::Blueprint;
use blocks_text::{Dataset, Noise, NoisedText, Tokenizer};
use blocks_train::{Budget, Criterion, Dev};
use serde_json::json;

use super::{Checkpoints, Destination, Overwrite, Shape, Stage, Summary, Task, new_manifest};
use crate::data::{Monolingual, Seen, Sources, dev_share};
use crate::options::TrainArgs;
use crate::recipe::{Objective, Recipe, VOCABULARY_TEXT};
use crate::runs::{Record, Run};
use crate::workspace::Workspace;

pub struct Pretraining {
    pub stage: Stage,
    pub tokenizer: Tokenizer,
    /// The objective, and the hashes of the text.
    pub(super) known: Training,
    pub(super) license: Option<String>,
    pub(super) is_sample: bool,
    pub(super) seen: Seen,
}

impl Pretraining {
    /// Learns the vocabulary and tokenises the text. Nothing is written but the cache.
    pub fn prepare(
        language: &str,
        recipe: Recipe,
        (
            Monolingual {
                text, fingerprints, ..
            },
            sources,
        ): (Monolingual, &Sources),
        args: &TrainArgs,
        device: &Device,
    ) -> Result<Self> {
        ensure!(
            text.count() > 1,
            "the text for `{language}` has fewer than two different lines\nhint: give one sentence a line; pre-training gains from many thousands"
        );
        let objective = recipe.objective.unwrap_or(Objective::Denoise);
        let noising = match objective {
            Objective::Denoise => blocks_text::Objective::Denoise,
            Objective::TokenDrop => blocks_text::Objective::TokenDrop,
            _ => bail!(
                "the objective `{objective}` is for a pair of languages, and `{language}` is one\nhint: run `blocks pretrain {language}+LANG`, then compose its two blocks"
            ),
        };
        let tokenizer = recipe.learn_tokenizer(&[language], args, &text.spread(VOCABULARY_TEXT))?;
        let side = |role| recipe.side(language, role, args, tokenizer.vocabulary(TOKENIZER_FILE));
        let blueprint = Blueprint {
            encoder: side(Role::Encoder),
            intermediate: Intermediate::None,
            decoder: side(Role::Decoder),
        };

        // The lowest fingerprints are a random sample that does not depend on the seed.
        let mut lowest = BinaryHeap::from(fingerprints[..dev_share(text.count())].to_vec());
        for &fingerprint in &fingerprints[lowest.len()..] {
            if let Some(mut highest) = lowest.peek_mut().filter(|highest| fingerprint < **highest) {
                *highest = fingerprint;
            }
        }
        let tokens = |is_dev: bool| {
            let lines = (0..text.count())
                .filter(|&line| (Some(&fingerprints[line]) <= lowest.peek()) == is_dev);
            sources.cache.tokens(
                &text.select(lines),
                &tokenizer,
                Some(blueprint.longest_source()),
            )
        };
        let (train, dev) = (tokens(false)?, tokens(true)?);
        let noise = Noise::new(noising, &tokenizer);
        let dev = Dev {
            pairs: Dataset::new(NoisedText(dev, noise.clone())).fixed(),
            scored_with: None,
            criterion: Criterion::Loss,
        };
        let data = (
            Dataset::new(NoisedText(train, noise)),
            dev,
            json!([objective.to_string(), text.sha256()]),
        );
        Ok(Self {
            stage: Stage::new(
                Task::Pretraining,
                language,
                Shape::random(blueprint),
                data,
                args,
                device,
            )?,
            tokenizer,
            known: Training {
                objective: objective.to_string(),
                data: [("text".to_owned(), text.sha256().to_owned())].into(),
                ..Training::default()
            },
            license: args.license.clone().or(recipe.license),
            is_sample: sources.is_sample,
            seen: Seen::default().and([fingerprints]),
        })
    }

    /// The manifest that a block will have, as far as it is known before training.
    pub fn manifest(&self, role: Role) -> Manifest {
        let name = format!("{}-{role}", self.stage.subject);
        let tokenizer = FileRecord::of_bytes(self.tokenizer.json().as_bytes());
        Manifest {
            license: self.license.clone(),
            files: BTreeMap::from([(TOKENIZER_FILE.to_owned(), tokenizer)]),
            ..new_manifest(&name, role, &self.stage.shape.blueprint, self.is_sample)
        }
    }

    /// Trains, and saves the halves that have a destination.
    pub fn run(
        self,
        workspace: &Workspace,
        device: &Device,
        (budget, checkpoints): (Budget, &Checkpoints),
        destinations: Vec<(Role, Destination)>,
    ) -> Result<(Summary, Vec<Block>)> {
        let mut model = self.stage.model(device, &[])?;
        let (outcome, logs) = self
            .stage
            .train(workspace, &mut model, (budget, checkpoints))?;
        let training = (self.stage).record(&outcome, self.known.clone());
        let (mut record, mut blocks) = (Record::of(&outcome), Vec::new());
        for (role, destination) in destinations {
            let manifest = Manifest {
                training: Some(training.clone()),
                ..self.manifest(role)
            };
            blocks.push(destination.write(
                workspace,
                manifest,
                &model,
                &[&self.tokenizer],
                |block| {
                    checkpoints.will_save(block)?;
                    self.seen.record(workspace, block)?;
                    record.digests.push(block.digest());
                    Run::finish(logs.clone(), record.clone(), &[]).map(drop)
                },
            )?);
        }
        Ok((record.training, blocks))
    }

    /// Claims the `needed` halves of a language or a pair, and the other too if that replaces nothing.
    pub fn claim(
        workspace: &Workspace,
        language: &str,
        needed: &[Role],
        overwrite: &Overwrite,
    ) -> Result<Vec<(Role, Destination)>> {
        let mut claimed = Vec::new();
        for role in [Role::Encoder, Role::Decoder] {
            let name = format!("{language}-{role}");
            let is_own = workspace
                .open_block(&name)
                .is_ok_and(|it| overwrite.own.contains(&it.manifest.digest()));
            if needed.contains(&role) || is_own || !workspace.has_real_block(&name)? {
                claimed.push((role, Destination::claim(workspace, &name, overwrite)?));
            }
        }
        Ok(claimed)
    }
}
