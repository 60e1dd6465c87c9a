//! The steps that each class puts around its vocabulary, as they stand in `tokenizer.json`.

use std::cmp::Reverse;

use blocks_manifest::VocabularyKind;
use blocks_text::word_piece_decoder;
use serde_json::{Value, json};

use super::class::Class;
use super::options::Options;
use super::sources::Source;

pub(super) fn bert(options: &Options) -> Value {
    json!({
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": options.flag("tokenize_chinese_chars").unwrap_or(true),
            "strip_accents": options.flag("strip_accents"),
            "lowercase": options.flag("do_lower_case").unwrap_or(true),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
    })
}

pub(super) fn byte_level(options: &Options) -> Value {
    let prefix = options.flag("add_prefix_space").unwrap_or(false);
    let step = json!({"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": true, "use_regex": true});
    json!({"pre_tokenizer": step, "decoder": step})
}

/// `isolating` is a further step that cuts words.
pub(super) fn sentencepiece(
    options: &Options,
    charsmap: Option<Value>,
    isolating: Option<Value>,
) -> Value {
    let class = options.class;
    let trim_end = json!({"type": "Strip", "strip_left": false, "strip_right": true});
    let spacing = match (class, &charsmap) {
        (Class::Barthez, None) => vec![
            replace(r"\s{2,}|[\n\r\t]", " "),
            json!({"type": "NFC"}),
            trim_end,
        ],
        (Class::Barthez | Class::Mbart, _) => vec![trim_end, replace(" {2,}", "▁")],
        (Class::Mbart50, _) => vec![trim_end, replace(" {2,}", " ")],
        _ => Vec::new(),
    };
    let always_prefixed = matches!(class, Class::T5 | Class::Mbart | Class::Mbart50);
    let metaspace = metaspace(always_prefixed || options.flag("add_prefix_space") != Some(false));
    let words = (!matches!(class, Class::Barthez | Class::Mbart50))
        .then(|| json!({"type": "WhitespaceSplit"}));
    let pre_tokenizers = [words, Some(metaspace.clone()), isolating];
    json!({
        "normalizer": sequence("normalizers", charsmap.into_iter().chain(spacing)),
        "pre_tokenizer": sequence("pretokenizers", pre_tokenizers.into_iter().flatten()),
        "decoder": metaspace,
    })
}

/// The source's decoder, and what transformers does to the text after it.
pub(super) fn decoder(
    source: &Source,
    kind: VocabularyKind,
    options: &Options,
    language: &str,
) -> Value {
    if kind == VocabularyKind::WordPiece {
        return word_piece_decoder(language);
    }
    let own = &source.description["decoder"];
    let mut steps = Vec::new();
    if source.model.settings["byte_fallback"] == true && find(own, "ByteFallback").is_none() {
        steps.push(json!({"type": "ByteFallback"}));
    }
    steps.push(match (own, kind) {
        // With no decoder, the tokens themselves would be shown.
        (Value::Null, VocabularyKind::Bpe) => byte_level(options)["decoder"].take(),
        (Value::Null, _) => metaspace(true),
        _ => own.clone(),
    });
    if options.flag("clean_up_tokenization_spaces") == Some(true) && kind != VocabularyKind::Bpe {
        steps.push(json!({"type": "Fuse"}));
        let spaced = [
            " .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're",
        ];
        steps.extend(spaced.map(|text| replace(&escape(text), text.trim())));
    }
    sequence("decoders", steps)
}

pub(super) fn metaspace(prefixed: bool) -> Value {
    let scheme = if prefixed { "always" } else { "never" };
    json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": true})
}

pub(super) fn replace(pattern: &str, content: &str) -> Value {
    json!({"type": "Replace", "pattern": {"Regex": pattern}, "content": content})
}

pub(super) fn sequence(key: &str, steps: impl IntoIterator<Item = Value>) -> Value {
    json!({"type": "Sequence", key: Value::from_iter(steps)})
}

/// The first step of a kind, in a stage that is one step or a sequence of them.
pub(super) fn find<'a>(stage: &'a Value, kind: &str) -> Option<&'a Value> {
    if stage["type"] == kind {
        return Some(stage);
    }
    let lists = stage.as_object()?.values().filter_map(Value::as_array);
    lists.flatten().find_map(|step| find(step, kind))
}

/// A pattern for the longest of `texts`.
pub(super) fn any_of(mut texts: Vec<&str>) -> String {
    texts.sort_by_key(|text| Reverse(text.len()));
    texts.into_iter().map(escape).collect::<Vec<_>>().join("|")
}

/// In a form that both of the regex engines of `tokenizers` read, inside brackets or outside.
pub(super) fn escape(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() {
        true => c.to_string(),
        false => format!(r"\x{{{:x}}}", u32::from(c)),
    };
    text.chars().map(escape).collect()
}
