//! The special tokens, which no text yields and which yield no text.

use std::collections::HashSet;

use blocks_manifest::SpecialIds;
use tokenizers::{Model, ModelWrapper};

/// By id, whether a token is special.
pub(super) struct Reserved(Vec<bool>);

impl Reserved {
    /// Those that the manifest names, except the unknown one, and those that the file marks.
    pub fn of(tokenizer: &tokenizers::Tokenizer, special: SpecialIds) -> Self {
        let added = tokenizer.get_added_vocabulary();
        let named = [
            // An imported decoder may start from an ordinary token; its file says whether it does.
            added.is_empty().then_some(special.start),
            Some(special.end),
            special.opening,
            special.closing,
            special.mask,
            special.pad,
        ];
        let marked = added.get_added_tokens_decoder().iter();
        let marked = marked.filter(|(_, token)| token.special).map(|(&id, _)| id);
        let ids: HashSet<u32> = named
            .into_iter()
            .flatten()
            .chain(special.marker_ids())
            .chain(marked)
            .collect();
        // A Unigram vocabulary can hold a token twice, and then only the later one is marked.
        let repeats_one = |id| {
            let token = tokenizer.get_model().id_to_token(id);
            token.is_some_and(|token| added.is_special_token(&token))
        };
        let all = 0..tokenizer.get_vocab_size(true) as u32;
        Self(all.map(|id| ids.contains(&id) || repeats_one(id)).collect())
    }

    pub fn contains(&self, id: u32) -> bool {
        self.0.get(id as usize) == Some(&true)
    }

    /// Appends a word's ids. A model may hold `</s>` as a piece like any other, so where it
    /// chooses one, the word is cut inside that spelling and the parts are encoded.
    pub fn encode_as_text(
        &self,
        model: &ModelWrapper,
        word: &str,
        ids: &mut Vec<u32>,
    ) -> tokenizers::Result<()> {
        let tokens = model.tokenize(word)?;
        let found = tokens.iter().map(|token| token.id);
        let spelled = (found.clone().filter(|&id| self.contains(id)))
            .filter_map(|id| model.id_to_token(id))
            .filter(|token| word.contains(token))
            .find_map(|token| Some((seam(&token)?, token)));
        let Some((seam, token)) = spelled else {
            ids.extend(found);
            return Ok(());
        };
        let cuts = word.match_indices(&token).map(|(at, _)| at + seam);
        let mut start = 0;
        for cut in cuts.chain([word.len()]) {
            self.encode_as_text(model, &word[start..cut], ids)?;
            start = cut;
        }
        Ok(())
    }
}

/// Where to cut a token: between a letter and a sign if it has both, as pieces seldom span that.
fn seam(token: &str) -> Option<usize> {
    let starts_with_letter = token.starts_with(char::is_alphanumeric);
    let mut later = token.char_indices().skip(1);
    let change = later
        .clone()
        .find(|(_, c)| c.is_alphanumeric() != starts_with_letter);
    change.or(later.next()).map(|(at, _)| at)
}
