//! What `tokenizer_config.json`, and the two older files that it replaced, say of a tokenizer.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use strum::VariantNames;

use super::TOKENIZER_FILE;
use super::added::AddedToken;
use super::class::{Class, TOKEN_KEYS};
use crate::checkpoint::CONFIG_FILE;
use crate::{Checkpoint, Result};

const OPTIONS_FILE: &str = "tokenizer_config.json";
const SPECIAL_TOKENS_FILE: &str = "special_tokens_map.json";
const ADDED_TOKENS_FILE: &str = "added_tokens.json";
/// Where this key is, transformers reads neither of the older files.
const ADDED_TOKENS_KEY: &str = "added_tokens_decoder";
/// T5 has 100.
const MOST_SENTINELS: u64 = 100_000;

pub(super) struct Options {
    pub class: Class,
    values: Map<String, Value>,
}

impl Options {
    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let mut values = table(checkpoint, OPTIONS_FILE)?;
        let class = class(checkpoint, &values)?;
        if !values.contains_key(ADDED_TOKENS_KEY) {
            values.extend(table(checkpoint, SPECIAL_TOKENS_FILE)?);
        }
        if values.get("extra_ids").and_then(Value::as_u64) > Some(MOST_SENTINELS) {
            let problem = format_args!("`extra_ids` is over the limit of {MOST_SENTINELS}");
            return Err(checkpoint.fault(OPTIONS_FILE, problem));
        }
        Ok(Self { class, values })
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.values.get(key)?.as_bool()
    }

    /// The token that one of [`TOKEN_KEYS`] names.
    pub fn token(&self, key: &str) -> Option<&str> {
        self.values
            .get(key)
            .map_or(self.class.default_token(key), content)
    }

    /// T5's stand-ins for masked spans, from `<extra_id_0>` on.
    pub fn sentinels(&self) -> impl DoubleEndedIterator<Item = String> {
        let count = self.values.get("extra_ids").and_then(Value::as_u64);
        let count = if self.class == Class::T5 {
            count.unwrap_or(100)
        } else {
            0
        };
        (0..count).map(|n| format!("<extra_id_{n}>"))
    }

    pub fn special_tokens(&self) -> Vec<String> {
        let named = TOKEN_KEYS.into_iter().filter_map(|key| self.token(key));
        let lists = ["extra_special_tokens", "additional_special_tokens"];
        let lists = lists.into_iter().filter_map(|key| self.values.get(key));
        let listed = lists.flat_map(|list| {
            let by_name = list.as_object().into_iter().flat_map(Map::values);
            list.as_array().into_iter().flatten().chain(by_name)
        });
        let codes = self.class.language_codes().iter().copied();
        let tokens = named.chain(codes).chain(listed.filter_map(content));
        tokens.map(str::to_owned).chain(self.sentinels()).collect()
    }

    /// The tokens that were added to the vocabulary, by the ids that the files give them.
    /// `description` is the contents of `tokenizer.json`.
    pub fn added_tokens(
        &self,
        checkpoint: &Checkpoint,
        description: &Value,
    ) -> Result<BTreeMap<u32, AddedToken>> {
        let mut tokens = BTreeMap::new();
        let listed = self.values.get(ADDED_TOKENS_KEY);
        if listed.is_none() {
            let ids = table(checkpoint, ADDED_TOKENS_FILE)?.into_iter();
            for (content, id) in ids {
                let id = parse(checkpoint, ADDED_TOKENS_FILE, &id)?;
                tokens.insert(id, AddedToken::ordinary(content));
            }
        }
        if listed.is_none() || self.class == Class::Generic {
            for token in description["added_tokens"].as_array().into_iter().flatten() {
                let id = parse(checkpoint, TOKENIZER_FILE, &token["id"])?;
                tokens.insert(id, parse(checkpoint, TOKENIZER_FILE, token)?);
            }
        }
        if let Some(listed) = listed {
            tokens.append(&mut parse(checkpoint, OPTIONS_FILE, listed)?);
        }
        Ok(tokens)
    }
}

fn class(checkpoint: &Checkpoint, values: &Map<String, Value>) -> Result<Class> {
    let refusal = |file, problem: &str| {
        let problem = format!(
            "{problem}, which blocks cannot reproduce\nthe classes are {}\n\
             hint: choose another model; or, if a {TOKENIZER_FILE} describes this tokenizer in full, \
             import a copy with that file, no `auto_map`, and the class TokenizersBackend",
            Class::VARIANTS.join(", ")
        );
        checkpoint.fault(file, problem)
    };
    let code = values.get("auto_map");
    if code.is_some_and(|code| code.is_array() || !code["AutoTokenizer"].is_null()) {
        let problem = "`auto_map` names a tokenizer in the model's own Python code";
        return Err(refusal(OPTIONS_FILE, problem));
    }
    let key = "tokenizer_class";
    let mut names = [
        (OPTIONS_FILE, values.get(key)),
        (CONFIG_FILE, checkpoint.config.get(key)),
    ]
    .into_iter();
    let Some((file, name)) = names.find_map(|(file, name)| Some((file, name?.as_str()?))) else {
        return Ok(Class::usual_for(checkpoint.family));
    };
    let class = name.trim_end_matches("Fast").parse();
    class.map_err(|_| refusal(file, &format!("`{key}` is {name:?}")))
}

/// Empty if there is no such file.
fn table(checkpoint: &Checkpoint, file: &str) -> Result<Map<String, Value>> {
    match checkpoint.has(file) {
        true => parse(checkpoint, file, &checkpoint.json(file)?),
        false => Ok(Map::new()),
    }
}

fn parse<'a, T: Deserialize<'a>>(
    checkpoint: &Checkpoint,
    file: &str,
    value: &'a Value,
) -> Result<T> {
    T::deserialize(value).map_err(|cause| checkpoint.fault(file, cause))
}

/// A token is written as its text, or as a table of its text and settings.
fn content(token: &Value) -> Option<&str> {
    let text = token.as_str().or(token["content"].as_str());
    text.filter(|text| !text.is_empty())
}
