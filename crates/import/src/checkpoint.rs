//! A model's files, wherever they lie, and what `config.json` says it is.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use blocks_manifest::Error as BlockError;
use serde_json::Value;
use strum::VariantNames;

use crate::{Error, Family, Result};

pub(crate) const CONFIG_FILE: &str = "config.json";
/// Of any file but the weights. The largest tokenizers have a tenth of it.
const LARGEST: u64 = 256 << 20;

/// A folder, or one commit of a repository.
pub trait Files {
    /// What messages call it.
    fn label(&self) -> String;
    fn names(&self) -> &BTreeSet<String>;
    /// Where one of its files lies, once it is downloaded.
    fn fetch(&self, name: &str) -> Result<PathBuf>;
}

pub struct Folder {
    dir: PathBuf,
    names: BTreeSet<String>,
}

impl Folder {
    pub fn open(dir: &Path) -> Result<Self> {
        let names = fs::read_dir(dir).and_then(|entries| {
            let name = |entry: fs::DirEntry| entry.file_name().display().to_string();
            entries.map(|entry| entry.map(name)).collect()
        });
        Ok(Self {
            dir: dir.to_owned(),
            names: names.map_err(BlockError::io("list", dir))?,
        })
    }
}

impl Files for Folder {
    fn label(&self) -> String {
        self.dir.display().to_string()
    }

    fn names(&self) -> &BTreeSet<String> {
        &self.names
    }

    fn fetch(&self, name: &str) -> Result<PathBuf> {
        Ok(self.dir.join(name))
    }
}

pub struct Checkpoint {
    files: Box<dyn Files>,
    pub family: Family,
    pub config: Value,
}

impl Checkpoint {
    /// Fetches only `config.json`.
    pub fn open(files: Box<dyn Files>) -> Result<Self> {
        let mut checkpoint = Self {
            files,
            family: Family::Bert,
            config: Value::Null,
        };
        if !checkpoint.has(CONFIG_FILE) {
            return Err(checkpoint.refusal(format_args!(
                "it has neither a block nor the {CONFIG_FILE} of a transformers model\n\
                 hint: give a repository or folder that `blocks publish` or `save_pretrained` wrote"
            )));
        }
        checkpoint.config = checkpoint.json(CONFIG_FILE)?;
        let kind = &checkpoint.config["model_type"];
        let family = kind.as_str().and_then(|kind| kind.parse().ok());
        checkpoint.family = family.ok_or_else(|| {
            let problem = match kind {
                Value::Null => "it has no `model_type`".to_owned(),
                kind => format!("`model_type` is {kind}, a family that blocks cannot run"),
            };
            checkpoint.fault(
                CONFIG_FILE,
                format_args!(
                    "{problem}\nthe families are {}\n\
                     hint: choose a model of one of those, or make blocks from text with `blocks pretrain LANG`",
                    Family::VARIANTS.join(", ")
                ),
            )
        })?;
        Ok(checkpoint)
    }

    pub fn names(&self) -> &BTreeSet<String> {
        self.files.names()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().contains(name)
    }

    /// Only a listed file is fetched, so a name from a stranger's file cannot lead elsewhere.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        match self.has(name) {
            true => self.files.fetch(name),
            false => Err(self.fault(name, "there is no such file")),
        }
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let (path, mut bytes) = (self.path(name)?, Vec::new());
        File::open(&path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
            .map_err(|cause| self.fault(name, cause))?;
        if bytes.len() as u64 > LARGEST {
            let problem = format_args!("it is over the limit of {LARGEST} bytes");
            return Err(self.fault(name, problem));
        }
        Ok(bytes)
    }

    /// Without a byte-order mark.
    pub fn text(&self, name: &str) -> Result<String> {
        let text = String::from_utf8(self.bytes(name)?).map_err(|cause| self.fault(name, cause))?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned())
    }

    pub fn json(&self, name: &str) -> Result<Value> {
        serde_json::from_str(&self.text(name)?).map_err(|cause| self.fault(name, cause))
    }

    /// What is wrong with one of its files.
    pub fn fault(&self, file: &str, problem: impl Display) -> Error {
        self.refusal(format_args!("{file}: {problem}"))
    }

    /// What is wrong with it as a whole.
    pub fn refusal(&self, problem: impl Display) -> Error {
        Error::Checkpoint {
            checkpoint: self.files.label(),
            problem: problem.to_string(),
        }
    }
}
