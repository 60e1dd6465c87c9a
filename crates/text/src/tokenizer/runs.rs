//! The pieces that a learned BPE cuts a word into. The library's own steps track every character's
//! origin, which takes most of their time.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::is_nfc;

use super::pipeline::RUNS;

static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(RUNS).expect("the pattern is valid"));

/// GPT-2's: a byte that prints as itself is that character, and the others follow 255 in order.
static BYTE_CHARACTERS: LazyLock<[char; 256]> = LazyLock::new(|| {
    let mut others = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        byte @ (b'!'..=b'~' | 0xa1..=0xac | 0xae..) => byte.into(),
        _ => others.next().expect("there are enough characters"),
    })
});

pub(super) struct Runs {
    /// Each thread's own, since threads would wait for a shared one's scratch space.
    pattern: Regex,
    spaced: String,
    piece: String,
}

impl Runs {
    pub fn new() -> Self {
        Self {
            pattern: PATTERN.clone(),
            spaced: String::new(),
            piece: String::new(),
        }
    }

    /// Gives `take` each piece, unless normalising might change the word. Returns whether it did.
    pub fn cut(&mut self, word: &str, mut take: impl FnMut(&str)) -> bool {
        if word.is_empty()
            || word.contains([' ', 'ş', 'ţ', 'Ş', 'Ţ'])
            || !(word.is_ascii() || is_nfc(word))
        {
            return false;
        }
        self.spaced.clear();
        self.spaced.extend([" ", word]);
        for run in self.pattern.find_iter(&self.spaced) {
            self.piece.clear();
            self.piece.extend(
                run.as_str()
                    .bytes()
                    .map(|byte| BYTE_CHARACTERS[usize::from(byte)]),
            );
            take(&self.piece);
        }
        true
    }
}
