//! How BLEU cuts a line into words.
//!
//! Each tokenizer is defined by a series of substitutions. Their order and their quirks decide
//! the score, so each is one pass here too.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::language::is_variety_of;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BleuTokenizer {
    /// WMT's `mteval-v13a`: separates ASCII punctuation.
    #[default]
    #[serde(rename = "13a")]
    #[strum(serialize = "13a")]
    V13a,
    /// `mteval-v14`'s international rules: separates all punctuation and symbols.
    Intl,
    /// Separates each Chinese character, and ASCII punctuation.
    Zh,
}

impl BleuTokenizer {
    /// The usual tokenizer for translations into this language.
    pub fn for_language(language: &str) -> Self {
        let chinese = ["zh", "zho", "cmn", "yue"];
        if chinese.iter().any(|tag| is_variety_of(language, tag)) {
            Self::Zh
        } else {
            Self::V13a
        }
    }

    /// The line with spaces put between its words.
    pub(super) fn separate(self, line: &str) -> Vec<char> {
        let line = line.trim_end_matches(is_space);
        match self {
            Self::V13a => separate_ascii(format!(" {} ", without_markup(line)).chars()),
            Self::Zh => {
                let line = isolate(line.trim_start_matches(is_space).chars(), is_chinese);
                separate_ascii(line.into_iter())
            }
            Self::Intl => {
                let is = |group| move |c: char| c.general_category_group() == group;
                let line = separate_outside_numbers(
                    &line.chars().collect::<Vec<_>>(),
                    is(GeneralCategoryGroup::Punctuation),
                    is(GeneralCategoryGroup::Number),
                );
                isolate(line.into_iter(), is(GeneralCategoryGroup::Symbol))
            }
        }
    }
}

pub(super) fn words(line: &[char]) -> impl Iterator<Item = &[char]> {
    line.split(|&c| is_space(c)).filter(|word| !word.is_empty())
}

/// Python's whitespace, which includes the four ASCII separators.
pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

fn without_markup(line: &str) -> String {
    let substitutions = [
        ("<skipped>", ""),
        ("-\n", ""),
        ("&quot;", "\""),
        ("&amp;", "&"),
        ("&lt;", "<"),
        ("&gt;", ">"),
    ];
    let mut line = line.to_owned();
    for (markup, text) in substitutions {
        if line.contains(markup) {
            line = line.replace(markup, text);
        }
    }
    line
}

fn separate_ascii(line: impl Iterator<Item = char>) -> Vec<char> {
    let is_digit = |c: char| c.is_ascii_digit();
    let line = isolate(line, |c| {
        c.is_ascii_punctuation() && !matches!(c, '\'' | ',' | '-' | '.')
    });
    let line = separate_outside_numbers(&line, |c| c == '.' || c == ',', is_digit);
    rewrite_pairs(&line, |a, b| {
        (is_digit(a) && b == '-').then_some([a, ' ', b, ' '])
    })
}

/// Separates a sign that follows anything but a digit, then one that precedes anything but a digit.
fn separate_outside_numbers(
    line: &[char],
    is_sign: impl Fn(char) -> bool,
    is_digit: impl Fn(char) -> bool,
) -> Vec<char> {
    let line = rewrite_pairs(line, |a, b| {
        (is_sign(b) && !is_digit(a)).then_some([a, ' ', b, ' '])
    });
    rewrite_pairs(&line, |a, b| {
        (is_sign(a) && !is_digit(b)).then_some([' ', a, ' ', b])
    })
}

/// Rewrites neighbours from left to right. As in a regular expression, matches never overlap.
fn rewrite_pairs(mut rest: &[char], rule: impl Fn(char, char) -> Option<[char; 4]>) -> Vec<char> {
    let mut line = Vec::with_capacity(2 * rest.len());
    while let [first, second, ..] = *rest {
        if let Some(replacement) = rule(first, second) {
            line.extend(replacement);
            rest = &rest[2..];
        } else {
            line.push(first);
            rest = &rest[1..];
        }
    }
    line.extend(rest);
    line
}

fn isolate(line: impl Iterator<Item = char>, stands_alone: impl Fn(char) -> bool) -> Vec<char> {
    let mut spaced = Vec::with_capacity(2 * line.size_hint().1.unwrap_or_default());
    for c in line {
        if stands_alone(c) {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(c);
        }
    }
    spaced
}

/// The characters that sacreBLEU's `zh` separates. It means to include U+20000 to U+2A6D6, but
/// its escapes are read as four digits, so it takes general punctuation and symbols instead.
fn is_chinese(c: char) -> bool {
    matches!(
        u32::from(c),
        0x2001..=0x2a6d
            | 0x2e80..=0x2fdf
            | 0x2ff0..=0x303f
            | 0x3100..=0x312f
            | 0x31a0..=0x31ef
            | 0x3200..=0x4db5
            | 0x4e00..=0x9fbb
            | 0xf900..=0xfa2d
            | 0xfa30..=0xfa6a
            | 0xfa70..=0xfad9
            | 0xfe10..=0xfe1f
            | 0xfe30..=0xfe4f
            | 0xff00..=0xffef
    )
}
