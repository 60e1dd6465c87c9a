//! OPUS-API: which file holds a corpus's text for some languages.

use std::io::Read;
use std::time::Duration;

use blocks_text::language::naming;
use reqwest::Url;
use reqwest::blocking::Client;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Reference, Result, request_error};

const ENDPOINT: &str = "https://opus.nlpl.eu/opusapi/";
const LARGEST_ANSWER: u64 = 16 << 20;
/// How long a server may be silent. Its database is slow.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Deserialize)]
pub struct File {
    pub corpus: String,
    pub version: String,
    pub url: String,
    source: String,
    /// Empty for one language's text.
    #[serde(default)]
    target: Option<String>,
}

/// The API names the list after what was asked for.
#[derive(Deserialize)]
struct Answer<T> {
    #[serde(alias = "languages")]
    corpora: Vec<T>,
}

pub struct Api {
    pub client: Client,
    endpoint: String,
}

impl Api {
    pub fn new(endpoint: Option<String>) -> Result<Self> {
        let endpoint = endpoint.unwrap_or(ENDPOINT.to_owned());
        let client = Client::builder()
            .user_agent(concat!("blocks/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .timeout(PATIENCE);
        Ok(Self {
            client: client
                .build()
                .map_err(|error| request_error(&endpoint, &error))?,
            endpoint,
        })
    }

    fn ask<T: DeserializeOwned>(&self, query: &[(&str, &str)]) -> Result<Vec<T>> {
        let failed = |error: &dyn std::error::Error| request_error(&self.endpoint, error);
        let url = Url::parse_with_params(&self.endpoint, query).map_err(|error| failed(&error))?;
        let response = self
            .client
            .get(url)
            .send()
            .and_then(|it| it.error_for_status());
        let body = response
            .map_err(|error| failed(&error))?
            .take(LARGEST_ANSWER);
        let answer: Answer<T> =
            serde_json::from_reader(std::io::BufReader::new(body)).map_err(|error| {
                Error::Request {
                    url: self.endpoint.clone(),
                    cause: format!("its answer is not the API's JSON: {error}"),
                }
            })?;
        Ok(answer.corpora)
    }

    /// `codes` are OPUS's own for one language or two.
    fn file(
        &self,
        corpus: &str,
        version: &str,
        codes: &[String],
        ending: &str,
    ) -> Result<Option<File>> {
        let preprocessing = if codes.len() == 1 { "mono" } else { "moses" };
        let mut query = vec![
            ("corpus", corpus),
            ("version", version),
            ("preprocessing", preprocessing),
        ];
        query.extend(
            ["source", "target"]
                .into_iter()
                .zip(codes.iter().map(String::as_str)),
        );
        // One language's text also comes tokenised, as `.tok.gz`.
        let is_wanted = |file: &File| {
            let has = |code: &String| file.source == *code || file.target.as_ref() == Some(code);
            file.url.ends_with(ending) && codes.iter().all(has)
        };
        Ok(self.ask(&query)?.into_iter().find(is_wanted))
    }

    /// OPUS matches names exactly, and its corpora differ in their codes: `zh`, `zh_CN`, `cmn`.
    pub fn find(&self, reference: &Reference, languages: &[&str], ending: &str) -> Result<File> {
        let Reference { name, version } = reference;
        let as_given = Vec::from_iter(languages.iter().map(|tag| tag.replace('-', "_")));
        if let Some(file) = self.file(name, version, &as_given, ending)? {
            return Ok(file);
        }
        let not_found = |hint| Error::NotFound {
            name: reference.to_string(),
            languages: languages.join(" and "),
            hint,
        };
        let all: Vec<String> = self.ask(&[("corpora", "True")])?;
        let Some(name) = all.iter().find(|known| known.eq_ignore_ascii_case(name)) else {
            let mut query = vec![("corpora", "True")];
            query.extend(
                ["source", "target"]
                    .into_iter()
                    .zip(as_given.iter().map(String::as_str)),
            );
            return Err(not_found(match self.ask::<String>(&query)?.join(", ") {
                others if others.is_empty() => "https://opus.nlpl.eu lists its corpora".to_owned(),
                others => format!("it has {others:.600}"),
            }));
        };
        let known: Vec<String> = self.ask(&[("languages", "True"), ("corpus", name)])?;
        let mut codes = Vec::new();
        for &language in languages {
            let best = known
                .iter()
                .map(|code| naming(code, language))
                .max()
                .filter(|&fit| fit > 0);
            match &Vec::from_iter(
                known
                    .iter()
                    .filter(|code| Some(naming(code, language)) == best)
                    .cloned(),
            )[..]
            {
                [] => return Err(not_found(format!("{name} has {:.600}", known.join(", ")))),
                [code] => codes.push(code.clone()),
                [code, ..] if best == Some(2) => codes.push(code.clone()),
                several => {
                    let (found, example) = (several.join(", "), several[0].replace('_', "-"));
                    return Err(Error::Varieties {
                        name: name.clone(),
                        language: language.to_owned(),
                        found,
                        example,
                    });
                }
            }
        }
        let file = self.file(name, version, &codes, ending)?;
        file.ok_or_else(|| {
            not_found(format!(
                "{name} has these languages, but no such file in the version `{version}`"
            ))
        })
    }
}
