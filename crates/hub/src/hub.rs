//! The client, and what it can ask about a repository.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::cache::Cache;
use crate::failure::Subject;
use crate::http::Connection;
use crate::{Error, RepoId, Result, Settings};

/// Hears how transfers are going, possibly on another thread.
pub trait Progress: Send + Sync {
    /// `done` of the `total` bytes of `file`, named as in the repository, have been moved.
    fn update(&self, file: &str, done: u64, total: u64);

    /// A request failed, and will be sent again after `wait`.
    fn retrying(&self, reason: &str, wait: Duration);
}

/// A client of the Hub. It starts no thread and opens no socket before its first request.
#[derive(Clone)]
pub struct Hub {
    pub(crate) settings: Settings,
    pub(crate) endpoint: Url,
    pub(crate) progress: Arc<dyn Progress>,
    pub(crate) connection: Arc<OnceLock<Connection>>,
    /// Whether the endpoint has ever answered.
    pub(crate) reached: Arc<AtomicBool>,
}

impl Hub {
    pub fn from_env(progress: Arc<dyn Progress>) -> Result<Self> {
        Self::new(Settings::from_env()?, progress)
    }

    pub fn new(settings: Settings, progress: Arc<dyn Progress>) -> Result<Self> {
        let endpoint = Url::parse(&settings.endpoint)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or(Error::Setting {
                variable: "HF_ENDPOINT",
                rule: "give an address such as `https://huggingface.co`",
            })?;
        let token = settings.token.as_deref().unwrap_or_default();
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Setting {
                variable: "the token in HF_TOKEN or the token file",
                rule: "a token is one word of ASCII characters; copy it again",
            });
        }
        Ok(Self {
            settings,
            endpoint,
            progress,
            connection: Arc::default(),
            reached: Arc::default(),
        })
    }

    pub fn is_offline(&self) -> bool {
        self.settings.offline
    }

    /// The repository's tags. Offline: every branch and tag that the cache has seen.
    pub fn tags(&self, repo: &RepoId) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Refs {
            tags: Vec<Tag>,
        }
        #[derive(Deserialize)]
        struct Tag {
            name: String,
        }

        if self.is_offline() {
            return Ok(self.cache(repo).refs());
        }
        let refs: Refs = self.get_json(Subject::Repo(repo), &self.api(repo, &["refs"]))?;
        Ok(refs.tags.into_iter().map(|tag| tag.name).collect())
    }

    /// Whether a repository that is about to be written to is private; `None` if there is none.
    pub fn is_private(&self, repo: &RepoId) -> Result<Option<bool>> {
        #[derive(Deserialize)]
        struct Info {
            private: bool,
        }

        self.write_token(repo)?;
        // To a bad token, a private repository could look like a missing one.
        let whoami = self.url(["api", "whoami-v2"]);
        check_may_write(&self.get_json(Subject::Write(repo), &whoami)?, repo)?;
        match self.get_json::<Info>(Subject::Repo(repo), &self.api(repo, &[])) {
            Ok(info) => Ok(Some(info.private)),
            Err(Error::NoRepo { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn write_token(&self, repo: &RepoId) -> Result<&str> {
        let repo = repo.clone();
        if self.is_offline() {
            return Err(Error::Offline { repo });
        }
        let token = self.settings.token.as_deref();
        token.ok_or(Error::NoToken { repo })
    }

    pub(crate) fn cache(&self, repo: &RepoId) -> Cache {
        Cache::new(&self.settings.cache, repo)
    }
}

/// Refuses what the Hub is sure to refuse. What a fine-grained token may do, only the Hub knows.
fn check_may_write(account: &Value, repo: &RepoId) -> Result<()> {
    let organizations = account["orgs"].as_array().into_iter().flatten();
    let mut owners = organizations
        .chain([account])
        .filter_map(|it| it["name"].as_str());
    let reason = match account["auth"]["accessToken"]["role"].as_str() {
        Some("read") => "the token is read-only".to_owned(),
        Some("write") if !owners.any(|owner| owner.eq_ignore_ascii_case(repo.owner())) => {
            format!(
                "the token's account is not {}, nor a member of it",
                repo.owner()
            )
        }
        _ => return Ok(()),
    };
    Err(Error::WriteForbidden {
        repo: repo.clone(),
        reason,
    })
}
