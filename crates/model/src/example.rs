//! A source and its target, and the rows of tokens that the two stacks make of them.

use blocks_manifest::{Marks, SpecialIds};

/// Without special tokens: the model adds its manifest's own, or those of the marks.
#[derive(Debug, Clone, Copy)]
pub struct Example<'a> {
    pub source: &'a [u32],
    pub target: &'a [u32],
    /// Only in joint pre-training, and then on every example of a batch.
    pub marks: Option<&'a Marks>,
}

impl<'a> Example<'a> {
    pub const fn new(source: &'a [u32], target: &'a [u32]) -> Self {
        Self {
            source,
            target,
            marks: None,
        }
    }

    /// A side's special tokens, as this example has them.
    fn special(&self, usual: SpecialIds) -> SpecialIds {
        let Some(&Marks {
            frame: [start, end],
            ..
        }) = self.marks
        else {
            return usual;
        };
        SpecialIds {
            start,
            end,
            opening: usual.opening.and(Some(start)),
            ..usual
        }
    }
}

/// What a stack embeds, one row a token.
#[derive(Default)]
pub(crate) struct Rows {
    pub tokens: Vec<u32>,
    pub positions: Vec<u32>,
    /// Empty where all are of the side's language.
    pub types: Vec<u32>,
    /// Empty where there are none.
    pub soft_positions: Vec<u32>,
}

impl Rows {
    pub fn of_sources(batch: &[Example], special: SpecialIds) -> Self {
        let mut rows = Self::default();
        for example in batch {
            rows.push(framed(example.source, example.special(special)));
            if let Some(marks) = example.marks {
                (rows.types).extend(marks.source_types.iter().map(|&it| it as u32));
            }
        }
        rows
    }

    /// Also returns the token that each row should predict. The one place where targets are shifted.
    pub fn of_targets(batch: &[Example], special: SpecialIds) -> (Self, Vec<u32>) {
        let (mut rows, mut predicted) = (Self::default(), Vec::new());
        for example in batch {
            let special = example.special(special);
            rows.push(
                [special.start]
                    .into_iter()
                    .chain(opened(example.target, special)),
            );
            predicted.extend(framed(example.target, special));
            if let Some(marks) = example.marks {
                (rows.types).extend(marks.target_types.iter().map(|&it| it as u32));
                rows.soft_positions.extend(&marks.soft_positions);
            }
        }
        (rows, predicted)
    }

    fn push(&mut self, sentence: impl Iterator<Item = u32>) {
        let before = self.tokens.len();
        self.tokens.extend(sentence);
        self.positions
            .extend(0..(self.tokens.len() - before) as u32);
    }
}

fn opened(sentence: &[u32], special: SpecialIds) -> impl Iterator<Item = u32> {
    special.opening.into_iter().chain(sentence.iter().copied())
}

/// What an encoder reads, and what a decoder predicts.
fn framed(sentence: &[u32], special: SpecialIds) -> impl Iterator<Item = u32> {
    (opened(sentence, special).chain([special.end])).chain(special.closing)
}
