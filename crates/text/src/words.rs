//! Words, as dictionaries and word counts know them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use jieba_rs::Jieba;
use rayon::prelude::*;
use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{UnicodeNormalization, is_nfc};

static JIEBA: LazyLock<Jieba> = LazyLock::new(Jieba::new);

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// In Unicode's composed form, with single plain spaces between words and none around them.
pub fn tidy(text: &str) -> Cow<'_, str> {
    // Nearly all text is made of characters that composition leaves alone.
    let is_settled =
        |c: char| matches!(c, ' '..='~' | '\u{a1}'..='\u{2ff}' | '\u{4e00}'..='\u{9fff}');
    let (text, mut before) = (text.trim(), '\0');
    if text
        .chars()
        .all(|c| is_settled(c) && [std::mem::replace(&mut before, c), c] != [' '; 2])
    {
        return text.into();
    }
    let mut tidied = String::with_capacity(text.len());
    for part in text.split_whitespace() {
        if !tidied.is_empty() {
            tidied.push(' ');
        }
        tidied.push_str(part);
    }
    match tidied.is_ascii() || is_nfc(&tidied) {
        true => tidied.into(),
        false => tidied.nfc().collect(),
    }
}

/// What words are compared by: lower case, and Romanian's commas for cedillas. Each character
/// keeps its length in bytes, so a place in `tidied` is the same place here.
pub fn fold(tidied: &str) -> String {
    if tidied.is_ascii() {
        return tidied.to_ascii_lowercase();
    }
    let fold = |c: char| match c.to_lowercase().next() {
        Some('ş') => 'ș',
        Some('ţ') => 'ț',
        Some('ς') => 'σ',
        Some(lower) if lower.len_utf8() == c.len_utf8() => lower,
        _ => c,
    };
    tidied.chars().map(fold).collect()
}

/// Where the words of a line lie: runs of letters and digits, with Chinese cut by jieba.
pub fn words(line: &str) -> Vec<Range<usize>> {
    // `None` between words, and otherwise whether the character is Chinese.
    let class = |c: char| {
        (c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c))).then(|| is_han(c))
    };
    let (mut words, mut start, mut current) = (Vec::new(), 0, None);
    for (at, c) in line.char_indices().chain([(line.len(), ' ')]) {
        let next = class(c);
        if next == current {
            continue;
        }
        match current {
            Some(false) => words.push(start..at),
            Some(true) => {
                for word in JIEBA.cut(&line[start..at], false) {
                    words.push(start + word.byte_start..start + word.byte_end);
                }
            }
            None => {}
        }
        (start, current) = (at, next);
    }
    words
}

/// How often each word occurs in a text, and how it is usually written.
#[derive(Debug, Clone, Default)]
pub struct Usage {
    /// By folded word.
    words: HashMap<String, Word>,
    total: u64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Word {
    count: u64,
    /// How many more of its occurrences inside a line start with a capital than do not.
    capitals_lead: i64,
}

impl Usage {
    pub fn of(lines: &[impl AsRef<str> + Sync]) -> Self {
        let share = lines.len().div_ceil(rayon::current_num_threads()).max(1);
        let count = |lines: &[_]| {
            let mut usage = Self::default();
            (lines.iter()).for_each(|line| usage.add_line(&tidy(AsRef::as_ref(line))));
            usage
        };
        let merge = |mut all: Self, part: Self| {
            (part.words.iter()).for_each(|(word, &seen)| all.add(word, seen));
            all
        };
        let parts = lines.par_chunks(share).map(count);
        parts.reduce_with(merge).unwrap_or_default()
    }

    fn add_line(&mut self, line: &str) {
        let folded = fold(line);
        for (place, word) in words(line).into_iter().enumerate() {
            let capitals_lead = match line[word.clone()].starts_with(char::is_uppercase) {
                _ if place == 0 => 0,
                true => 1,
                false => -1,
            };
            let seen = Word {
                count: 1,
                capitals_lead,
            };
            self.add(&folded[word], seen);
        }
    }

    fn add(&mut self, word: &str, seen: Word) {
        self.total += seen.count;
        match self.words.get_mut(word) {
            Some(known) => {
                known.count += seen.count;
                known.capitals_lead += seen.capitals_lead;
            }
            None => drop(self.words.insert(word.to_owned(), seen)),
        }
    }

    /// The occurrences of a folded word.
    pub fn count(&self, word: &str) -> u64 {
        self.words.get(word).map_or(0, |word| word.count)
    }

    /// Whether a folded word mostly starts with a capital, even inside a line. `None` if unknown.
    pub fn is_capitalised(&self, word: &str) -> Option<bool> {
        let lead = self.words.get(word)?.capitals_lead;
        (lead != 0).then_some(lead > 0)
    }

    /// The running words of the text.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Each folded word and its count, in no order.
    pub fn counts(&self) -> impl ExactSizeIterator<Item = (&str, u64)> {
        (self.words.iter()).map(|(word, seen)| (word.as_str(), seen.count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(line: &str) -> Vec<&str> {
        words(line).into_iter().map(|word| &line[word]).collect()
    }

    #[test]
    fn words_end_at_signs_and_chinese_is_segmented() {
        assert_eq!(cut("L'acqua, 3 volte!"), ["L", "acqua", "3", "volte"]);
        assert_eq!(cut("我们喜欢DVD音乐。"), ["我们", "喜欢", "DVD", "音乐"]);
        assert_eq!(cut("हिन्दी भाषा"), ["हिन्दी", "भाषा"]);
    }

    #[test]
    fn folding_moves_no_character() {
        let line = tidy(" Ştiu\u{a0} İZ E\u{300}ẞ ");
        assert_eq!(fold(&line), "știu İz èẞ");
        assert_eq!(fold(&line).len(), line.len());
        assert_eq!([" città  它 ", "città 它\t"].map(tidy), ["città 它"; 2]);
    }

    #[test]
    fn a_capital_at_the_start_of_a_line_says_nothing() {
        let usage = Usage::of(&["Das Haus ist das", "Ein Haus"]);
        assert_eq!((usage.count("das"), usage.total()), (2, 6));
        let capitals = ["haus", "das", "ein"].map(|word| usage.is_capitalised(word));
        assert_eq!(capitals, [Some(true), Some(false), None]);
    }
}
