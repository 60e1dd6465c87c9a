//! Text cut into a lexicon's phrases, and the words and signs between them.

use std::ops::Range;

use blocks_text::{Placement, Sentences, fold, tidy, words};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::lexicon::Lexicon;
use crate::spelling::Spelling;

/// In words and signs.
const LONGEST_PHRASE: usize = 8;

/// Where the words of a tidied line lie, and the runs of signs between them.
pub fn units(line: &str) -> Vec<Range<usize>> {
    let (mut units, mut start) = (Vec::new(), 0);
    for word in words(line)
        .into_iter()
        .chain(std::iter::once(line.len()..line.len()))
    {
        for signs in line[start..word.start].split(' ') {
            units.push(start..start + signs.len());
            start += signs.len() + 1;
        }
        start = word.end;
        units.push(word);
    }
    units.retain(|unit| !unit.is_empty());
    units
}

pub struct Span {
    pub range: Range<usize>,
    pub words: usize,
    pub entry: Option<u32>,
}

/// All of a folded line: the longest phrases first, and of equals the leftmost, with no overlap.
pub fn spans(line: &str, lexicon: &Lexicon) -> Vec<Span> {
    let units = units(line);
    let (mut is_taken, mut spans) = (vec![false; units.len()], Vec::new());
    for length in (1..=LONGEST_PHRASE).rev() {
        for (at, some) in units.windows(length).enumerate() {
            if is_taken[at..at + length].contains(&true) {
                continue;
            }
            let range = some[0].start..some[length - 1].end;
            let entry = lexicon.find(&line[range.clone()]);
            if entry.is_some() || length == 1 {
                is_taken[at..at + length].fill(true);
                let words = some
                    .iter()
                    .filter(|unit| line[unit.start..].starts_with(char::is_alphanumeric))
                    .count();
                spans.push(Span {
                    range,
                    words,
                    entry,
                });
            }
        }
    }
    spans.sort_unstable_by_key(|span| span.range.start);
    spans
}

pub struct Phrase {
    pub spelling: Spelling,
    /// None, for signs.
    pub words: usize,
    pub entry: Option<u32>,
}

/// Lines, with each distinct phrase stored once.
#[derive(Default)]
pub struct Phrased {
    pub phrases: Vec<Phrase>,
    /// Twice a phrase's number, and one more if no space is before it.
    lines: Sentences,
}

impl Phrased {
    pub fn new(lines: &[impl AsRef<str> + Sync], lexicon: &Lexicon) -> Self {
        const AT_ONCE: usize = 1 << 14;
        let (mut all, mut numbers) = (Self::default(), HashMap::<String, u32>::default());
        let cut = |line: &_| {
            let line = tidy(AsRef::as_ref(line)).into_owned();
            (spans(&fold(&line), lexicon), line)
        };
        for some in lines.chunks(AT_ONCE) {
            for (spans, line) in some.par_iter().map(cut).collect::<Vec<_>>() {
                let code = |Span {
                                range,
                                words,
                                entry,
                            }| {
                    let is_joined = !line[..range.start].ends_with(' ');
                    let text = &line[range];
                    let number = numbers.get(text).copied().unwrap_or_else(|| {
                        all.phrases.push(Phrase {
                            spelling: Spelling::new(text),
                            words,
                            entry,
                        });
                        *numbers
                            .entry(text.to_owned())
                            .or_insert(all.phrases.len() as u32 - 1)
                    });
                    2 * number + u32::from(is_joined)
                };
                let codes = Vec::from_iter(spans.into_iter().map(code));
                all.lines.push(&codes);
            }
        }
        all
    }

    pub fn count(&self) -> usize {
        self.lines.count()
    }

    /// Each phrase of a line, with its number.
    pub fn line(&self, at: usize) -> impl Iterator<Item = (usize, &Phrase, Placement)> + Clone {
        self.lines.get(at).iter().enumerate().map(|(place, &code)| {
            let placement = match (place, code % 2) {
                (0, _) => Placement::First,
                (_, 0) => Placement::Spaced,
                _ => Placement::Joined,
            };
            let number = code as usize / 2;
            (number, &self.phrases[number], placement)
        })
    }
}
