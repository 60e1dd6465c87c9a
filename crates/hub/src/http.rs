//! GET requests to the Hub.

use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::header::{HeaderMap, LINK, RANGE};
use reqwest::{Client, ClientBuilder, Response, Url};
use serde::de::DeserializeOwned;
use tokio::runtime::{self, Runtime};

use crate::failure::{Failure, Refusal, Subject, root_cause};
use crate::{Error, Hub, RepoId, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const LARGEST_ANSWER: usize = 64 << 20;

/// An HTTP client, and the threads that drive its sockets.
pub(crate) struct Connection {
    pub client: Client,
    pub runtime: Runtime,
}

impl Connection {
    pub fn open(client: ClientBuilder, runtime: &mut runtime::Builder) -> Result<Self> {
        let failed = |error: &dyn std::error::Error| Error::Start {
            cause: root_cause(error),
        };
        // reqwest follows redirects, and drops the token at the first that leaves the origin.
        let client = client
            .user_agent(concat!("blocks/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .referer(false)
            // HTTP/2's fixed window would cap the speed of a distant server.
            .http1_only();
        Ok(Self {
            client: client.build().map_err(|error| failed(&error))?,
            runtime: runtime.enable_all().build().map_err(|e| failed(&e))?,
        })
    }
}

/// An answer whose body is still arriving.
pub(crate) struct Answer<'a> {
    pub response: Response,
    runtime: &'a Runtime,
}

impl Answer<'_> {
    /// Hands each piece of the body to `take` as it arrives.
    pub fn stream(
        &mut self,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> std::result::Result<(), Failure> {
        self.runtime.block_on(async {
            while let Some(piece) = self.response.chunk().await? {
                take(&piece)?;
            }
            Ok(())
        })
    }

    fn body(&mut self, repo: &RepoId) -> std::result::Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        self.stream(|piece| {
            body.extend_from_slice(piece);
            if body.len() > LARGEST_ANSWER {
                return Err(Error::malformed(repo, "it is larger than 64 MiB"));
            }
            Ok(())
        })?;
        Ok(body)
    }
}

impl Hub {
    /// The endpoint followed by `segments`, each of them escaped.
    pub(crate) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.endpoint.clone();
        url.path_segments_mut()
            .expect("an HTTP address has a path")
            .pop_if_empty()
            .extend(segments);
        url
    }

    pub(crate) fn api(&self, repo: &RepoId, route: &[&str]) -> Url {
        let prefix = ["api", "models", repo.owner(), repo.name()];
        self.url(prefix.iter().chain(route).copied())
    }

    fn connect(&self) -> Result<&Connection> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection);
        }
        let connection = Connection::open(
            Client::builder().read_timeout(self.settings.stall_timeout),
            runtime::Builder::new_multi_thread().worker_threads(1),
        )?;
        Ok(self.connection.get_or_init(|| connection))
    }

    /// One attempt to get `url`, from byte `offset` on.
    pub(crate) fn get(
        &self,
        repo: &RepoId,
        url: &Url,
        offset: u64,
    ) -> std::result::Result<Answer<'_>, Failure> {
        let Connection { client, runtime } = self.connect()?;
        let is_hub = |url: &Url| url.origin() == self.endpoint.origin();
        let mut request = client.get(url.clone());
        if let Some(token) = self.settings.token.as_ref().filter(|_| is_hub(url)) {
            request = request.bearer_auth(token);
        }
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let response = runtime.block_on(async { request.send().await })?;
        self.reached.store(true, Ordering::Relaxed);
        let mut answer = Answer { response, runtime };
        let status = answer.response.status();
        if status.is_success() {
            return Ok(answer);
        }
        // A storage server's error page can quote the signature of its URL.
        let body = if is_hub(answer.response.url()) {
            answer.body(repo).unwrap_or_default()
        } else {
            Vec::new()
        };
        Err(Refusal::new(status, answer.response.headers(), &body).into())
    }

    pub(crate) fn get_json<T: DeserializeOwned>(&self, subject: Subject, url: &Url) -> Result<T> {
        Ok(self.get_page(subject, url)?.0)
    }

    /// A page of JSON, and the address of the next one.
    pub(crate) fn get_page<T: DeserializeOwned>(
        &self,
        subject: Subject,
        url: &Url,
    ) -> Result<(T, Option<Url>)> {
        let repo = subject.repo();
        let (body, next) = self.persist(subject, || {
            let mut answer = self.get(repo, url, 0)?;
            let next = next_page(answer.response.url(), answer.response.headers());
            Ok((answer.body(repo)?, next))
        })?;
        let page = serde_json::from_slice(&body).map_err(|error| {
            let problem = format!("it is not the JSON expected: {error}");
            Error::malformed(repo, self.redact(&problem))
        })?;
        Ok((page, next))
    }
}

fn next_page(url: &Url, headers: &HeaderMap) -> Option<Url> {
    let mut links = headers.get(LINK)?.to_str().ok()?.split('<');
    let (next, _) = links
        .find(|link| link.contains("rel=\"next\""))?
        .split_once('>')?;
    url.join(next).ok()
}
