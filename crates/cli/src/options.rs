//! Flags that several commands share.

use std::num::{NonZeroU64, NonZeroUsize};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};
use blocks_kernels::{Device, DeviceChoice};
use blocks_manifest::{Size, parse_license};
use blocks_model::{Blueprint, SearchSettings};
use blocks_text::score::{self, BleuTokenizer};
use blocks_train::OptimizerKind;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use serde::Deserialize;
use strum::VariantNames;

use crate::preset::Preset;
use crate::ranks::{self, Seat};
use crate::workspace::Workspace;

pub const MOST_BATCH_TOKENS: u64 = 1 << 22;
pub const WIDEST_BEAM: u64 = 64;

/// Parses one of a library enum's names, and lists them in help and errors.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

pub fn count_within(range: std::ops::RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

pub fn number_within(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text
            .parse()
            .ok()
            .filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| format!("give a number from {least} to {most}"))
    }
}

/// A number of steps, which a manifest's TOML must be able to hold.
pub fn some_steps() -> RangedU64ValueParser {
    RangedU64ValueParser::new().range(1..=i64::MAX as u64)
}

fn time_budget(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(time) if !time.is_zero() && time <= YEAR => Ok(time),
        _ => {
            Err("give a time of up to a year with its unit, such as `90s`, `10m` or `1h30m`".into())
        }
    }
}

fn fraction(text: &str) -> Result<f32, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..1.0).contains(number));
    number.ok_or("give a number from 0 up to, but not including, 1")
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// Where to compute: auto, cpu, cuda or cuda:N [default: auto]
    #[arg(long)]
    device: Option<DeviceChoice>,
    /// CPU threads [default: one a core, shared out among ranks]
    #[arg(long, value_name = "N", value_parser = count_within(1..=1024))]
    threads: Option<usize>,
}

impl DeviceArgs {
    /// Call it once, before any parallel work.
    pub fn open(&self) -> Result<Device> {
        // With this thread in the pool, an operation starts without waking another.
        let pool = rayon::ThreadPoolBuilder::new().use_current_thread();
        let threads = self.threads.or(ranks::seat().map(Seat::threads));
        (pool.num_threads(threads.unwrap_or(0)).build_global()).context("cannot start threads")?;
        let choice = match (self.device.unwrap_or(DeviceChoice::Auto), ranks::seat()) {
            (choice @ DeviceChoice::Cpu, _) | (choice, None) => choice,
            (choice, Some(seat)) => seat.device(choice, Device::gpu_count()),
        };
        Ok(Device::open(choice)?)
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Training")]
pub struct TrainArgs {
    /// Named settings, such as `paper`, from manifests/presets/ or a .toml file; flags outrank them
    #[arg(long = "preset", value_name = "NAME")]
    pub preset_name: Option<String>,
    /// Empty until [`Self::read_preset`].
    #[arg(skip)]
    pub preset: Preset,
    /// Time for the whole command, such as 10m [default: chosen from the data and the device]
    #[arg(long, value_name = "TIME", value_parser = time_budget)]
    pub max_time: Option<Duration>,
    /// Steps for each stage of training
    #[arg(long, value_name = "N")]
    pub max_steps: Option<u64>,
    /// Passes over the text for each stage of training
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_epochs: Option<u32>,
    /// The shape of new blocks [default: the recipe's, or tiny]
    #[arg(long, value_parser = choice::<Size>())]
    pub size: Option<Size>,
    /// Muon, or the paper's Adam [default: muon; adam with an imported block]
    #[arg(long, value_parser = choice::<OptimizerKind>())]
    pub optimizer: Option<OptimizerKind>,
    /// Tokens on the longer side of a batch, over all ranks [default: chosen from the data and the device]
    #[arg(long, value_name = "N", value_parser = count_within(1..=MOST_BATCH_TOKENS))]
    pub batch_tokens: Option<usize>,
    /// The peak learning rate [default: chosen from the shape and the optimiser]
    #[arg(long, value_name = "RATE", value_parser = fraction)]
    pub learning_rate: Option<f32>,
    /// Use the paper's schedule, which peaks at this step [default: rise for a tenth of the run, then fall to zero]
    #[arg(long, value_name = "N", value_parser = some_steps())]
    pub warmup_steps: Option<u64>,
    /// On embeddings and sublayer outputs [default: chosen from the number of epochs]
    #[arg(long, value_name = "RATE", value_parser = fraction)]
    pub dropout: Option<f32>,
    /// Validations without a new best before training winds down [default: 5]
    #[arg(long, value_name = "N")]
    pub patience: Option<NonZeroUsize>,
    /// Decides the first weights, the order of the data, noise and dropout [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: Option<u64>,
    /// The licence of what is made, as an SPDX expression [default: the recipe's, or none]
    #[arg(long, value_name = "SPDX", value_parser = parse_license)]
    pub license: Option<String>,
    /// Write a checkpoint every N steps [default: by the clock, at most 5 minutes apart]
    #[arg(long, value_name = "N")]
    pub checkpoint_steps: Option<NonZeroU64>,
    /// Replace trained blocks that have not been published, and an unfinished run that this one cannot resume
    #[arg(long)]
    pub force: bool,
}

impl TrainArgs {
    /// The most tokens that a source and a target have in training on a pair of languages.
    pub fn longest(&self, blueprint: &Blueprint) -> [usize; 2] {
        let most = (self.preset.method.longest_sentence).map_or(usize::MAX, usize::from);
        [blueprint.longest_source(), blueprint.longest_target()].map(|limit| limit.min(most))
    }

    pub fn read_preset(&mut self, workspace: &Workspace) -> Result<()> {
        self.preset = Preset::read(Some(workspace), self.preset_name.as_deref())?;
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, clap::Args)]
#[command(next_help_heading = "Search")]
pub struct SearchArgs {
    /// Hypotheses kept for each sentence; 1 is greedy search [default: 4]
    #[arg(long, value_name = "N", value_parser = count_within(1..=WIDEST_BEAM))]
    beam: Option<usize>,
}

impl SearchArgs {
    pub fn settings(self, preset: &Preset) -> SearchSettings {
        let (preset, usual) = (preset.search, SearchSettings::default());
        SearchSettings {
            beam: self.beam.or(preset.beam).unwrap_or(usual.beam),
            length_penalty: preset.length_penalty.unwrap_or(usual.length_penalty),
            extra_tokens: preset.extra_tokens.unwrap_or(usual.extra_tokens),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, clap::Args, Deserialize)]
#[command(next_help_heading = "Scoring")]
#[serde(default, deny_unknown_fields)]
pub struct ScoreArgs {
    /// How BLEU splits words [default: 13a, or zh for a model that writes Chinese]
    #[arg(long, value_name = "RULES", value_parser = choice::<BleuTokenizer>())]
    tokenize: Option<BleuTokenizer>,
    /// Ignore case
    #[arg(long)]
    lowercase: bool,
}

impl ScoreArgs {
    pub fn names_tokenizer(self) -> bool {
        self.tokenize.is_some()
    }

    /// With the preset's choices where no flag is given.
    pub fn or(self, preset: &Preset) -> Self {
        Self {
            tokenize: self.tokenize.or(preset.score.tokenize),
            lowercase: self.lowercase || preset.score.lowercase,
        }
    }

    pub fn options(self, language: Option<&str>) -> score::Options {
        let for_language = language.map(BleuTokenizer::for_language);
        score::Options {
            tokenizer: self.tokenize.or(for_language).unwrap_or_default(),
            lowercase: self.lowercase,
        }
    }
}
