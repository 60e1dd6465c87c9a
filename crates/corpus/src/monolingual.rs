//! One language's text: plain lines, or its side of any corpus.

use std::path::Path;

use blocks_text::clean;

use crate::Result;
use crate::corpus::{Spelling, read_one};
use crate::formats::table;
use crate::input::with_inputs;

/// Gives `take` each sentence, cleaned. None is empty.
pub fn read_monolingual(
    path: &Path,
    language: &str,
    mut take: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    let spelling = Spelling::of(language);
    let mut take = |text: &str| match &*clean(text) {
        "" => Ok(()),
        text => take(&spelling.apply(text)),
    };
    with_inputs(path, &[language], |mut inputs| {
        let input = inputs.remove(0);
        if input.format.is_some() || input.is_tabbed || table::is_named_as_one(&input.name) {
            return read_one(input, &[language], &mut |_, [text, _]| take(&text)).map(drop);
        }
        input.sentences().try_for_each(|line| take(&line?.1))
    })
}
