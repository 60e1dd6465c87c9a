//! Tokenizers learned from the sample and from a few lines of Chinese.

use std::path::Path;

use blocks_manifest::{Normalization, sha256_hex};
use blocks_text::LearnedKind::{self, Bpe, WordPiece};
use blocks_text::{Tokenizer, read_lines};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use unicode_normalization::UnicodeNormalization;

fn sample(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    read_lines(&root.join(format!("../../data/sample/mono.{language}.txt"))).unwrap()
}

fn from_sample(kind: LearnedKind, language: &str) -> Tokenizer {
    Tokenizer::learn(kind, 1_000, language, &sample(language)).unwrap()
}

/// Twice, since what occurs once is never merged.
fn from_line(kind: LearnedKind, language: &str, line: &str) -> Tokenizer {
    Tokenizer::learn(kind, 1_000, language, &[line, line]).unwrap()
}

fn round_trip(tokenizer: &Tokenizer, text: &str) -> String {
    tokenizer.decode(&tokenizer.encode(text))
}

fn random_lines() -> Vec<String> {
    let parts =
        "  |  | | | |il|casa|è|e\u{301}|\u{301}|ş|12|.|(|'|##|<s>|\t|\r|\u{a0}|\u{2028}|好|😀|\0";
    let parts: Vec<&str> = parts.split('|').collect();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut line = || {
        let length = rng.random_range(0..12);
        let mut part = || match rng.random_range(0..8) {
            0 => rng.random::<char>().to_string(),
            _ => parts.choose(&mut rng).unwrap().to_string(),
        };
        (0..length).map(|_| part()).collect()
    };
    (0..3_000).map(|_| line()).collect()
}

#[test]
fn bpe_round_trips_any_text() {
    let tokenizer = from_sample(Bpe, "it");
    assert_eq!(tokenizer.special().unknown, None);
    let usual = ["foo (bar)", " a  b ", " ", "", "Perché È così"].map(String::from);
    for line in usual.into_iter().chain(random_lines()) {
        let composed: String = line.nfc().collect();
        assert_eq!(round_trip(&tokenizer, &composed), composed);
    }
}

#[test]
fn encoding_word_by_word_equals_encoding_whole_lines() {
    let lines = random_lines();
    for kind in [Bpe, WordPiece] {
        let tokenizer = Tokenizer::learn(kind, 1_000, "ro", &lines).unwrap();
        assert!(tokenizer.size() <= 1_000);
        for (line, ids) in lines.iter().zip(tokenizer.encode_all(&lines)) {
            assert_eq!(ids, tokenizer.encode(line), "{kind}: {line:?}");
        }
    }
}

#[test]
fn a_tokenizer_with_other_steps_is_encoded_by_those_steps() {
    let ours = from_sample(Bpe, "it");
    let json = ours.json().replace(r#""prepend":" ""#, r#""prepend":"x""#);
    let mut vocabulary = ours.vocabulary("tokenizer.json");
    vocabulary.sha256 = sha256_hex(json.as_bytes());
    let other = Tokenizer::from_json(json, &vocabulary).unwrap();
    assert_eq!(other.decode(&other.encode_all(&["la casa"])[0]), "xla casa");
}

#[test]
fn a_word_has_the_same_tokens_at_the_start_of_a_line() {
    let tokenizer = from_sample(Bpe, "it");
    let word = tokenizer.encode("casa");
    assert_eq!(word.len(), 1);
    assert_eq!(tokenizer.encode("casa casa"), word.repeat(2));
}

#[test]
fn text_that_looks_like_a_special_token_stays_text() {
    let line = "<pad> <s> </s> <mask> <unk>";
    for kind in [Bpe, WordPiece] {
        let tokenizer = from_line(kind, "en", line);
        let vocabulary = tokenizer.vocabulary("t");
        let reserved: Vec<u32> = vocabulary
            .never_written()
            .chain([vocabulary.special.end])
            .collect();
        assert!(
            !tokenizer
                .encode(line)
                .iter()
                .any(|id| reserved.contains(id))
        );
        assert_eq!(tokenizer.decode(&[0, 1, 2, 3]), "");
    }
}

#[test]
fn cedillas_become_commas_in_romanian_only() {
    let (cedilla, comma) = ("Şi ţara s\u{327}tie Ţ", "Și țara știe Ț");
    for kind in [Bpe, WordPiece] {
        let romanian = from_line(kind, "ro-MD", comma);
        assert_eq!(round_trip(&romanian, cedilla), comma);
        let recorded = romanian.vocabulary("t").normalization;
        assert_eq!(recorded, [Normalization::Nfc, Normalization::RomanianComma]);
        let turkish = from_line(kind, "tr", "Şu kuş");
        assert_eq!(round_trip(&turkish, "Şu kuş"), "Şu kuş");
        assert_eq!(turkish.vocabulary("t").normalization, [Normalization::Nfc]);
    }
}

#[test]
fn word_piece_keeps_case_and_accents_and_restores_usual_spacing() {
    for (language, line) in [
        ("en", r#"foo (bar), he said "no" and "yes" at 3.5%!"#),
        ("it", "Perché l'uomo È «là»?"),
        ("de", "Sie rief „Grüß dich“ ins E-Werk."),
        ("zh", "我们用Rust写，好吗？"),
    ] {
        let tokenizer = from_line(WordPiece, language, line);
        let decomposed: String = line.nfd().collect();
        assert_eq!(round_trip(&tokenizer, &decomposed), line);
        assert_eq!(round_trip(&tokenizer, "ж"), "<unk>");
    }
}

#[test]
fn learning_gives_the_same_file_every_time() {
    for kind in [Bpe, WordPiece] {
        let [first, second] = [(); 2].map(|()| from_sample(kind, "de"));
        assert_eq!(first.json(), second.json());
    }
}

#[test]
fn learning_needs_text_and_room_for_every_byte() {
    let refusal = |size, line: &str| Tokenizer::learn(Bpe, size, "it", &[line]).unwrap_err();
    assert!(refusal(1_000, " ").to_string().contains("no it text"));
    assert!(refusal(259, "a").to_string().contains("at least 260"));
}

#[test]
fn only_the_tokenizer_in_the_manifest_opens() {
    for kind in [Bpe, WordPiece] {
        let (italian, german) = (from_sample(kind, "it"), from_sample(kind, "de"));
        let mut vocabulary = italian.vocabulary("tokenizer.json");
        let opened = Tokenizer::from_json(italian.json().into(), &vocabulary).unwrap();
        assert_eq!(opened.vocabulary("tokenizer.json"), vocabulary);
        assert_eq!(opened.encode("L'uomo è"), italian.encode("L'uomo è"));

        let swapped = Tokenizer::from_json(german.json().into(), &vocabulary);
        assert!(swapped.unwrap_err().to_string().contains("its SHA-256 is"));
        vocabulary.size += 1;
        let resized = Tokenizer::from_json(italian.json().into(), &vocabulary);
        assert!(resized.unwrap_err().to_string().contains("its size is"));
    }
}

#[test]
fn words_start_at_spaces_punctuation_and_chinese_characters() {
    let words = |tokenizer: Tokenizer, line| {
        let (starts, ids) = (tokenizer.word_starts(), tokenizer.encode(line));
        let words = ids.chunk_by(|_, &next| !starts[next as usize]);
        words.map(|ids| tokenizer.decode(ids)).collect::<Vec<_>>()
    };
    for kind in [Bpe, WordPiece] {
        let found = words(from_sample(kind, "de"), "Grüße schön Häuschen?");
        assert_eq!(found, ["Grüße", "schön", "Häuschen", "?"]);
    }
    let found = words(from_sample(Bpe, "de"), "a我们。");
    assert_eq!(found, ["a", "我", "们", "。"]);
}

#[test]
fn a_vocabulary_fits_its_own_language_only() {
    for kind in [Bpe, WordPiece] {
        let italian = from_sample(kind, "it");
        assert!(!italian.fit(&sample("it")).is_poor());
        assert!(!italian.fit(&[""]).is_poor());
        assert!(italian.fit(&sample("de")).is_poor());
        let chinese = italian.fit(&["我们明天去北京"]);
        assert!(chinese.is_poor());
        assert!(chinese.unknown_share + chinese.broken_character_share > 0.9);
    }
}
