//! The stages that train a translator, and its baseline.

use anyhow::{Result, ensure};
use blocks_dictionary::Replay;
use blocks_kernels::Device;
use blocks_manifest::{Init, Intermediate, Origin};
use blocks_model::Blueprint;
use blocks_text::{Batch, Dataset, Pair, Tokenizer};
use blocks_train::{Criterion, Dev};

use super::Args;
use super::bridge::BridgeText;
use crate::data::Bitext;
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
        (bitext, bridge_text): (&Bitext, Option<&BridgeText>),
        args: &Args,
        device: &Device,
    ) -> Result<Self> {
        let tokenize = |pairs: &[Pair], what| {
            let batch = (!pairs.is_empty())
                .then(|| tokenize(pairs, what, tokenizers, args.training.longest(blueprint)));
            batch.transpose()
        };
        let (train, method) = (
            tokenize(&bitext.train, "training pairs")?,
            args.training.preset.method,
        );
        let dev = tokenize(&bitext.dev, "dev pairs")?.map(|pairs| Dev {
            pairs,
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
            let mut stage = Stage::new(task, name, shape.clone(), (data, dev), &flags, device)?;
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
                (Dataset::new(pairs.clone()), dev.clone()),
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
        let mut last = Stage::new(task, name, shape, (data, dev), &args.training, device)?;
        if let Some(bridge) = &mut bridge {
            bridge.weight = args.bridge.share(bitext.train.len());
            last.weight -= bridge.weight;
        }
        Ok(Self {
            bridge,
            last,
            baseline: baseline.transpose()?,
        })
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
    pairs: &[Pair],
    what: &str,
    tokenizers: &[Tokenizer; 2],
    limits: [usize; 2],
) -> Result<Batch> {
    let (sources, targets): (Vec<_>, Vec<_>) = pairs
        .iter()
        .map(|pair| (pair.source.trim(), pair.target.trim()))
        .unzip();
    let encoded = tokenizers[0]
        .encode_all(&sources)
        .into_iter()
        .zip(tokenizers[1].encode_all(&targets));
    let kept: Batch = encoded
        .filter(|(source, target)| source.len() <= limits[0] && target.len() <= limits[1])
        .collect();
    let reason = format!("have a side of over {} tokens", limits[0].min(limits[1]));
    ensure!(
        kept.targets.count() > 0,
        "all the {what} {reason}\nhint: split them into sentences"
    );
    ui::left_out(pairs.len() - kept.targets.count(), what, &reason);
    Ok(kept)
}
