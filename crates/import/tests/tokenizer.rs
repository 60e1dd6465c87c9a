//! What is refused, and odd configurations. Ids are compared with transformers' in Python.

use std::fs;

use blocks_import::{Checkpoint, Folder, import_tokenizer};
use blocks_manifest::Role;
use blocks_text::Tokenizer;
use serde_json::{Value, json};

type Files<'a> = &'a [(&'a str, &'a str)];

const WORDS: (&str, &str) = ("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\nhaus\n");
const BYTES: (&str, &str) = (
    "vocab.json",
    r#"{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}"#,
);
const MERGES: (&str, &str) = ("merges.txt", "#version: 0.2\na b\n");
const PIECES: (&str, &str) = (
    "tokenizer.json",
    r#"{"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["▁", -1]]}}"#,
);

fn import(config: Value, files: Files, role: Role) -> Result<Tokenizer, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, contents) in [("config.json", config.to_string().as_str())]
        .iter()
        .chain(files)
    {
        fs::write(dir.path().join(name), contents).unwrap();
    }
    let checkpoint = Checkpoint::open(Box::new(Folder::open(dir.path()).unwrap())).unwrap();
    import_tokenizer(&checkpoint, role, "eo").map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(config: Value, files: Files, expected: &str) {
    let error = import(config, files, Role::Encoder).unwrap_err();
    assert!(error.contains(expected), "{error}");
}

fn family(name: &str) -> Value {
    json!({"model_type": name})
}

#[test]
fn a_missing_tokenizer_is_named_by_its_files() {
    assert_refused(
        family("bert"),
        &[],
        "tokenizer.json, or else vocab.txt\nhint:",
    );
    assert_refused(family("bart"), &[BYTES], "vocab.json and merges.txt");
    assert_refused(
        family("marian"),
        &[PIECES],
        "takes source.spm and target.spm",
    );
}

#[test]
fn a_tokenizer_that_cannot_be_reproduced_is_refused() {
    let japanese = json!({"model_type": "bert", "tokenizer_class": "BertJapaneseTokenizer"});
    assert_refused(
        japanese,
        &[WORDS],
        r#"config.json: `tokenizer_class` is "BertJapanese"#,
    );
    for (options, expected) in [
        (
            r#"{"tokenizer_class": "PhobertTokenizer"}"#,
            "the classes are BertTokenizer, ",
        ),
        (
            r#"{"auto_map": {"AutoTokenizer": ["a.B", null]}}"#,
            "own Python code",
        ),
        (
            r#"{"tokenizer_class": "PreTrainedTokenizerFast"}"#,
            "`post_processor` must put",
        ),
    ] {
        assert_refused(
            family("bert"),
            &[PIECES, ("tokenizer_config.json", options)],
            expected,
        );
    }
    let words = r#"{"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}}"#;
    assert_refused(
        family("bert"),
        &[("tokenizer.json", words)],
        "is not WordPiece",
    );
}

#[test]
fn a_language_that_mbart_lacks_is_refused_with_its_codes() {
    assert_refused(
        family("mbart"),
        &[PIECES],
        "`eo`\nthe codes are ar_AR, cs_CZ, de_DE",
    );
}

#[test]
fn a_damaged_file_is_named() {
    let pointer = "version https://git-lfs.github.com/spec/v1\n";
    for (name, file, contents, expected) in [
        (
            "t5",
            "spiece.model",
            pointer,
            "spiece.model: it is not a SentencePiece model",
        ),
        (
            "t5",
            "spiece.model",
            "",
            "spiece.model: it is not a SentencePiece model",
        ),
        (
            "t5",
            "tokenizer.json",
            "[]",
            "tokenizer.json: it has no `model.vocab`",
        ),
        (
            "t5",
            "tokenizer_config.json",
            r#"{"extra_ids": 99999999999}"#,
            "over the limit",
        ),
        (
            "bart",
            "vocab.json",
            r#"{"a": 4000000000}"#,
            "in a vocabulary of 1 tokens",
        ),
        (
            "bart",
            "vocab.json",
            r#"{"a": 0, "b": 0}"#,
            "both have the id 0",
        ),
        ("bart", "merges.txt", "a b\nab\n", "merges.txt: line 2"),
        ("bart", "merges.txt", "b a\n", "makes no token"),
        ("bert", "vocab.txt", "[CLS]\n[SEP]\n", "no unknown token"),
        (
            "bert",
            "added_tokens.json",
            r#"{"neu": 9}"#,
            "the next free id is 5",
        ),
    ] {
        assert_refused(
            family(name),
            &[WORDS, BYTES, MERGES, (file, contents)],
            expected,
        );
    }
}

#[test]
fn only_special_tokens_may_lie_past_the_embedding_table() {
    let with_rows = |rows: usize| json!({"model_type": "bert", "vocab_size": rows});
    let tokenizer = import(with_rows(5), &[WORDS], Role::Encoder).unwrap();
    assert_eq!((tokenizer.size(), tokenizer.special().mask), (5, None));
    assert_refused(with_rows(4), &[WORDS], r#""haus" has the id 4"#);
}

#[test]
fn a_gpt2_bans_neither_its_end_nor_a_word_that_its_configuration_names() {
    let config =
        json!({"model_type": "gpt2", "bos_token_id": 2, "eos_token_id": 2, "pad_token_id": 0});
    let tokenizer = import(config, &[BYTES, MERGES], Role::Decoder).unwrap();
    let vocabulary = tokenizer.vocabulary("tokenizer.json");
    assert_eq!((vocabulary.special.start, vocabulary.special.end), (3, 3));
    assert_eq!(vocabulary.never_written().count(), 0);
    assert_eq!(tokenizer.decode(&[3, 2, 0, 3]), "aba");
}
