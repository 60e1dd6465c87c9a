//! Where the Hub is and how to talk to it, from the variables that `huggingface_hub` reads.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use crate::{Error, Result};

#[derive(Clone)]
pub struct Settings {
    pub endpoint: String,
    pub token: Option<String>,
    /// The folder that holds the `models--OWNER--REPO` folders.
    pub cache: PathBuf,
    pub offline: bool,
    /// How long a download may be silent before it counts as dropped.
    pub stall_timeout: Duration,
    /// The wait before the first retry, unless the server names one. Each further wait doubles.
    pub backoff: Duration,
}

impl Settings {
    /// Online, with no token.
    pub fn new(endpoint: impl Into<String>, cache: impl Into<PathBuf>) -> Self {
        Self {
            endpoint: endpoint.into(),
            token: None,
            cache: cache.into(),
            offline: false,
            stall_timeout: Duration::from_secs(30),
            backoff: Duration::from_millis(500),
        }
    }

    pub fn from_env() -> Result<Self> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let mut settings = Self::new(endpoint, hf_hub::resolve_cache_dir());
        settings.token = match variable("HF_TOKEN") {
            Some(token) => Some(token),
            None => stored_token()?,
        };
        settings.offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| matches!(&*value.to_uppercase(), "1" | "ON" | "YES" | "TRUE"));
        if let Some(seconds) = variable(TIMEOUT) {
            let seconds = seconds.parse::<u32>().ok().filter(|&seconds| seconds > 0);
            let seconds = seconds.ok_or(Error::Setting {
                variable: TIMEOUT,
                rule: "give a whole number of seconds, such as 30",
            })?;
            settings.stall_timeout = Duration::from_secs(seconds.into());
        }
        Ok(settings)
    }
}

const TIMEOUT: &str = "HF_HUB_DOWNLOAD_TIMEOUT";

fn variable(name: &str) -> Option<String> {
    non_blank(&env::var(name).ok()?)
}

fn non_blank(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// What `hf auth login` saved.
fn stored_token() -> Result<Option<String>> {
    let path =
        variable("HF_TOKEN_PATH").map_or_else(|| hf_hub::hf_home().join("token"), PathBuf::from);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(non_blank(&text)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::io("read the token in", &path)(cause)),
    }
}
