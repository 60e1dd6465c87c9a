//! A vocabulary together with the tokens that were added to it.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::Model;
use super::options::Options;

/// A token that is looked for in the text before the model sees it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct AddedToken {
    content: String,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    normalized: Option<bool>,
    special: bool,
}

impl AddedToken {
    pub fn ordinary(content: String) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }
}

pub(super) struct Tokens {
    pub model: Model,
    ids: HashMap<String, u32>,
    added: BTreeMap<u32, AddedToken>,
    size: u32,
}

impl Tokens {
    /// `rows` is the length of the embedding table.
    pub fn new(
        model: Model,
        stated: BTreeMap<u32, AddedToken>,
        options: &Options,
        rows: Option<usize>,
    ) -> Result<Self, String> {
        let special = [options.special_tokens(), model.special.clone()].concat();
        let mut tokens = Self {
            ids: model.tokens.iter().cloned().zip(0..).collect(),
            added: BTreeMap::new(),
            size: model.tokens.len() as u32,
            model,
        };
        for content in tokens.model.whole.clone() {
            let id = tokens.add(&content);
            let token = AddedToken {
                normalized: Some(false),
                ..AddedToken::ordinary(content)
            };
            tokens.added.insert(id, token);
        }
        for (stated_id, token) in stated {
            let is_new = tokens.id(&token.content).is_none();
            let id = tokens.add(&token.content);
            if is_new && id != stated_id {
                return Err(format!(
                    "the added token {:?} is listed with the id {stated_id}, but the next free id is {id}\n\
                     hint: load the tokenizer with transformers, and save it again with `save_pretrained`",
                    token.content
                ));
            }
            tokens.added.insert(id, token);
        }
        for content in special {
            let id = tokens.add(&content);
            let token = tokens
                .added
                .entry(id)
                .or_insert(AddedToken::ordinary(content));
            token.special = true;
        }
        tokens.keep_within(rows.unwrap_or(usize::MAX))?;
        Ok(tokens)
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.ids.get(token).copied().filter(|&id| self.has(id))
    }

    pub fn has(&self, id: u32) -> bool {
        id < self.size
    }

    pub fn text(&self, id: u32) -> &str {
        let in_model = self.model.tokens.get(id as usize);
        in_model.unwrap_or_else(|| &self.added[&id].content)
    }

    pub fn is_special(&self, id: u32) -> bool {
        self.added.get(&id).is_some_and(|token| token.special)
    }

    pub fn added_json(&self) -> Value {
        let describe = |(id, token): (_, &AddedToken)| {
            json!({
                "id": id,
                "content": token.content,
                "single_word": token.single_word,
                "lstrip": token.lstrip,
                "rstrip": token.rstrip,
                "normalized": !token.special && token.normalized.unwrap_or(true),
                "special": token.special,
            })
        };
        self.added.iter().map(describe).collect()
    }

    fn add(&mut self, token: &str) -> u32 {
        *self.ids.entry(token.to_owned()).or_insert_with(|| {
            self.size += 1;
            self.size - 1
        })
    }

    /// transformers adds a class's default special tokens even to a model that has no rows for
    /// them. No text yields them, so they can go.
    fn keep_within(&mut self, rows: usize) -> Result<(), String> {
        let size = self.size;
        let kept = rows.min(size as usize) as u32;
        if let Some(id) = (kept..size).find(|&id| !self.is_special(id)) {
            return Err(format!(
                "{:?} has the id {id}, but the model's `vocab_size` is {rows}\n\
                 hint: use the tokenizer that the model was trained with",
                self.text(id)
            ));
        }
        self.size = kept;
        self.model.tokens.truncate(rows);
        self.added.retain(|&id, _| id < kept);
        Ok(())
    }
}
