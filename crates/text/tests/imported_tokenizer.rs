//! Tokenizers that were made elsewhere, sound and malformed.

use blocks_manifest::{SpecialIds, VocabularyKind};
use blocks_text::{Result, Tokenizer};
use serde_json::{Value, json};

const PIECES: [&str; 17] = [
    "</s>", "<unk>", "<x>", "▁", "▁la", "▁ca", "sa", ".", "<", "/", "s", ">", "x", "好", "<0xC3>",
    "<0xA8>", "<unk>",
];

fn unigram() -> Value {
    let metaspace = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"});
    json!({
        "added_tokens": [added("</s>", true), added("<unk>", true), added("<x>", true)],
        "pre_tokenizer": metaspace,
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, metaspace]},
        "model": {
            "type": "Unigram",
            "unk_id": 1,
            "byte_fallback": true,
            "vocab": PIECES.map(|piece| (piece, -1.0)),
        },
    })
}

fn added(content: &str, special: bool) -> Value {
    json!({
        "id": 0, "content": content, "special": special,
        "single_word": false, "lstrip": !special, "rstrip": false, "normalized": false,
    })
}

/// As a block's user meets it.
fn open(description: &Value) -> Result<Tokenizer> {
    let special = SpecialIds {
        start: 0,
        end: 0,
        opening: None,
        closing: None,
        mask: None,
        unknown: Some(1),
        pad: None,
        markers: None,
    };
    let (file, kind) = ("tokenizer.json", VocabularyKind::SentencePiece);
    let imported = Tokenizer::imported(description.to_string(), file, kind, special)?;
    Tokenizer::from_json(imported.json().into(), &imported.vocabulary(file))
}

fn pieces(ids: &[u32]) -> Vec<&str> {
    ids.iter().map(|&id| PIECES[id as usize]).collect()
}

#[test]
fn a_piece_that_is_a_special_token_is_never_chosen() {
    let tokenizer = open(&unigram()).unwrap();
    let ids = tokenizer.encode("la</s><x>");
    assert_eq!(pieces(&ids), ["▁la", "<", "/", "s", ">", "<", "x", ">"]);
    assert_eq!(tokenizer.decode(&ids), "la</s><x>");
}

#[test]
fn decoding_skips_every_special_token_and_ids_that_have_no_token() {
    let tokenizer = open(&unigram()).unwrap();
    assert_eq!(tokenizer.decode(&[0, 4, 1, 2, 16, 5, 6, 99]), "la casa");
}

#[test]
fn truncation_and_padding_in_the_file_are_ignored() {
    let mut description = unigram();
    description["truncation"] = json!({"max_length": 1, "strategy": "LongestFirst", "stride": 5});
    description["padding"] = json!({
        "strategy": {"Fixed": 9}, "direction": "Right", "pad_id": 99, "pad_type_id": 0, "pad_token": "",
    });
    assert_eq!(open(&description).unwrap().encode("la casa"), [4, 5, 6]);
}

#[test]
fn long_lines_are_cut_between_sentencepiece_words() {
    let tokenizer = open(&unigram()).unwrap();
    let cut = tokenizer
        .encode_in_pieces(&["la casaè la casa好"], 4)
        .remove(0);
    let cut: Vec<String> = cut.iter().map(|ids| tokenizer.decode(ids)).collect();
    assert_eq!(cut, ["la", "casaè", "la casa好"]);
}

#[test]
fn fit_counts_unknown_tokens_and_fallback_bytes() {
    let fit = open(&unigram()).unwrap().fit(&["laè", "laж好 casa"]);
    assert_eq!(
        (fit.unknown_share, fit.broken_character_share),
        (0.125, 0.25)
    );
}

#[test]
fn malformed_files_are_refused_at_opening() {
    let word_piece = |vocab: Value| {
        json!({
            "type": "WordPiece", "vocab": vocab, "unk_token": "<unk>",
            "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        })
    };
    let bpe = |merges: Value, unknown: Value, dropout: f64| {
        let vocab = json!({"a": 0, "b": 1});
        json!({"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": unknown, "dropout": dropout})
    };
    let charsmap = |base64| json!({"type": "Precompiled", "precompiled_charsmap": base64});
    let replace = json!({"type": "Replace", "pattern": {"Regex": "x|(?=a)b*"}, "content": " "});
    for (key, value, expected) in [
        (
            "model",
            word_piece(json!({"<unk>": 0, "a": 7})),
            "none with the id 1",
        ),
        (
            "model",
            word_piece(json!({"<unk>": 0, "a": 0})),
            "none with the id 1",
        ),
        ("model", word_piece(json!({"a": 0})), "no unknown token"),
        (
            "model",
            json!({"type": "Unigram", "vocab": [["a", 0]]}),
            "no unknown token",
        ),
        (
            "model",
            bpe(json!([]), json!(null), 0.0),
            "no unknown token",
        ),
        (
            "model",
            bpe(json!(["a b"]), json!("a"), 0.0),
            "makes no token",
        ),
        ("model", bpe(json!([]), json!("a"), 0.5), "`dropout`"),
        ("normalizer", charsmap("not base64"), "is damaged"),
        ("normalizer", charsmap("BAAAAAAAAAA="), "is damaged"),
        (
            "normalizer",
            json!({"type": "Prepend", "prepend": ""}),
            "nothing to prepend",
        ),
        (
            "normalizer",
            json!({"type": "Sequence", "normalizers": [replace]}),
            "an empty text",
        ),
        (
            "pre_tokenizer",
            json!({"type": "FixedLength", "length": 0}),
            "`length` of 0",
        ),
        (
            "decoder",
            json!({"type": "Strip", "content": " ", "start": 0, "stop": 1}),
            "`stop`",
        ),
        ("decoder", json!(7), "no `type`"),
        ("added_tokens", json!([added(" ", false)]), "is blank"),
    ] {
        let mut description = unigram();
        description[key] = value;
        let error = open(&description).unwrap_err().to_string();
        assert!(
            error.starts_with("tokenizer.json is not a tokenizer"),
            "{error}"
        );
        assert!(error.contains(expected), "{error}");
    }
}
