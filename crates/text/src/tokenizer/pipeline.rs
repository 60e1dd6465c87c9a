//! The steps around a vocabulary, written as they stand in `tokenizer.json`.

use blocks_manifest::{Normalization, VocabularyKind};
use serde_json::{Value, json};
use tokenizers::{DecoderWrapper, NormalizerWrapper, PreTokenizerWrapper};

use crate::language::is_variety_of;

/// What WordPiece puts before a token that continues a word.
pub(super) const CONTINUATION: &str = "##";

/// Letters, digits or other signs, each run with the space before it.
/// No token crosses two runs, so none can spell a special token such as `<s>`.
const RUNS: &str = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^ \p{L}\p{M}\p{N}]+";

pub(super) fn normalization(language: &str) -> Vec<Normalization> {
    let mut steps = vec![Normalization::Nfc];
    if is_variety_of(language, "ro") {
        steps.push(Normalization::RomanianComma);
    }
    steps
}

pub(super) fn normalizer(kind: VocabularyKind, steps: &[Normalization]) -> NormalizerWrapper {
    let mut normalizers = Vec::new();
    for step in steps {
        match step {
            Normalization::Nfc => normalizers.push(json!({"type": "NFC"})),
Normalization::Imported => {}
            Normalization::RomanianComma => normalizers.extend(
                [("ş", "ș"), ("ţ", "ț"), ("Ş", "Ș"), ("Ţ", "Ț")].map(|(cedilla, comma)| {
                    json!({"type": "Replace", "pattern": {"String": cedilla}, "content": comma})
                }),
            ),
        }
    }
    if kind == VocabularyKind::Bpe {
        // A line's first word then has the tokens that it has anywhere else.
        normalizers.push(json!({"type": "Prepend", "prepend": " "}));
    }
    step(json!({"type": "Sequence", "normalizers": normalizers}))
}

pub(super) fn pre_tokenizer(kind: VocabularyKind) -> PreTokenizerWrapper {
    let steps = match kind {
        VocabularyKind::Bpe | VocabularyKind::SentencePiece => [isolate(RUNS), byte_level()],
        VocabularyKind::WordPiece => [json!({"type": "BertPreTokenizer"}), isolate(r"\p{Han}")],
    };
    step(json!({"type": "Sequence", "pretokenizers": steps}))
}

pub(super) fn decoder(kind: VocabularyKind, language: &str) -> DecoderWrapper {
    let steps = match kind {
        VocabularyKind::Bpe | VocabularyKind::SentencePiece => vec![
            byte_level(),
            json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}),
        ],
        VocabularyKind::WordPiece => vec![
            json!({"type": "WordPiece", "prefix": CONTINUATION, "cleanup": false}),
            json!({"type": "Fuse"}),
            json!({"type": "Replace", "pattern": {"Regex": unwanted_spaces(language)}, "content": ""}),
        ],
    };
    step(json!({"type": "Sequence", "decoders": steps}))
}

/// Whether a tokenizer cuts text as one learned by this release does.
pub(super) fn is_ours(
    tokenizer: &tokenizers::Tokenizer,
    kind: VocabularyKind,
    steps: &[Normalization],
) -> bool {
    json!(tokenizer.get_normalizer()) == json!(normalizer(kind, steps))
        && tokenizer.get_pre_tokenizer() == Some(&pre_tokenizer(kind))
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

fn isolate(pattern: &str) -> Value {
    json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
}

fn byte_level() -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false})
}

fn step<T: serde::de::DeserializeOwned>(description: Value) -> T {
    serde_json::from_value(description).expect("the steps are fixed, and valid")
}
