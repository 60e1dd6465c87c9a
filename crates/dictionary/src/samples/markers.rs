//! The special tokens of a joint vocabulary.

use blocks_text::Tokenizer;

use crate::{ENTITY_CLASSES, PARTS_OF_SPEECH};

/// What one sample asks of the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Mlm,
    Rlm,
    Iplm,
    Tlm,
}

/// In the order of [`Task`].
const TASKS: [&str; 4] = ["mlm", "rlm", "iplm", "tlm"];
/// The beginning, middle and end of a span, and a span of one token.
const PREFIXES: [&str; 4] = ["B", "M", "E", "O"];

fn labels() -> impl Iterator<Item = &'static str> {
    PARTS_OF_SPEECH.into_iter().chain(ENTITY_CLASSES)
}

/// In the order of their ids. Every objective has them all, so that all have one vocabulary.
pub fn markers() -> Vec<String> {
    let frames = TASKS.map(|task| [format!("<{task}>"), format!("</{task}>")]);
    let tags = labels().flat_map(|label| PREFIXES.map(|prefix| format!("<{prefix}-{label}>")));
    let separator = ["[sep]".to_owned()].into_iter();
    separator
        .chain(frames.into_iter().flatten())
        .chain(tags)
        .collect()
}

#[derive(Clone, Copy)]
pub(super) struct Markers {
    pub mask: u32,
    pub separator: u32,
}

impl Markers {
    /// `tokenizer` was learned with [`markers`].
    pub fn of(tokenizer: &Tokenizer) -> Self {
        let special = tokenizer.special();
        let ids = special.mask.zip(special.markers);
        let (mask, [separator, _]) = ids.expect("a joint vocabulary has them");
        Self { mask, separator }
    }

    /// The start and the end token.
    pub fn frame(self, task: Task) -> [u32; 2] {
        [1, 2].map(|offset| self.separator + offset + 2 * task as u32)
    }

    /// One for each token of a span.
    pub fn tags(self, label: &str, tokens: usize) -> Vec<u32> {
        let number = labels().position(|known| known == label);
        let number = number.expect("readers give only these labels");
        let first = self.separator + (1 + 2 * TASKS.len() + PREFIXES.len() * number) as u32;
        let prefix = |at| match (at == 0, at + 1 == tokens) {
            (true, false) => 0,
            (false, false) => 1,
            (false, true) => 2,
            (true, true) => 3,
        };
        (0..tokens).map(|at| first + prefix(at)).collect()
    }
}
