//! Why one attempt at a request failed, and what to tell the user when no more will be made.

use std::time::Duration;

use hf_hub::HFError;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::names::MAIN;
use crate::{Error, Hub, RepoId};

/// What a request is about.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Repo(&'a RepoId),
    Revision(&'a RepoId, &'a str),
    File {
        repo: &'a RepoId,
        commit: &'a str,
        file: &'a str,
    },
    Write(&'a RepoId),
}

impl<'a> Subject<'a> {
    pub fn repo(self) -> &'a RepoId {
        let (Self::Repo(repo)
        | Self::Revision(repo, _)
        | Self::File { repo, .. }
        | Self::Write(repo)) = self;
        repo
    }

    fn action(self) -> String {
        match self {
            Self::Repo(repo) | Self::Revision(repo, _) => format!("read {repo}"),
            Self::File { repo, file, .. } => format!("download {file} of {repo}"),
            Self::Write(repo) => format!("write to {repo}"),
        }
    }
}

pub(crate) enum Failure {
    Refused(Refusal),
    /// No connection was made.
    Unreachable {
        origin: Option<String>,
        cause: String,
    },
    /// The connection broke or fell silent.
    Interrupted(String),
    /// Trying again would not help.
    Final(Error),
}

/// An answer with an error status.
pub(crate) struct Refusal {
    pub status: StatusCode,
    /// The Hub's `X-Error-Code`. Mirrors may send none.
    code: Option<String>,
    message: Option<String>,
    /// How long the server asks us to stay away.
    pub wait: Option<Duration>,
}

impl Refusal {
    pub fn new(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        // As in `RateLimit: "api";r=0;t=55`, which the Hub also sends with other statuses.
        let reset = header("ratelimit")
            .filter(|_| status == StatusCode::TOO_MANY_REQUESTS)
            .and_then(|limit| {
                limit
                    .split([';', ','])
                    .find_map(|f| f.trim().strip_prefix("t="))
            });
        let mut waits = header("retry-after").into_iter().chain(reset);
        Self {
            status,
            code: header("x-error-code").map(Into::into),
            message: header("x-error-message")
                .map(Into::into)
                .or_else(|| message_in(&String::from_utf8_lossy(body))),
            wait: waits.find_map(|seconds| seconds.parse().ok().map(Duration::from_secs)),
        }
    }

    pub fn reason(&self) -> String {
        match &self.message {
            Some(message) => format!("the server answered {}: {message}", self.status),
            None => format!("the server answered {}", self.status),
        }
    }
}

/// The server's words, from the Hub's JSON or a proxy's plain text, but not from a web page.
fn message_in(body: &str) -> Option<String> {
    match serde_json::from_str::<serde_json::Value>(body) {
        Ok(json) => json["error"].as_str().map(Into::into),
        Err(_) => Some(body.trim().to_owned()).filter(|t| !t.is_empty() && !t.starts_with('<')),
    }
}

/// The innermost cause says the most: "Connection refused", not "error sending request".
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = root_cause(&error);
        if error.is_connect() {
            let origin = error.url().map(|url| url.origin().ascii_serialization());
            Self::Unreachable { origin, cause }
        } else {
            Self::Interrupted(cause)
        }
    }
}

impl Failure {
    pub fn from_hf_hub(error: HFError, hub: &Hub, repo: &RepoId) -> Self {
        let (context, wait) = match error {
            HFError::RateLimited {
                context,
                retry_after,
            } => (context, retry_after),
            HFError::Http { context }
            | HFError::AuthRequired { context }
            | HFError::Forbidden { context }
            | HFError::Conflict { context }
            | HFError::RepoNotFound {
                context: Some(context),
                ..
            } => (context, None),
            HFError::Request { source, .. } => return source.into(),
            HFError::Xet { source, .. } => {
                return Self::Interrupted(format!("Xet storage: {source}"));
            }
            other => {
                return Self::Final(Error::Refused {
                    action: Subject::Write(repo).action(),
                    reason: hub.redact(&root_cause(&other)),
                });
            }
        };
        Self::Refused(Refusal {
            status: context.status,
            code: context.error_code,
            message: context.server_message.or_else(|| message_in(&context.body)),
            wait,
        })
    }

    pub fn has_status(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.status == status)
    }
}

impl Hub {
    pub(crate) fn explain(&self, failure: Failure, subject: Subject) -> Error {
        match failure {
            Failure::Refused(refusal) => self.explain_refusal(&refusal, subject),
            Failure::Unreachable { origin, cause } => Error::Unreachable {
                origin: origin.unwrap_or_else(|| "the Hub".into()),
                cause: self.redact(&cause),
            },
            Failure::Interrupted(cause) => Error::Interrupted {
                action: subject.action(),
                cause: self.redact(&cause),
            },
            Failure::Final(error) => error,
        }
    }

    fn explain_refusal(&self, refusal: &Refusal, subject: Subject) -> Error {
        /// The length of the Hub's rate-limit window.
        const WINDOW: Duration = Duration::from_secs(300);

        let (repo, action) = (subject.repo().clone(), subject.action());
        let reason = self.redact(&refusal.reason());
        match (refusal.status.as_u16(), refusal.code.as_deref(), subject) {
            (_, Some("GatedRepo"), _) => Error::Gated { repo, reason },
            (_, Some("RepoNotFound"), _) => Error::NoRepo { repo, reason },
            (401, ..) if self.settings.token.is_some() => Error::BadToken { reason },
            // The Hub does not tell strangers whether a repository exists.
            (401, ..) | (404, _, Subject::Repo(_)) | (404, None, Subject::Revision(_, MAIN)) => {
                Error::NoRepo { repo, reason }
            }
            (403, _, Subject::Write(_)) => Error::WriteForbidden { repo, reason },
            (403, ..) => Error::ReadForbidden { repo, reason },
            (404, _, Subject::Revision(_, revision))
            | (
                404,
                Some("RevisionNotFound"),
                Subject::File {
                    commit: revision, ..
                },
            ) => {
                let revision = revision.into();
                Error::NoRevision { repo, revision }
            }
            (404, _, Subject::File { commit, file, .. }) => Error::NoFile {
                repo,
                commit: commit.into(),
                file: file.into(),
            },
            (409 | 412, _, Subject::Write(_)) => Error::Conflict {
                repo,
                problem: reason,
            },
            (429, ..) => Error::RateLimited {
                reason,
                seconds: refusal.wait.unwrap_or(WINDOW).as_secs().max(1),
            },
            (500.., ..) => Error::Server { action, reason },
            _ => Error::Refused { action, reason },
        }
    }

    /// Text from outside as one short line, without the token or the query of any URL.
    pub(crate) fn redact(&self, text: &str) -> String {
        let text = match &self.settings.token {
            Some(token) => text.replace(token, "[token]"),
            None => text.into(),
        };
        let words = text
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .map(|word| match word.split_once('?') {
                Some((address, query)) if query.contains('=') => address,
                _ => word,
            });
        let line = words.collect::<Vec<_>>().join(" ");
        line.chars().take(400).collect()
    }
}
