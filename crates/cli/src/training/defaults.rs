//! The settings that a user did not give. `docs/benchmarks.md` has the runs that they were chosen by.

use blocks_kernels::Device;
use blocks_manifest::NormPlace;
use blocks_model::{Blueprint, DropoutRates};
use blocks_text::Dataset;
use blocks_train::{OptimizerKind, Settings};

use crate::options::TrainArgs;

pub const DEFAULT_SEED: u64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Pretraining,
    FineTuning,
    /// Fine-tuning with an imported block, which is far larger and has far more to lose.
    Adapting,
    /// Translation, from random weights.
    FromScratch,
}

/// With no dropout yet, which depends on how many steps there turn out to be time for.
pub fn settings(
    task: Task,
    args: &TrainArgs,
    device: &Device,
    blueprint: &Blueprint,
    data: &Dataset,
) -> Settings {
    let optimizer = args.optimizer.unwrap_or(match task {
        Task::Adapting => OptimizerKind::Adam,
        _ => OptimizerKind::Muon,
    });
    let largest_batch = match task {
        _ if device.is_gpu() => 4096,
        // At a few hundred tokens a second, larger batches would leave too few steps.
        Task::Adapting => 384,
        _ => 2048,
    };
    Settings {
        optimizer,
        learning_rate: (args.learning_rate).unwrap_or(learning_rate(task, optimizer, blueprint)),
        weight_decay: 0.1,
        dropout: DropoutRates::default(),
        label_smoothing: 0.1,
        batch_tokens: args
            .batch_tokens
            .unwrap_or((data.size() / 32).clamp(256, largest_batch)),
        seed: args.seed.unwrap_or(DEFAULT_SEED),
        patience: args.patience.map_or(5, usize::from),
    }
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
    let widest = stacks[0].hidden.max(stacks[1].hidden);
    rate_at_tiny * 128.0 / widest.max(128) as f32
}

/// The more often a run sees each sentence, the more it needs.
pub fn dropout(task: Task, epochs: f64) -> f32 {
    let (least, most, epochs_for_most) = match task {
        Task::Pretraining => (0.0, 0.1, 20.0),
        Task::FineTuning | Task::Adapting => (0.1, 0.3, 90.0),
        Task::FromScratch => (0.1, 0.3, 60.0),
    };
    let rate = least + (most - least) * (epochs / epochs_for_most).min(1.0);
    (rate * 100.0).round() as f32 / 100.0
}

/// For a run with no budget.
pub fn steps(task: Task, steps_an_epoch: f64) -> u64 {
    const FEWEST: u64 = 300;
    let epochs = match task {
        Task::Pretraining => 10.0,
        Task::FineTuning | Task::Adapting => 20.0,
        Task::FromScratch => 40.0,
    };
    ((epochs * steps_an_epoch) as u64).max(FEWEST)
}
