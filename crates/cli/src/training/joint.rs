//! From two languages' text, and a dictionary, to the pair's own encoder and decoder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use blocks_dictionary::{Information, Joint, JointObjective, JointText, Mix};
use blocks_kernels::Device;
use blocks_manifest::{Intermediate, Role, Side, TOKENIZER_FILE, Training};
use blocks_model::Blueprint;
use blocks_text::{
    Dataset, Hashes, Sampler, Tokenizer, Usage, fingerprint, sha256_of_lines, spread,
};
use blocks_train::{Criterion, Dev};
use serde_json::json;

use super::{Pretraining, Shape, Stage, Task};
use crate::data::{Seen, Sources, announce_coverage, read_dictionary};
use crate::options::{TrainArgs, choice, number_within};
use crate::recipe::{Objective, Recipe, VOCABULARY_TEXT};
use crate::ui;

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "A pair's joint blocks")]
pub struct JointArgs {
    /// A dictionary or a folder of them, in either direction; repeatable
    #[arg(long, value_name = "FILE")]
    dict: Vec<PathBuf>,
    /// What bdlm takes from the dictionary [default: translation]
    #[arg(long, value_name = "KIND", value_parser = choice::<Information>())]
    information: Option<Information>,
    /// The ratio of bdlm's RLM, IPLM and MLM samples [default: 55,30,15]
    #[arg(long, value_name = "R,I,M")]
    mix: Option<Mix>,
    /// Draw this many samples of each sentence, once for all epochs [default: one, anew in each epoch]
    #[arg(long, value_name = "RATE", value_parser = number_within(0.01, 100.0))]
    sample_rate: Option<f64>,
    /// Save the blocks as STEM-encoder and STEM-decoder [default: A+B]
    #[arg(long, value_name = "STEM")]
    pub name: Option<String>,
}

impl JointArgs {
    /// The objective, if the flags suit it.
    pub fn objective(&self, recipe: &Recipe) -> Result<Objective> {
        let objective = recipe.objective.unwrap_or(Objective::Bdlm);
        match objective {
            Objective::Bdlm => ensure!(
                !self.dict.is_empty(),
                "the objective `bdlm` needs a dictionary\nhint: pass `--dict FILE`, or `--objective mlm` or `tlm`, which need none"
            ),
            Objective::Mlm | Objective::Tlm => {
                ensure!(
                    self.information.is_none() && self.mix.is_none(),
                    "`--information` and `--mix` are for the objective `bdlm`, not `{objective}`"
                );
                if !self.dict.is_empty() {
                    ui::note(format_args!(
                        "the objective `{objective}` reads no dictionary"
                    ));
                }
            }
            Objective::Denoise | Objective::TokenDrop => bail!(
                "the objective `{objective}` is for one language\nhint: a pair takes `--objective bdlm`, `mlm` or `tlm`"
            ),
        }
        Ok(objective)
    }
}

impl Pretraining {
    /// Also returns the dictionary's coverage. Nothing is written.
    pub fn prepare_joint(
        (stem, languages): (&str, [&str; 2]),
        (recipe, objective): (Recipe, Objective),
        ([text, dev], sources): ([JointText; 2], &Sources),
        (flags, args): (&JointArgs, &TrainArgs),
        device: &Device,
    ) -> Result<(Self, BTreeMap<String, f64>)> {
        let lines = [0, 1].map(|side| text.lines(side));
        let usage = lines.each_ref().map(|lines| Usage::of(lines));
        let hashes = ["source", "target"]
            .map(String::from)
            .into_iter()
            .zip(lines.clone().map(sha256_of_lines));
        let mut known = Training {
            objective: objective.to_string(),
            sample_rate: flags.sample_rate,
            data: hashes.collect(),
            ..Training::default()
        };
        let dictionary;
        let objective = match objective {
            Objective::Mlm => JointObjective::Mlm,
            Objective::Tlm => JointObjective::Tlm,
            _ => {
                dictionary = read_dictionary(&flags.dict, languages, usage.each_ref())?;
                let (information, mix) = (
                    flags.information.unwrap_or_default(),
                    flags.mix.unwrap_or_default(),
                );
                known.data.insert(
                    Training::DICTIONARY.to_owned(),
                    dictionary.sha256().to_owned(),
                );
                (known.information, known.mix) =
                    (Some(information.to_string()), Some(mix.shares()));
                JointObjective::Bdlm {
                    dictionary: &dictionary,
                    information,
                    mix,
                }
            }
        };

        let all = lines.concat();
        let some = spread(
            all.len(),
            all.iter().map(|line| line.len()).sum(),
            VOCABULARY_TEXT,
        );
        let tokenizer =
            recipe.learn_tokenizer(&languages, args, &Vec::from_iter(some.map(|at| all[at])))?;
        let blueprint = blueprint(languages, &recipe, args, &tokenizer);
        let [longest_sentence, _] = args.longest(&blueprint);
        let (samples, coverage) = Joint::new(
            objective,
            (&text, usage.each_ref()),
            languages,
            &tokenizer,
            [longest_sentence, blueprint.longest_source()],
        )?;
        let coverage = announce_coverage(&coverage);
        ui::left_out(
            samples.unmatched,
            "sentences",
            "have no word for the objective to take",
        );
        ui::left_out(samples.too_long, "sentences", "are too long");
        let dev = samples.over(&dev);
        for (set, count) in [("training", samples.count()), ("dev", dev.count())] {
            ensure!(
                count > 0,
                "no {set} sentence has a word for the objective to take, and at most {longest_sentence} tokens\nhint: give more {set} text with one sentence a line, or a larger dictionary"
            );
        }
        let dev = Dev {
            pairs: Dataset::new(dev).fixed(),
            scored_with: None,
            criterion: Criterion::Accuracy,
        };
        let mut data = Dataset::new(samples);
        if let Some(rate) = flags.sample_rate {
            data = data.at_rate(rate);
        }
        let pretraining = Self {
            stage: Stage::new(
                Task::Pretraining,
                stem,
                Shape::random(blueprint),
                (
                    data,
                    dev,
                    json!([
                        known.objective,
                        known.data,
                        known.information,
                        known.mix,
                        known.sample_rate
                    ]),
                ),
                args,
                device,
            )?,
            tokenizer,
            known,
            license: args.license.clone().or(recipe.license),
            is_sample: sources.is_sample,
            seen: Seen::default().and([Hashes::of(all.len(), &sources.cache.scratch, |at| {
                fingerprint(all[at])
            })?]),
        };
        Ok((pretraining, coverage))
    }
}

fn blueprint(
    languages: [&str; 2],
    recipe: &Recipe,
    args: &TrainArgs,
    tokenizer: &Tokenizer,
) -> Blueprint {
    let side = |language, role| Side {
        pair: Some(languages.map(str::to_owned)),
        ..recipe.side(language, role, args, tokenizer.vocabulary(TOKENIZER_FILE))
    };
    let (mut encoder, mut decoder) = (
        side(languages[0], Role::Encoder),
        side(languages[1], Role::Decoder),
    );
    // A source then has a start token in translation too, so its words keep their positions.
    encoder.vocabulary.special.opening = Some(tokenizer.special().start);
    decoder.share_embeddings(true);
    Blueprint {
        encoder,
        intermediate: Intermediate::None,
        decoder,
    }
}
