//! A pair's joint blocks: each is one `blocks pretrain A+B`, named after all that decides its result.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use blocks_corpus::Corpus;
use blocks_dictionary::files_of;
use blocks_manifest::{Role, sha256_hex};
use serde_json::json;

use super::cells::Cell;
use super::flags::Flags;
use super::workers::Job;
use crate::commands::compose::{Inputs, Survey};
use crate::commands::pretrain;
use crate::comparison::JointOutline;
use crate::data::fetched;
use crate::workspace::Workspace;

/// Flags that the sweep sets itself, from the cell's pair and size.
const RESERVED: [&str; 9] = [
    "name",
    "force",
    "only-missing",
    "text",
    "data",
    "train",
    "dev",
    "test",
    "max-pairs",
];
/// Flags that name what the hash holds by content, or that only say where to compute.
const PLACES: [&str; 6] = ["dict", "mono", "keep-out", "preset", "device", "threads"];

pub struct Joint {
    /// Its blocks are `STEM-encoder` and `STEM-decoder`.
    pub stem: String,
    /// `A+B`
    pair: String,
    flags: Flags,
    /// Whether the cell translates B into A.
    reverse: bool,
}

/// Refuses what `blocks pretrain` would, and what is the pair's to say.
pub fn check(flags: &Flags) -> Result<()> {
    for flag in RESERVED {
        ensure!(
            flags.get(flag).is_none(),
            "`joint` cannot have `{flag}`\nhint: the sweep names the blocks, and gives them the text of the pair and the size"
        );
    }
    let parsed = flags.parse::<pretrain::Args>(&["und+und"]);
    parsed.map(drop).context("in `joint`")
}

pub fn label(outline: &JointOutline) -> String {
    format!("{}: {}", outline.pairs(), outline.label)
}

impl Joint {
    /// What a cell with these joint flags starts from. Both directions of a pair get the same.
    pub fn of(
        (cell, inputs): (&Cell, &Inputs),
        flags: &Flags,
        survey: &mut Survey,
        workspace: &Workspace,
    ) -> Result<Self> {
        let (bitext, mut languages) = (&cell.args.bitext, inputs.languages());
        let corpora = bitext.corpora(&inputs.sources, languages)?;
        let sets = [
            ("train", corpora.train.as_slice()),
            ("dev", corpora.dev.as_slice()),
            ("test", corpora.test.as_slice()),
        ];
        // A table that was not found by its name may not say which of its columns is which.
        let can_turn = |corpus: &Corpus| match corpus.paths()[..] {
            [table] => bitext.files().all(|named| named != table),
            _ => true,
        };
        let reverse =
            languages[0] > languages[1] && sets.iter().flat_map(|(_, set)| *set).all(can_turn);
        if reverse {
            languages.reverse();
        }

        let (mut own, mut texts) = (Flags::default(), Vec::new());
        for (flag, set) in sets {
            let mut files = Vec::from_iter(set.iter().map(Corpus::paths));
            if reverse {
                files.iter_mut().for_each(|sides| sides.reverse());
            }
            texts.push(survey.hashes(files.concat())?);
            let as_typed = |paths: &Vec<&Path>| {
                Vec::from_iter(paths.iter().map(|path| path.display().to_string()))
            };
            own = own.with(flag, Vec::from_iter(files.iter().map(as_typed)));
        }
        let paths = |flag| Vec::from_iter(flags.values(flag).into_iter().map(PathBuf::from));
        for files in [files_of(&paths("dict"))?, paths("keep-out")] {
            texts.push(survey.hashes(&files)?);
        }
        for [language, file] in flags.values("mono").as_chunks().0 {
            texts.push(
                [
                    vec![language.clone()],
                    survey.hashes(fetched(&[file.into()], &[language])?)?,
                ]
                .concat(),
            );
        }

        let mut flags = flags.clone();
        if let Some(most) = bitext.max_pairs {
            flags = flags.with("max-pairs", most as i64);
        }
        if bitext.keep_all_pairs {
            flags = flags.with("keep-all-pairs", true);
        }
        let preset = survey.preset(flags.get("preset"), workspace)?;
        let (pair, settings) = (languages.join("+"), flags.clone().without(&PLACES));
        let identity = json!([pair, settings.arguments(), texts, preset.keys]);
        let stem = format!("{pair}-{:.10}", sha256_hex(identity.to_string().as_bytes()));
        // Only this run has this name, so `--force` replaces nothing but its own earlier try.
        let own = own
            .with("data", inputs.sources.dir.display().to_string())
            .with("name", stem.as_str())
            .with("force", true);
        Ok(Self {
            flags: flags.with_all(&own),
            stem,
            pair,
            reverse,
        })
    }

    pub fn blocks(&self) -> [String; 2] {
        [Role::Encoder, Role::Decoder].map(|role| format!("{}-{role}", self.stem))
    }

    /// The flags that make a cell start from its blocks.
    pub fn as_parents(&self) -> Flags {
        let [encoder, decoder] = self.blocks();
        let flags = Flags::default().with("src", encoder).with("tgt", decoder);
        flags.with("reverse", self.reverse)
    }

    pub fn job(&self, label: String, sharing: &Flags) -> Job {
        let flags = self.flags.clone().with_all(sharing).arguments();
        Job {
            label,
            arguments: [vec!["pretrain".to_owned(), self.pair.clone()], flags].concat(),
        }
    }
}
