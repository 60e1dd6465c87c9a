//! `block.toml`: all that is needed to judge a block without its weights.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Architecture, Init, Intermediate, Training, Vocabulary};

/// The version of the folder format that this release writes.
pub const FORMAT: u32 = 1;
/// The version of a block that has not been published.
pub const UNPUBLISHED: Version = Version::new(0, 0, 0);
pub const MANIFEST_FILE: &str = "block.toml";
pub const CARD_FILE: &str = "README.md";
pub const WEIGHTS_FILE: &str = "model.safetensors";
pub const TOKENIZER_FILE: &str = "tokenizer.json";
pub const SOURCE_TOKENIZER_FILE: &str = "source.tokenizer.json";
pub const TARGET_TOKENIZER_FILE: &str = "target.tokenizer.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub name: String,
    /// `0.0.0` until the block is published.
    pub version: Version,
    pub role: Role,
    /// An SPDX expression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// Whether the synthetic sample went into it, which keeps it out of runs on other data.
    pub sample: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intermediate: Option<Intermediate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoder: Option<Side>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoder: Option<Side>,
    /// The checkpoint that it was converted from, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
    /// Absent for weights that were trained elsewhere, or only joined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub training: Option<Training>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<Parent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scores: Option<Scores>,
    /// Every file but this manifest and the README, which is made from it.
    pub files: BTreeMap<String, FileRecord>,
}

impl Manifest {
    /// `it-encoder@1.2.0`, or the plain name of a block that has not been published.
    pub fn label(&self) -> String {
        label(&self.name, &self.version)
    }

    /// The sides that it has, the encoder first.
    pub fn sides(&self) -> impl Iterator<Item = (Role, &Side)> {
        [
            (Role::Encoder, &self.encoder),
            (Role::Decoder, &self.decoder),
        ]
        .into_iter()
        .filter_map(|(role, side)| Some((role, side.as_ref()?)))
    }

    /// The language of each side, the encoder's first.
    pub fn languages(&self) -> Vec<String> {
        self.sides()
            .map(|(_, side)| side.language.clone())
            .collect()
    }

    /// Whether it holds nothing that cannot be made again in a moment.
    pub fn is_untrained(&self) -> bool {
        match &self.training {
            Some(run) => run.steps == 0 && run.bridge.iter().all(|bridge| bridge.steps == 0),
            None => !self.parents.is_empty(),
        }
    }

    /// Whether it is a translator that a dictionary alone has taught.
    pub fn is_rough(&self) -> bool {
        (self.training.as_ref()).is_some_and(|run| run.objective == Training::BRIDGE)
    }

    /// The role that a parent has as a block.
    pub fn role_of(&self, parent: &Parent) -> Role {
        let init = self.training.as_ref().and_then(|run| run.init.as_ref());
        let init: Option<Init> = init.and_then(|init| init.parse().ok());
        init.unwrap_or_default().block_role(parent.role)
    }

    /// The bytes in all its listed files.
    pub fn size(&self) -> u64 {
        self.files
            .values()
            .map(|file| file.size)
            .fold(0, u64::saturating_add)
    }

    /// Whether the tokenizer that it lists is the one that `side` was trained with.
    pub(crate) fn lists_tokenizer_of(&self, side: &Side) -> bool {
        let listed = self.files.get(&side.vocabulary.file);
        listed.is_some_and(|file| file.sha256 == side.vocabulary.sha256)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Encoder,
    Decoder,
    /// A composed model, with both sides.
    Translator,
}

/// An encoder or a decoder, alone in a block or as half of a translator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Side {
    /// A BCP 47 tag.
    pub language: String,
    /// A joint block's two languages, in the order of its type embeddings. `language` is one of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<[String; 2]>,
    pub vocabulary: Vocabulary,
    pub architecture: Architecture,
}

/// A checkpoint of another tool's. It holds no path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Imported {
    /// Its `model_type`, such as `bert`.
    pub family: String,
    /// `hf:OWNER/REPO@COMMIT`; absent for a local folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// For a decoder: the root mean square of the last gain of the encoder that it was trained with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoder_loudness: Option<f64>,
}

/// A block that a translator was composed from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parent {
    /// The half that it became. An encoder block can become a decoder.
    pub role: Role,
    pub name: String,
    pub version: Version,
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// Where it was pulled from, pinned to a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Parent {
    /// As [`Manifest::label`].
    pub fn label(&self) -> String {
        label(&self.name, &self.version)
    }
}

fn label(name: &str, version: &Version) -> String {
    if *version == UNPUBLISHED {
        name.to_owned()
    } else {
        format!("{name}@{version}")
    }
}

/// A translator's result on the test set that it was composed with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scores {
    pub bleu: f64,
    pub chrf: f64,
    pub signature: String,
    pub sentences: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileRecord {
    pub size: u64,
    pub sha256: String,
}
