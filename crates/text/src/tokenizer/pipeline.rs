//! The steps around a vocabulary, written as they stand in `tokenizer.json`.

use blocks_manifest::Normalization;
use serde_json::{Value, json};
use tokenizers::{DecoderWrapper, NormalizerWrapper, PreTokenizerWrapper};

use super::LearnedKind;
use crate::language::is_variety_of;

/// What WordPiece puts before a token that continues a word.
pub(super) const CONTINUATION: &str = "##";

/// Letters, digits or other signs, each run with the space before it.
/// No token crosses two runs, so none can spell a special token such as `<s>`.
pub(super) const RUNS: &str = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^ \p{L}\p{M}\p{N}]+";

pub(super) fn normalization(language: &str) -> Vec<Normalization> {
    let mut steps = vec![Normalization::Nfc];
    if is_variety_of(language, "ro") {
        steps.push(Normalization::RomanianComma);
    }
    steps
}

/// The language of a pair whose steps serve both: Romanian's, unless they would misspell the other.
pub(super) fn leading(languages: [&str; 2]) -> &str {
    const WITH_CEDILLA: [&str; 8] = ["tr", "az", "tk", "ku", "kmr", "gag", "crh", "tt"];
    let among = |codes: &[&str]| {
        let mut pair = languages.into_iter();
        pair.find(|language| codes.iter().any(|code| is_variety_of(language, code)))
    };
    (among(&WITH_CEDILLA).or(among(&["ro"]))).unwrap_or(languages[1])
}

pub(super) fn normalizer(kind: LearnedKind, steps: &[Normalization]) -> NormalizerWrapper {
    let mut normalizers = Vec::new();
    if steps.contains(&Normalization::Nfc) {
        normalizers.push(json!({"type": "NFC"}));
    }
    if steps.contains(&Normalization::RomanianComma) {
        normalizers.extend([("ş", "ș"), ("ţ", "ț"), ("Ş", "Ș"), ("Ţ", "Ț")].map(|(cedilla, comma)| {
            json!({"type": "Replace", "pattern": {"String": cedilla}, "content": comma})
        }));
    }
    if kind == LearnedKind::Bpe {
        // A line's first word then has the tokens that it has anywhere else.
        normalizers.push(json!({"type": "Prepend", "prepend": " "}));
    }
    step(json!({"type": "Sequence", "normalizers": normalizers}))
}

pub(super) fn pre_tokenizer(kind: LearnedKind) -> PreTokenizerWrapper {
    let steps = match kind {
        LearnedKind::Bpe => [isolate(RUNS), byte_level()],
        LearnedKind::WordPiece => [json!({"type": "BertPreTokenizer"}), isolate(r"\p{Han}")],
    };
    step(json!({"type": "Sequence", "pretokenizers": steps}))
}

pub(super) fn decoder(kind: LearnedKind, language: &str) -> DecoderWrapper {
    step(match kind {
        LearnedKind::Bpe => {
            let strip = json!({"type": "Strip", "content": " ", "start": 1, "stop": 0});
            json!({"type": "Sequence", "decoders": [byte_level(), strip]})
        }
        LearnedKind::WordPiece => word_piece_decoder(language),
    })
}

/// The `decoder` of a `tokenizer.json` that joins WordPiece tokens with a language's usual spacing.
pub fn word_piece_decoder(language: &str) -> Value {
    json!({"type": "Sequence", "decoders": [
        {"type": "WordPiece", "prefix": CONTINUATION, "cleanup": false},
        {"type": "Fuse"},
        {"type": "Replace", "pattern": {"Regex": unwanted_spaces(language)}, "content": ""},
    ]})
}

/// Whether a tokenizer cuts text as one learned by this release does.
pub(super) fn is_ours(tokenizer: &tokenizers::Tokenizer, steps: &[Normalization]) -> bool {
    let cuts_as = |kind| {
        tokenizer.get_pre_tokenizer() == Some(&pre_tokenizer(kind))
            && json!(tokenizer.get_normalizer()) == json!(normalizer(kind, steps))
    };
    tokenizer.get_added_vocabulary().is_empty()
        && (cuts_as(LearnedKind::Bpe) || cuts_as(LearnedKind::WordPiece))
}

/// WordPiece forgets the spacing around punctuation, so this is a guess at the usual one.
fn unwanted_spaces(language: &str) -> String {
    let (opening, closing) = if is_variety_of(language, "de") {
        ("„»", "“«")
    } else {
        ("„«“", "»”")
    };
    let paired_quotes = r#"(?:[^"]*"[^"]*")*[^"]*$"#;
    let chinese = r"[\p{Han}，。、！？：；（）《》]";
    [
        format!("^{CONTINUATION}"),
        format!(r" (?=[.,!?;:%…)\]}}{closing}])"),
        format!(r"(?<=[(\[{{¿¡{opening}]) "),
        // Inside `l'uomo`, `s-a`, `3.5`.
        r"(?<=[\p{L}\p{N}]) (?=['’/-] [\p{L}\p{N}])".to_owned(),
        r"(?<=[\p{L}\p{N}] ['’/-]) (?=[\p{L}\p{N}])".to_owned(),
        r"(?<=[0-9] [.,:]) (?=[0-9])".to_owned(),
        // A straight quotation mark closes if the ones after it pair up.
        format!(r#" (?="{paired_quotes})"#),
        format!(r#"(?<=") (?!{paired_quotes})"#),
        format!(" (?={chinese})|(?<={chinese}) "),
    ]
    .join("|")
}

/// The `pre_tokenizer` step that makes each match of a pattern a word of its own.
pub fn isolate(pattern: &str) -> Value {
    json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
}

fn byte_level() -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false})
}

fn step<T: serde::de::DeserializeOwned>(description: Value) -> T {
    serde_json::from_value(description).expect("the steps are fixed, and valid")
}
