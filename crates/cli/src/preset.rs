//! `manifests/presets/NAME.toml`: a paper's settings under one name. Every key is optional.

use std::fmt::Display;
use std::fs;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use blocks_manifest::{Method, Size};
use blocks_train::OptimizerKind;
use serde::{Deserialize, Deserializer, de};
use strum::VariantNames;

use crate::commands::init::RECIPES;
use crate::options::{MOST_BATCH_TOKENS, ScoreArgs, WIDEST_BEAM};
use crate::recipe::{Objective, VocabularyRecipe};
use crate::resolve::listing;
use crate::workspace::{RECIPES_DIR, Workspace};

const PRESETS_DIR: &str = "presets";
const LONGEST_CHAIN: usize = 8;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    /// The preset that gives the keys which this one leaves out.
    extends: Option<String>,
    pub size: Option<Size>,
    pub objective: Option<Objective>,
    pub vocabulary: Option<VocabularyRecipe>,
    pub pretraining: StagePreset,
    pub finetuning: StagePreset,
    pub method: Method,
    pub search: SearchPreset,
    pub score: ScoreArgs,
    /// Its keys and those that it inherits, by which a sweep knows that it has changed.
    #[serde(skip)]
    pub keys: toml::Table,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StagePreset {
    #[serde(deserialize_with = "optimizer")]
    pub optimizer: Option<OptimizerKind>,
    /// At the schedule's peak.
    pub learning_rate: Option<f32>,
    /// What the paper calls the initial learning rate: the other way to give the rate.
    pub rate_factor: Option<f64>,
    pub warmup_steps: Option<u64>,
    pub batch_tokens: Option<usize>,
    pub dropout: Option<f32>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchPreset {
    pub beam: Option<usize>,
    pub length_penalty: Option<f32>,
    pub extra_tokens: Option<usize>,
}

fn optimizer<'de, D: Deserializer<'de>>(from: D) -> Result<Option<OptimizerKind>, D::Error> {
    let name = String::deserialize(from)?;
    let unknown = |_| de::Error::unknown_variant(&name, OptimizerKind::VARIANTS);
    OptimizerKind::from_str(&name).map(Some).map_err(unknown)
}

impl Preset {
    /// `name` is a `.toml` file, or a preset of the workspace, or one that is built in.
    pub fn read(workspace: Option<&Workspace>, name: Option<&str>) -> Result<Self> {
        let Some(name) = name else {
            return Ok(Self::default());
        };
        let own = workspace.map(|it| it.root().join(RECIPES_DIR).join(PRESETS_DIR));
        Self::inherit(own.as_deref(), name, Path::new(""), LONGEST_CHAIN)
    }

    /// A file is sought from the folder `near`.
    fn inherit(own: Option<&Path>, name: &str, near: &Path, depth: usize) -> Result<Self> {
        let (path, text) = find(own, name, near)?;
        let blame = || format!("cannot use the preset {}", path.display());
        // On its own first, so that an error has a line.
        let extends = toml::from_str::<Self>(&text).with_context(blame)?.extends;
        let mut keys = toml::Table::new();
        if let Some(base) = &extends {
            ensure!(
                depth > 0,
                "{}\n`extends` goes round in a circle, or over {LONGEST_CHAIN} deep",
                blame()
            );
            keys = Self::inherit(own, base, path.parent().unwrap_or(near), depth - 1)?.keys;
        }
        overlay(&mut keys, text.parse()?);
        keys.remove("extends");
        let preset = Self {
            keys: keys.clone(),
            ..keys.try_into()?
        };
        preset.check().with_context(blame)?;
        Ok(preset)
    }

    fn check(&self) -> Result<()> {
        (self.vocabulary.iter()).try_for_each(VocabularyRecipe::check)?;
        for (table, stage) in [
            ("pretraining", self.pretraining),
            ("finetuning", self.finetuning),
        ] {
            let key = |key| format!("{table}.{key}");
            within(&key("learning_rate"), stage.learning_rate, 0.0..1.0)?;
            within(&key("rate_factor"), stage.rate_factor, 0.0..100.0)?;
            within(&key("warmup_steps"), stage.warmup_steps, 1..)?;
            within(
                &key("batch_tokens"),
                stage.batch_tokens,
                1..=MOST_BATCH_TOKENS as usize,
            )?;
            within(&key("dropout"), stage.dropout, 0.0..1.0)?;
            ensure!(
                stage.rate_factor.is_none() || stage.warmup_steps.is_some(),
                "`{table}.rate_factor` needs `warmup_steps` beside it"
            );
            ensure!(
                stage.rate_factor.is_none() || stage.learning_rate.is_none(),
                "`{table}` has both `rate_factor` and `learning_rate`; keep one"
            );
        }
        for (key, value) in self.method.fractions() {
            within(&format!("method.{key}"), Some(value), 0.0..1.0)?;
        }
        within("search.beam", self.search.beam, 1..=WIDEST_BEAM as usize)?;
        within(
            "search.length_penalty",
            self.search.length_penalty,
            0.0..=10.0,
        )?;
        within("search.extra_tokens", self.search.extra_tokens, 1..=10_000)
    }
}

fn within<T: PartialOrd + Display>(
    key: &str,
    value: Option<T>,
    range: impl RangeBounds<T> + std::fmt::Debug,
) -> Result<()> {
    match value {
        Some(value) if !range.contains(&value) => {
            bail!("`{key}` is {value}; it must be in {range:?}")
        }
        _ => Ok(()),
    }
}

/// Tables merge key by key; anything else is replaced.
fn overlay(base: &mut toml::Table, over: toml::Table) {
    const RATES: [&str; 2] = ["learning_rate", "rate_factor"];
    if RATES.iter().any(|key| over.contains_key(*key)) {
        base.retain(|key, _| !RATES.contains(&key));
    }
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(over)) => overlay(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn find(own: Option<&Path>, name: &str, near: &Path) -> Result<(PathBuf, String)> {
    let file = format!("{name}.toml");
    let path = match name.ends_with(".toml") {
        true => Some(near.join(name)),
        false => own.map(|dir| dir.join(&file)).filter(|path| path.exists()),
    };
    if let Some(path) = path {
        let text = crate::settings_file::read(&path);
        return Ok((
            path.clone(),
            text.with_context(|| format!("cannot read {}", path.display()))?,
        ));
    }
    let built_in = RECIPES.get_dir(PRESETS_DIR).expect("presets are embedded");
    if let Some(found) = built_in.get_file(built_in.path().join(&file)) {
        let text = found.contents_utf8().expect("presets are text");
        return Ok((file.into(), text.to_owned()));
    }
    let entries = own
        .and_then(|dir| fs::read_dir(dir).ok())
        .into_iter()
        .flatten()
        .flatten();
    let paths =
        (entries.map(|entry| entry.path())).chain(built_in.files().map(|it| it.path().into()));
    let names = paths.filter_map(|path| {
        Some(
            path.file_name()?
                .to_str()?
                .strip_suffix(".toml")?
                .to_owned(),
        )
    });
    bail!(
        "there is no preset `{name}`; there are: {}\nhint: yours go in {RECIPES_DIR}/{PRESETS_DIR}/NAME.toml",
        listing(std::collections::BTreeSet::from_iter(names))
    )
}
