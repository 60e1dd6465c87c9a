//! Cleaning that several formats need.

use blocks_text::language::pairs_in;

use std::borrow::Cow;

fn opens(c: char) -> bool {
    matches!(c, '(' | '[' | '<' | '{' | '（' | '【' | '〔' | '〈' | '［')
}

fn closes(c: char) -> bool {
    matches!(c, ')' | ']' | '>' | '}' | '）' | '】' | '〕' | '〉' | '］')
}

/// Without the remarks and labels that stand in brackets.
pub fn without_brackets(text: &str) -> Cow<'_, str> {
    if !text.contains(opens) {
        return text.into();
    }
    let (mut kept, mut depth) = (String::with_capacity(text.len()), 0);
    for c in text.chars() {
        if opens(c) {
            depth += 1;
        } else if depth == 0 {
            kept.push(c);
        } else if closes(c) {
            depth -= 1;
        }
    }
    kept.replace(" ,", ",").into()
}

/// The languages in a title such as "Italian-German FreeDict Dictionary".
pub fn languages_of_title(title: &str) -> [Option<String>; 2] {
    pairs_in(title)
        .into_iter()
        .next()
        .map(|tags| tags.map(Some))
        .unwrap_or_default()
}
