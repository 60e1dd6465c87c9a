//! Corpora from [OPUS](https://opus.nlpl.eu), downloaded once.

mod api;
mod download;

use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use api::Api;

const PREFIX: &str = "opus:";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "`{0}` does not name a corpus of OPUS\nhint: write it as `opus:Tatoeba`, or as `opus:Europarl@v8`"
    )]
    Reference(String),
    #[error("there is no home folder to keep corpora in\nhint: set BLOCKS_CACHE to a folder")]
    NoCache,
    #[error(
        "cannot get {url}: {cause}\nhint: check the connection, or download the corpus yourself and give its file"
    )]
    Request { url: String, cause: String },
    #[error("OPUS has no corpus `{name}` for {languages}\nhint: {hint}")]
    NotFound {
        name: String,
        languages: String,
        hint: String,
    },
    #[error(
        "{name} has {found}, and `{language}` could be any of them\nhint: give the whole tag, as in `{example}`"
    )]
    Varieties {
        name: String,
        language: String,
        found: String,
        example: String,
    },
    #[error("cannot write in {}: {cause}", dir.display())]
    Cache { dir: PathBuf, cause: io::Error },
}

/// `opus:CORPUS` or `opus:CORPUS@VERSION`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    name: String,
    version: String,
}

impl Reference {
    pub fn is_one(path: &Path) -> bool {
        path.to_str().is_some_and(|text| text.starts_with(PREFIX))
    }

    /// `None` if it is a file's path.
    pub fn parse(path: &Path) -> Result<Option<Self>> {
        let Some(text) = path.to_str().and_then(|text| text.strip_prefix(PREFIX)) else {
            return Ok(None);
        };
        let (name, version) = text.split_once('@').unwrap_or((text, "latest"));
        // Each becomes a folder of the cache.
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        match is_plain(name) && is_plain(version) {
            true => Ok(Some(Self {
                name: name.to_owned(),
                version: version.to_owned(),
            })),
            false => Err(Error::Reference(format!("{PREFIX}{text}"))),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version.as_str() {
            "latest" => write!(f, "{PREFIX}{}", self.name),
            version => write!(f, "{PREFIX}{}@{version}", self.name),
        }
    }
}

/// Hears of a download; the library prints nothing.
pub trait Progress {
    /// `corpus` is the name and the version that OPUS gives.
    fn started(&self, corpus: &str);
    fn update(&self, file: &str, done: u64, total: u64);
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The zip archive of two languages' pairs, or the gzipped text of one language. What is in the
/// cache is used without asking OPUS, so a run's data stay the same when a new version comes out.
pub fn fetch(
    reference: &Reference,
    languages: &[&str],
    progress: &dyn Progress,
) -> Result<PathBuf> {
    let mut languages = languages.to_vec();
    languages.sort_unstable();
    let cache = variable("BLOCKS_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("blocks")));
    let dir = cache
        .ok_or(Error::NoCache)?
        .join("opus")
        .join(reference.name.to_lowercase())
        .join(&reference.version);
    let ending = if languages.len() == 1 {
        ".txt.gz"
    } else {
        ".txt.zip"
    };
    let path = dir.join(languages.join("-") + ending);
    if !path.is_file() {
        let api = Api::new(variable("OPUS_ENDPOINT"))?;
        let file = api.find(reference, &languages, ending)?;
        progress.started(&format!("{} {}", file.corpus, file.version));
        download::download(&api.client, &file.url, &path, progress)?;
    }
    Ok(path)
}

fn request_error(url: &str, error: &dyn std::error::Error) -> Error {
    let root = std::iter::successors(Some(error), |error| error.source()).last();
    Error::Request {
        url: url.to_owned(),
        cause: root.unwrap_or(error).to_string(),
    }
}
