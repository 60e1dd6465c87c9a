//! Where sentences end, and when two are the same.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

const CEDILLA: char = '\u{327}';
const COMMA_BELOW: char = '\u{326}';

/// A paragraph's sentences by Unicode's rules, trimmed.
pub fn split_sentences(paragraph: &str) -> Vec<&str> {
    let sentences = paragraph.split_sentence_bounds().map(str::trim);
    sentences.filter(|sentence| !sentence.is_empty()).collect()
}

/// A hash that ignores case, Unicode composition, Romanian cedillas, punctuation and spacing.
///
/// Blocks may store it, so it must not change between releases or platforms.
pub fn fingerprint(sentence: &str) -> u64 {
    if !sentence.chars().any(char::is_alphanumeric) {
        return xxh3_64(sentence.as_bytes());
    }
    let mut folded = String::with_capacity(sentence.len());
    let mut in_word = false;
    let mut fold = |c: char| {
        // A mark counts as an accent only on a letter.
        in_word = c.is_alphanumeric() || (in_word && !c.is_ascii() && is_combining_mark(c));
        match c {
            _ if !in_word => {}
            _ if c.is_ascii() => folded.push(c.to_ascii_uppercase()),
            CEDILLA => folded.push(COMMA_BELOW),
            // Through both cases, so that `ẞ`, `ß` and `ss` meet.
            _ => folded.extend(c.to_lowercase().flat_map(char::to_uppercase)),
        }
    };
    if sentence.is_ascii() {
        sentence.chars().for_each(&mut fold);
    } else {
        sentence.nfd().for_each(&mut fold);
    }
    xxh3_64(folded.as_bytes())
}
