//! The `model` of a `tokenizer.json`: the tokens, and how a word is cut into them.

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Model {
    /// By id.
    pub tokens: Vec<String>,
    /// By id, and only in a Unigram model.
    pub scores: Vec<f64>,
    /// Every key but `vocab`.
    pub settings: Value,
    /// Tokens that are special though the tokenizer's options may not list them.
    pub special: Vec<String>,
    /// Ordinary tokens that are taken from the text before anything else.
    pub whole: Vec<String>,
}

impl Model {
    pub fn from_json(mut settings: Value) -> Result<Self, String> {
        let vocabulary = settings
            .as_object_mut()
            .and_then(|model| model.remove("vocab"));
        let vocabulary = vocabulary.ok_or("it has no `model.vocab`")?;
        if settings["type"].is_null() {
            // Files from before 2021 do not say.
            settings["type"] = json!(match (vocabulary.is_array(), settings.get("merges")) {
                (true, _) => "Unigram",
                (false, Some(_)) => "BPE",
                (false, None) => "WordPiece",
            });
        }
        if let Some(dropout) = settings.get_mut("dropout") {
            dropout.take();
        }
        if settings["type"] != "Unigram" {
            return Ok(Self {
                settings,
                ..Self::from_table(&vocabulary)?
            });
        }
        let scored = Vec::<(String, f64)>::deserialize(vocabulary);
        let (tokens, scores) = scored
            .map_err(|cause| cause.to_string())?
            .into_iter()
            .unzip();
        Ok(Self {
            tokens,
            scores,
            settings,
            ..Self::default()
        })
    }

    /// From `{token: id}`, with no settings yet. An id with no token, as a repeated line of
    /// `vocab.txt` leaves one, gets a special token.
    pub fn from_table(table: &Value) -> Result<Self, String> {
        let table = table
            .as_object()
            .ok_or("the vocabulary is not a table of tokens and ids")?;
        let mut slots = Vec::new();
        for (token, id) in table {
            let near = id.as_u64().filter(|&id| id < 2 * table.len() as u64);
            let id = near.ok_or_else(|| {
                format!(
                    "{token:?} has the id {id}, in a vocabulary of {} tokens",
                    table.len()
                )
            })? as usize;
            slots.resize(slots.len().max(id + 1), None);
            if let Some(other) = slots[id].replace(token) {
                return Err(format!("{other:?} and {token:?} both have the id {id}"));
            }
        }
        let mut model = Self::default();
        for (id, slot) in slots.into_iter().enumerate() {
            let token = slot.cloned().unwrap_or_else(|| format!("<unused {id}>"));
            model.special.extend(slot.is_none().then(|| token.clone()));
            model.tokens.push(token);
        }
        Ok(model)
    }

    pub fn is(&self, algorithm: &str) -> bool {
        self.settings["type"] == algorithm
    }

    /// The first id of `token`, which a Unigram model may hold twice.
    pub fn position(&self, token: &str) -> Option<usize> {
        self.tokens.iter().position(|held| held == token)
    }

    /// The id that stands for characters that the vocabulary lacks.
    pub fn unknown(&self) -> Option<u32> {
        let named = || self.position(self.settings["unk_token"].as_str()?);
        let id = self.settings["unk_id"]
            .as_u64()
            .map(|id| id as usize)
            .or_else(named);
        id.filter(|&id| id < self.tokens.len()).map(|id| id as u32)
    }

    pub fn into_json(mut self) -> Value {
        self.settings["vocab"] = match self.is("Unigram") {
            true => self
                .tokens
                .into_iter()
                .zip(self.scores)
                .map(|pair| json!(pair))
                .collect(),
            false => self.tokens.into_iter().zip(0u32..).collect(),
        };
        self.settings
    }
}
