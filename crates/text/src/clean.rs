//! One spelling for text that differs only in how it was saved.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Whether it is a plain space, a tab, or what some reader takes for a line's end.
fn is_gap(c: char) -> bool {
    c == ' ' || c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

/// On one line, with accents composed, and single spaces. No-break spaces within it stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || is_gap(c) || c == '\u{feff}');
    // Without branches, so that it is vectorised. From 0xc3 to 0xcb come letters that compose with nothing.
    let (bytes, mut is_doubtful) = (text.as_bytes(), false);
    for &byte in bytes {
        is_doubtful |= (byte < b' ') | (byte == 0x7f) | (byte == 0xc2) | (byte >= 0xcc);
    }
    let has_odd_gap = || text.contains(|c| c != ' ' && is_gap(c));
    if !(text.contains("  ") || is_doubtful && (has_odd_gap() || !is_nfc(text))) {
        return text.into();
    }
    let words = Vec::from_iter(text.split(is_gap).filter(|word| !word.is_empty()));
    words.join(" ").nfc().collect()
}

/// Romanian's own letters, for the Turkish ones that older software had instead.
pub fn with_commas_below(text: &str) -> Cow<'_, str> {
    let comma = |c| match c {
        'ş' => 'ș',
        'ţ' => 'ț',
        'Ş' => 'Ș',
        'Ţ' => 'Ț',
        _ => c,
    };
    match text.as_bytes().contains(&0xc5) {
        true => text.chars().map(comma).collect(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_become_one_space_and_accents_are_composed() {
        let dirty = "\u{feff} a\tb\r\u{85}c\u{2028}piu\u{300}  10\u{a0}€ \u{a0}";
        assert_eq!(clean(dirty), "a b c più 10\u{a0}€");
        assert_eq!(with_commas_below(&clean("S\u{327}tii ţara")), "Știi țara");
        assert!(matches!(clean("«Già» 好"), Cow::Borrowed(_)));
    }
}
