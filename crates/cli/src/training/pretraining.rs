//! From one language's text to its encoder and decoder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use blocks_kernels::Device;
use blocks_manifest::{Block, FileRecord, Intermediate, Manifest, Role, TOKENIZER_FILE, Training};
use blocks_model::Blueprint;
use blocks_text::{Dataset, Noise, NoisedText, Sentences, Tokenizer, read_lines};
use blocks_train::{Budget, Criterion, Dev};

use super::{Destination, Overwrite, Shape, Stage, Summary, Task, new_manifest};
use crate::data::{Fingerprints, Seen, dev_share, fingerprints, text_hash};
use crate::options::TrainArgs;
use crate::recipe::{Objective, Recipe};
use crate::runs::{Record, Run};
use crate::ui;
use crate::workspace::Workspace;

/// Lines to pre-train on, each once, and none of them a dev or test sentence.
pub struct PretrainingText {
    pub lines: Vec<String>,
    pub fingerprints: Vec<u64>,
    is_sample: bool,
}

/// The lines of all the files that are not blank.
pub fn read_text(files: &[PathBuf]) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for file in files {
        let before = lines.len();
        lines.extend(
            read_lines(file)?
                .into_iter()
                .filter(|line| !line.trim().is_empty()),
        );
        ensure!(
            lines.len() > before,
            "there is no text in {}",
            file.display()
        );
    }
    Ok(lines)
}

impl PretrainingText {
    pub fn new(lines: Vec<String>, held_out: &Fingerprints, is_sample: bool) -> Self {
        let all = fingerprints(lines.iter().map(String::as_str));
        let leaks = all.iter().filter(|line| held_out.contains(line)).count();
        ui::left_out(
            leaks,
            "lines of pre-training text",
            "are in a dev or test set",
        );
        let mut known = held_out.clone();
        let (lines, fingerprints) = lines
            .into_iter()
            .zip(all)
            .filter(|(_, line)| known.insert(*line))
            .unzip();
        Self {
            lines,
            fingerprints,
            is_sample,
        }
    }

    pub fn hash(&self) -> String {
        text_hash(self.lines.iter().map(String::as_str))
    }
}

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
    /// Learns the vocabulary and tokenises the text. Nothing is written.
    pub fn prepare(
        language: &str,
        recipe: Recipe,
        text: PretrainingText,
        args: &TrainArgs,
        device: &Device,
    ) -> Result<Self> {
        ensure!(
            text.lines.len() > 1,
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
        let tokenizer = recipe.learn_tokenizer(&[language], args, &text.lines)?;
        let side = |role| recipe.side(language, role, args, tokenizer.vocabulary(TOKENIZER_FILE));
        let blueprint = Blueprint {
            encoder: side(Role::Encoder),
            intermediate: Intermediate::None,
            decoder: side(Role::Decoder),
        };

        // The lowest fingerprints are a random sample that does not depend on the seed.
        let mut sorted = text.fingerprints.clone();
        let first_in_training = *sorted.select_nth_unstable(dev_share(text.lines.len())).1;
        let (mut train, mut dev) = (Sentences::default(), Sentences::default());
        let pieces = tokenizer.encode_in_pieces(&text.lines, blueprint.longest_source());
        for (pieces, &fingerprint) in pieces.into_iter().zip(&text.fingerprints) {
            if fingerprint < first_in_training {
                &mut dev
            } else {
                &mut train
            }
            .extend(pieces);
        }
        let noise = Noise::new(noising, &tokenizer);
        let dev = Dev {
            pairs: Dataset::new(NoisedText(dev, noise.clone())).fixed(),
            scored_with: None,
            criterion: Criterion::Loss,
        };
        let data = (Dataset::new(NoisedText(train, noise)), dev);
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
                data: [("text".to_owned(), text.hash())].into(),
                ..Training::default()
            },
            license: args.license.clone().or(recipe.license),
            is_sample: text.is_sample,
            seen: Seen(text.fingerprints.into_iter().collect()),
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
        budget: Budget,
        destinations: Vec<(Role, Destination)>,
    ) -> Result<(Summary, Vec<Block>)> {
        let mut model = self.stage.model(device, &[])?;
        let (outcome, logs) = self.stage.train(workspace, &mut model, budget)?;
        let training = (self.stage).record(&outcome, self.known.clone());
        let save = |(role, destination): (Role, Destination)| {
            let manifest = Manifest {
                training: Some(training.clone()),
                ..self.manifest(role)
            };
            let block = destination.write(workspace, manifest, &model, &[&self.tokenizer])?;
            self.seen.record(workspace, &block)?;
            Ok(block)
        };
        let blocks: Vec<Block> = destinations.into_iter().map(save).collect::<Result<_>>()?;
        let record = Record {
            digests: blocks.iter().map(|block| block.manifest.digest()).collect(),
            ..Record::of(&outcome)
        };
        Ok((Run::finish(logs, record, &[])?.record.training, blocks))
    }

    /// Claims the `needed` halves of a language or a pair, and the other too if that replaces nothing.
    pub fn claim(
        workspace: &Workspace,
        language: &str,
        needed: &[Role],
        overwrite: Overwrite,
    ) -> Result<Vec<(Role, Destination)>> {
        let mut claimed = Vec::new();
        for role in [Role::Encoder, Role::Decoder] {
            let name = format!("{language}-{role}");
            if needed.contains(&role) || !workspace.has_real_block(&name)? {
                claimed.push((role, Destination::claim(workspace, &name, overwrite)?));
            }
        }
        Ok(claimed)
    }
}
