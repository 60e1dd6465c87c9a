//! The stages that train a translator, and its baseline.

use anyhow::{Result, ensure};
use blocks_corpus::Pairs;
use blocks_dictionary::Replay;
use blocks_kernels::Device;
use blocks_manifest::{Init, Intermediate, Origin};
use blocks_model::Blueprint;
use blocks_text::{Dataset, Sampler, Text, TokenPairs, Tokenizer};
use blocks_train::{Criterion, Dev};
use serde_json::json;

use super::Args;
use super::bridge::BridgeText;
use super::wanted::Wanted;
use crate::data::{Bitext, Cache};
use crate::training::{Shape, Stage, Task};
use crate::ui;

pub struct Stages {
    /// Only if fine-tuning follows it.
    pub bridge: Option<Stage>,
    /// Fine-tuning, or with no training pairs the bridge.
    pub last: Stage,
    pub baseline: Option<Stage>,
}

impl Stages {
    /// There are training pairs, or the bridge's text, or both.
    pub fn new(
        task: Task,
        (name, baseline_name): (&str, Option<&str>),
        (blueprint, tokenizers): (&Blueprint, &[Tokenizer; 2]),
        (bitext, bridge_text, cache): (&Bitext, Option<&BridgeText>, &Cache),
        args: &Args,
        device: &Device,
    ) -> Result<Self> {
        let tokenize = |pairs: &Pairs, what| {
            let longest = args.training.longest(blueprint);
            (!pairs.is_empty())
                .then(|| tokenize(pairs, what, (tokenizers, cache), longest))
                .transpose()
        };
        let (train, method) = (
            tokenize(&bitext.train, "training pairs")?,
            args.training.preset.method,
        );
        let pair_hashes = bitext.train.0.each_ref().map(Text::sha256);
        let inputs = json!([pair_hashes, bridge_text.map(|text| &text.hashes)]);
        let dev =
            tokenize(&Pairs::of(&bitext.dev, &cache.scratch)?, "dev pairs")?.map(|pairs| Dev {
                pairs: Dataset::new(pairs).fixed(),
                scored_with: Some((
                    tokenizers[1].clone(),
                    args.scoring(&blueprint.decoder.language),
                )),
                criterion: match (method.keep_most_accurate, method.keep_lowest_loss) {
                    (true, _) => Criterion::Accuracy,
                    (_, true) => Criterion::Loss,
                    _ => Criterion::Chrf,
                },
            });
        let shape = Shape {
            blueprint: blueprint.clone(),
            origin: args.origin(),
            frozen_parts: args.freeze.clone(),
            frozen_steps: args.freeze_steps,
        };
        let bridge = |text: &BridgeText| -> Result<Stage> {
            // Real pairs judge a finished translator. A start for fine-tuning is judged on its own task.
            let own = || Dev {
                pairs: text.dev.clone(),
                scored_with: None,
                criterion: Criterion::Loss,
            };
            let dev = dev.clone().filter(|_| train.is_none()).unwrap_or_else(own);
            let (data, flags) = (
                Dataset::new(text.samples.clone()),
                args.bridge.training(&args.training),
            );
            let mut stage = Stage::new(
                task,
                name,
                shape.clone(),
                (data, dev, inputs.clone()),
                &flags,
                device,
            )?;
            stage.is_bridge = true;
            Ok(stage)
        };
        let mut bridge = bridge_text.map(bridge).transpose()?;
        let Some((pairs, dev)) = train.zip(dev) else {
            let last = bridge.expect("only the bridge does without pairs");
            return Ok(Self {
                bridge: None,
                last,
                baseline: None,
            });
        };

        let baseline = baseline_name.map(|name| {
            let (shape, data) = (
                baseline_shape(blueprint.clone()),
                (Dataset::new(pairs.clone()), dev.clone(), json!(pair_hashes)),
            );
            Stage::new(Task::FromScratch, name, shape, data, &args.training, device)
        });
        let data = match bridge_text {
            Some(text) => Dataset::new(Replay {
                pairs,
                bridge: text.samples.clone(),
            }),
            None => Dataset::new(pairs),
        };
        let mut last = Stage::new(
            task,
            name,
            shape,
            (data, dev, inputs),
            &args.training,
            device,
        )?;
        if let Some(bridge) = &mut bridge {
            bridge.weight = args.bridge.share(bitext.train.count());
            last.weight -= bridge.weight;
        }
        Ok(Self {
            bridge,
            last,
            baseline: baseline.transpose()?,
        })
    }

    /// Tells the stages which blocks they start from. One that is yet to be made has a stage of its own.
    pub fn start_from(&mut self, wanted: &[Wanted; 2]) {
        for stage in self.bridge.iter_mut().chain([&mut self.last]) {
            stage.parents = wanted
                .iter()
                .filter(|half| half.takes_weights())
                .map(Wanted::identity)
                .collect();
        }
    }

    pub fn in_order(&mut self) -> impl Iterator<Item = &mut Stage> {
        (self.bridge.iter_mut().chain([&mut self.last])).chain(&mut self.baseline)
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
    pairs: &Pairs,
    what: &str,
    (tokenizers, cache): (&[Tokenizer; 2], &Cache),
    limits: [usize; 2],
) -> Result<TokenPairs> {
    let tokens = |side: usize| cache.tokens(&pairs.0[side], &tokenizers[side], None);
    let kept = TokenPairs::new([tokens(0)?, tokens(1)?], limits);
    let reason = format!("have a side of over {} tokens", limits[0].min(limits[1]));
    ensure!(
        kept.count() > 0,
        "all the {what} {reason}\nhint: split them into sentences"
    );
    ui::left_out(pairs.count() - kept.count(), what, &reason);
    Ok(kept)
}
