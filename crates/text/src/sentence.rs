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
    let (mut folded, mut in_word, mut start) = (Vec::with_capacity(sentence.len()), false, 0);
    // Decomposing is slow, and does not reach across ASCII.
    for run in sentence
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii() == b.is_ascii())
    {
        let text = &sentence[start..start + run.len()];
        start += run.len();
        if run[0].is_ascii() {
            // Without a branch, which the end of each word would mispredict.
            let mut end = folded.len();
            folded.resize(end + run.len(), 0);
            for byte in run {
                in_word = byte.is_ascii_alphanumeric();
                folded[end] = byte.to_ascii_uppercase();
                end += usize::from(in_word);
            }
            folded.truncate(end);
            continue;
        }
        for c in text.nfd() {
            // A mark counts as an accent only on a letter.
            in_word = c.is_alphanumeric() || (in_word && is_combining_mark(c));
            let mut push = |c: char| folded.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
            match c {
                _ if !in_word => {}
                CEDILLA => push(COMMA_BELOW),
                // Through both cases, so that `ẞ`, `ß` and `ss` meet.
                _ => c.to_lowercase().flat_map(char::to_uppercase).for_each(push),
            }
        }
    }
    xxh3_64(&folded)
}
