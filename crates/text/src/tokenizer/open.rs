//! Opening a stranger's `tokenizer.json`.
//!
//! The `tokenizers` crate trusts its file: on the faults that are refused here it panics, when it
//! reads the file or at some later text.

use blocks_manifest::VocabularyKind;
use fancy_regex::Expr;
use serde_json::Value;
use tokenizers::{Model, ModelWrapper, Tokenizer};

use super::charsmap;
use crate::{Error, Result};

type Checked<T = ()> = tokenizers::Result<T>;

/// Each stage's key, and the key under which a `Sequence` lists its steps.
const STAGES: [(&str, &str); 3] = [
    ("normalizer", "normalizers"),
    ("pre_tokenizer", "pretokenizers"),
    ("decoder", "decoders"),
];

pub(super) fn open(json: &str, file: &str, kind: VocabularyKind) -> Result<Tokenizer> {
    parse(json, kind).map_err(|cause| Error::BadTokenizer {
        file: file.to_owned(),
        cause,
    })
}

fn parse(json: &str, kind: VocabularyKind) -> Checked<Tokenizer> {
    let description: Value = serde_json::from_str(json)?;
    for (stage, list) in STAGES {
        if !description[stage].is_null() {
            check_step(&description[stage], list).map_err(|cause| format!("`{stage}`: {cause}"))?;
        }
    }
    check_merges(&description["model"])?;
    check_unknown(&description["model"], kind)?;
    let tokenizer = serde_json::from_value(description)?;
    check_tokens(&tokenizer)?;
    Ok(tokenizer)
}

fn check_step(step: &Value, list: &str) -> Checked {
    match step["type"].as_str().ok_or("a step has no `type`")? {
        "Precompiled" => charsmap::check(step["precompiled_charsmap"].as_str().unwrap_or_default()),
        "Strip" if step["stop"].as_u64() > Some(0) => Err("`Strip` must have a `stop` of 0".into()),
        "Prepend" if step["prepend"] == "" => Err("`Prepend` has nothing to prepend".into()),
        "Replace" if list == "normalizers" && replaces_nothing(&step["pattern"]) => {
            Err("the `pattern` of `Replace` can match an empty text".into())
        }
        "FixedLength" if step["length"] == 0 => Err("`FixedLength` has a `length` of 0".into()),
        _ => (step[list].as_array().into_iter().flatten()).try_for_each(|s| check_step(s, list)),
    }
}

fn replaces_nothing(pattern: &Value) -> bool {
    let tree = pattern["Regex"]
        .as_str()
        .and_then(|regex| Expr::parse_tree(regex).ok());
    pattern["String"] == "" || tree.is_some_and(|tree| may_be_empty(&tree.expr))
}

fn may_be_empty(pattern: &Expr) -> bool {
    match pattern {
        Expr::Any { .. } | Expr::Literal { .. } => false,
        Expr::Delegate { size, .. } => *size == 0,
        Expr::Concat(parts) => parts.iter().all(may_be_empty),
        Expr::Alt(choices) => choices.iter().any(may_be_empty),
        Expr::Group(inner) | Expr::AtomicGroup(inner) => may_be_empty(inner),
        Expr::Repeat { child, lo, .. } => *lo == 0 || may_be_empty(child),
        _ => true,
    }
}

fn check_merges(model: &Value) -> Checked {
    let prefix = model["continuing_subword_prefix"]
        .as_str()
        .unwrap_or_default();
    for merge in model["merges"].as_array().into_iter().flatten() {
        let parts = match merge.as_str() {
            Some(line) if line.starts_with("#version") => continue,
            Some(line) => line.split_once(' '),
            None => merge[0].as_str().zip(merge[1].as_str()),
        };
        let made =
            parts.and_then(|(left, right)| Some([left, right.strip_prefix(prefix)?].concat()));
        if made.is_none_or(|token| model["vocab"][token].is_null()) {
            return Err(format!("the merge {merge} makes no token of the vocabulary").into());
        }
    }
    match model["dropout"].as_f64() > Some(0.0) {
        true => Err("it has `dropout`, which gives a text other ids each time".into()),
        false => Ok(()),
    }
}

fn check_unknown(model: &Value, kind: VocabularyKind) -> Checked {
    let vocabulary = &model["vocab"];
    let covers_any_text = match (vocabulary.is_array(), model["unk_token"].as_str()) {
        (true, _) => model["unk_id"].is_u64(),
        (false, Some(token)) => vocabulary[token].is_u64(),
        (false, None) => kind == VocabularyKind::Bpe || model["byte_fallback"] == true,
    };
    match covers_any_text {
        true => Ok(()),
        false => {
            Err("its vocabulary has no unknown token, for the characters that it lacks".into())
        }
    }
}

fn check_tokens(tokenizer: &Tokenizer) -> Checked {
    let (model, size) = (tokenizer.get_model(), tokenizer.get_vocab_size(true));
    if matches!(model, ModelWrapper::WordLevel(_)) {
        return Err("its model is not BPE, WordPiece or Unigram".into());
    }
    // There are as many tokens as ids below the size, so with no gap no id is past it either.
    let mut ids = 0..model.get_vocab_size() as u32;
    if let Some(gap) = ids.find(|&id| model.id_to_token(id).is_none()) {
        return Err(format!("it has {size} tokens, but none with the id {gap}").into());
    }
    let added = tokenizer.get_added_vocabulary();
    for (&id, token) in added.get_added_tokens_decoder() {
        let sought = added.simple_id_to_token(id).unwrap_or_default();
        if sought.is_empty() || (token.lstrip && sought.trim().is_empty()) {
            return Err(format!("the added token {:?} is blank", token.content).into());
        }
    }
    Ok(())
}
