//! A word or phrase as it is written, and its tokens.

use std::sync::OnceLock;

use blocks_text::{Placement, Tokenizer, Usage, fold, words};

/// Encoded when it is first used, since a run draws only some of a dictionary. So it must always
/// be given the same tokenizer.
#[derive(Debug, Clone, Default)]
pub struct Spelling {
    pub text: String,
    /// By placement, and then with a capital.
    tokens: [OnceLock<Box<[u32]>>; 4],
}

impl Spelling {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// With each word in the case that a text usually gives it: many word lists have no capitals.
    pub fn as_in(usage: &Usage, text: &str) -> Self {
        let (folded, mut spelled) = (fold(text), text.to_owned());
        for word in words(text).into_iter().rev() {
            match usage.is_capitalised(&folded[word.clone()]) {
                Some(true) => spelled.replace_range(word.clone(), &capitalised(&text[word])),
                Some(false) => spelled.replace_range(word.clone(), &text[word].to_lowercase()),
                None => {}
            }
        }
        Self::new(spelled)
    }

    pub fn tokens(&self, tokenizer: &Tokenizer, placement: Placement) -> &[u32] {
        self.tokens[placement as usize]
            .get_or_init(|| tokenizer.encode_placed(&self.text, placement).into())
    }

    /// As the start of a sentence.
    pub fn opening_tokens(&self, tokenizer: &Tokenizer) -> &[u32] {
        self.tokens[3].get_or_init(|| tokenizer.encode(&capitalised(&self.text)).into())
    }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}
