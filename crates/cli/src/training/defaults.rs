//! The settings that a user did not give. `docs/benchmarks.md` has the runs that they were chosen by.

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::NormPlace;
use blocks_model::{Blueprint, DropoutRates};
use blocks_text::Dataset;
use blocks_train::{OptimizerKind, Settings, peak_rate};

use super::{Shape, Stage};
use crate::options::TrainArgs;
use crate::preset::StagePreset;

pub const DEFAULT_SEED: u64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Pretraining,
    FineTuning,
    /// Fine-tuning with an imported block, which is far larger and has far more to lose.
    Adapting,
    /// Translation, with random weights in one half or both.
    FromScratch,
}

impl Task {
    fn preset(self, args: &TrainArgs) -> StagePreset {
        match self {
            Self::Pretraining => args.preset.pretraining,
            _ => args.preset.finetuning,
        }
    }

    /// The dropout that a flag or the preset gives.
    pub fn given_dropout(self, args: &TrainArgs) -> Option<f32> {
        args.dropout.or(self.preset(args).dropout)
    }
}

/// Flags, then the preset, then the defaults. The sublayers' dropout is not set yet, since it
/// depends on how many steps there turn out to be time for.
pub fn settings(
    task: Task,
    args: &TrainArgs,
    device: &Device,
    shape: &Shape,
    data: &Dataset,
) -> Result<Settings> {
    let (preset, method, blueprint) = (task.preset(args), args.preset.method, &shape.blueprint);
    let optimizer = args.optimizer.or(preset.optimizer).unwrap_or(match task {
        Task::Adapting => OptimizerKind::Adam,
        _ => OptimizerKind::Muon,
    });
    let largest_batch = match task {
        _ if device.is_gpu() => 4096,
        // At a few hundred tokens a second, larger batches would leave too few steps.
        Task::Adapting => 384,
        _ => 2048,
    };
    let warmup_steps = args.warmup_steps.or(preset.warmup_steps);
    let by_formula = (preset.rate_factor.zip(warmup_steps))
        .map(|(factor, steps)| peak_rate(factor, widest(blueprint), steps));
    let or = |given: Option<f64>, usual| given.unwrap_or(usual) as f32;
    Ok(Settings {
        optimizer,
        learning_rate: (args.learning_rate.or(by_formula).or(preset.learning_rate))
            .unwrap_or(learning_rate(task, optimizer, blueprint)),
        warmup_steps,
        constant_rate: method.constant_rate,
        clips_gradient: !method.unclipped,
        frozen: shape.frozen()?,
        weight_decay: or(method.weight_decay, 0.1),
        dropout: DropoutRates {
            residual: 0.0,
            attention: or(method.attention_dropout, 0.0),
            activation: or(method.activation_dropout, 0.0),
        },
        label_smoothing: or(method.label_smoothing, 0.1),
        batch_tokens: (args.batch_tokens.or(preset.batch_tokens))
            .unwrap_or((data.size() / 32).clamp(256, largest_batch)),
        batch_sentences: method.batch_sentences.map(usize::from),
        seed: args.seed.unwrap_or(DEFAULT_SEED),
        patience: args.patience.map_or(5, usize::from),
    })
}

fn widest(blueprint: &Blueprint) -> usize {
    (blueprint.encoder.architecture.hidden).max(blueprint.decoder.architecture.hidden)
}

fn learning_rate(task: Task, optimizer: OptimizerKind, blueprint: &Blueprint) -> f32 {
    let stacks = [&blueprint.encoder, &blueprint.decoder].map(|side| &side.architecture);
    let rate_at_tiny = match (optimizer, task) {
        // Stacks with their norms after each sublayer, such as BERT's, stand the least.
        (_, Task::Adapting) if stacks.iter().any(|it| it.norm_place == NormPlace::Post) => {
            return 2e-4;
        }
        (_, Task::Adapting) => return 4e-4,
        (OptimizerKind::Adam, _) => 3e-3,
        (OptimizerKind::Muon, Task::FineTuning) => 5e-3,
        (OptimizerKind::Muon, _) => 7e-3,
    };
    rate_at_tiny * 128.0 / widest(blueprint).max(128) as f32
}

/// The more often a run sees each sentence, the more it needs.
pub fn dropout(stage: &Stage, epochs: f64) -> f32 {
    // The bridge draws its samples anew, as pre-training does.
    let task = if stage.is_bridge {
        Task::Pretraining
    } else {
        stage.task
    };
    let (least, most, epochs_for_most) = match task {
        Task::Pretraining => (0.0, 0.1, 20.0),
        Task::FineTuning | Task::Adapting => (0.1, 0.3, 90.0),
        Task::FromScratch => (0.1, 0.3, 60.0),
    };
    let rate = least + (most - least) * (epochs / epochs_for_most).min(1.0);
    (rate * 100.0).round() as f32 / 100.0
}

/// For a run with no budget.
pub fn steps(stage: &Stage) -> u64 {
    const FEWEST: u64 = 300;
    let epochs = match stage.task {
        _ if stage.is_bridge => 3.0,
        Task::Pretraining => 10.0,
        Task::FineTuning | Task::Adapting => 20.0,
        Task::FromScratch => 40.0,
    };
    ((epochs * stage.steps_an_epoch()) as u64).max(FEWEST)
}
