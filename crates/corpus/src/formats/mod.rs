//! The formats in which a file labels its texts.

mod json;
mod mteval;
mod po;
pub mod table;
mod tmx;
mod xliff;
mod xml;

use crate::Result;
use crate::input::Input;
use crate::names::extension;

/// One sentence, in all the languages that a file has it in.
#[derive(Debug, Default)]
pub struct Unit {
    /// Where it starts.
    pub line: usize,
    /// What tells it from other units with the same text, if anything does.
    pub id: String,
    /// Whether the file of its other side must have a unit with this id.
    pub has_counterpart: bool,
    /// Each label and its text. An empty text is one that is not translated yet.
    pub texts: Vec<(String, String)>,
}

pub type Take<'a> = &'a mut dyn FnMut(Unit) -> Result<()>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    Po,
    Xml,
}

impl Format {
    /// `head` is how the file starts. `None` for lines of text, which may be a table's.
    pub fn of(name: &str, head: &str) -> Option<Self> {
        let head = head.trim_start();
        let has_line = |start| head.lines().any(|line| line.starts_with(start));
        let is_object = |line| {
            serde_json::from_str::<serde_json::Map<_, _>>(line).is_ok_and(|it| !it.is_empty())
        };
        match extension(name).as_str() {
            "jsonl" | "ndjson" | "json" => Some(Self::JsonLines),
            "po" | "pot" => Some(Self::Po),
            "tmx" | "xlf" | "xliff" | "sgm" | "xml" if head.starts_with('<') => Some(Self::Xml),
            _ if xml::starts_a_corpus(head) => Some(Self::Xml),
            _ if head.lines().next().is_some_and(is_object) => Some(Self::JsonLines),
            _ => (has_line("msgid \"") && has_line("msgstr")).then_some(Self::Po),
        }
    }

    pub fn read(self, input: Input, take: Take) -> Result<()> {
        match self {
            Self::JsonLines => json::read(input, take),
            Self::Po => po::read(input, take),
            Self::Xml => xml::read(input, take),
        }
    }

    /// What to do if a file lacks a language.
    pub fn hint(self) -> &'static str {
        match self {
            Self::JsonLines => {
                r#"check the languages; a line looks like {"translation": {"it": "Ciao", "de": "Hallo"}}"#
            }
            Self::Po => {
                "check the languages; two catalogues of one program pair their translations, and `msgid` is English unless the header has `X-Source-Language`"
            }
            Self::Xml => "check the languages; where each has a file of its own, give both",
        }
    }
}
