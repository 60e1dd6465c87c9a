//! Walking an XML document in bounded memory, for the readers of its dialects.

use std::io::{self, BufRead, Read};

use blocks_text::{LONGEST_LINE, Stream, is_han};
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use super::{Take, mteval, tmx, xliff};
use crate::input::Input;
use crate::{Error, Fault, Result};

const DEEPEST: usize = 64;
/// In bytes of the file: what is held at once, which is a unit in all its languages.
const LARGEST_UNIT: usize = 16 << 20;
const NOT_UTF8: &str = "it is not UTF-8 text\nhint: convert the file from its encoding, as in `iconv -f WINDOWS-1252 -t UTF-8`";
const ROOTS: [&str; 7] = [
    "tmx", "xliff", "dataset", "mteval", "srcset", "refset", "tstset",
];

pub fn starts_a_corpus(head: &str) -> bool {
    let mut first = head
        .strip_prefix('<')
        .unwrap_or_default()
        .split(|c: char| c.is_whitespace() || c == '>');
    match first.next() {
        Some("?xml") => true,
        Some("!DOCTYPE") => first.next().is_some_and(|root| ROOTS.contains(&root)),
        root => root.is_some_and(|root| ROOTS.contains(&root)),
    }
}

pub fn read(input: Input, take: Take) -> Result<()> {
    let mut reader = Reader::from_reader(Metered {
        stream: input.stream,
        line: 1,
        in_event: 0,
        in_unit: 0,
        has_zero_byte: false,
    });
    // IWSLT's and WMT's files have bare ampersands.
    reader.config_mut().allow_dangling_amp = true;
    reader.config_mut().expand_empty_elements = true;
    let mut xml = Xml {
        name: input.name,
        reader,
        buffer: Vec::new(),
        depth: 0,
    };
    while let Some(root) = xml.child(0)? {
        match root.name.as_str() {
            "tmx" => tmx::read(&mut xml, take)?,
            "xliff" => xliff::read(&mut xml, &root, take)?,
            "dataset" => mteval::read_dataset(&mut xml, take)?,
            "mteval" | "srcset" | "refset" | "tstset" => mteval::read_sets(&mut xml, root, take)?,
            other => return Err(xml.error(Fault::UnknownRoot(format!("{other:.60}")))),
        }
    }
    Ok(())
}

/// An element that has been entered. Names have no prefix.
pub struct Element {
    pub name: String,
    pub line: usize,
    /// 1 for the root.
    pub depth: usize,
    attributes: Vec<(String, String)>,
}

impl Element {
    /// The first of these attributes that it has.
    pub fn get(&self, names: &[&str]) -> Option<&str> {
        let found = self
            .attributes
            .iter()
            .find(|(name, value)| names.contains(&name.as_str()) && !value.is_empty());
        found.map(|(_, value)| value.as_str())
    }
}

enum Step {
    Enter(Element),
    Text(String),
    Other,
    End,
}

pub struct Xml<'a> {
    pub name: String,
    reader: Reader<Metered<'a>>,
    buffer: Vec<u8>,
    depth: usize,
}

impl Xml<'_> {
    /// The next element at any depth within the open one at `depth`, or `None` at that one's end.
    pub fn child(&mut self, depth: usize) -> Result<Option<Element>> {
        while self.depth >= depth {
            match self.step()? {
                Step::Enter(element) => return Ok(Some(element)),
                Step::End => break,
                _ => {}
            }
        }
        Ok(None)
    }

    /// The text of the element just entered, without what lies in the `codes` among its markup.
    pub fn text(&mut self, codes: &[&str]) -> Result<String> {
        self.marked_text(codes, |_, _| {})
    }

    /// The same. `mark` is given each other element within it, and the text's length there.
    pub fn marked_text(
        &mut self,
        codes: &[&str],
        mut mark: impl FnMut(&Element, usize),
    ) -> Result<String> {
        /// They stand alone, mostly for a line break.
        const BREAKS: [&str; 2] = ["ph", "x"];
        let (mut text, depth, mut code_depth, mut is_broken) =
            (String::new(), self.depth, usize::MAX, false);
        let is_spaced = |c: char| c.is_alphanumeric() && !is_han(c);
        while self.depth >= depth {
            match self.step()? {
                Step::Enter(inner) => {
                    is_broken |= BREAKS.contains(&inner.name.as_str());
                    match codes.contains(&inner.name.as_str()) {
                        true => code_depth = code_depth.min(inner.depth),
                        false => mark(&inner, text.len()),
                    }
                }
                Step::Text(part) if self.depth < code_depth => {
                    let ends_word = text.ends_with(|c| is_spaced(c) || ".,:;!?".contains(c));
                    if std::mem::take(&mut is_broken) && ends_word && part.starts_with(is_spaced) {
                        text.push(' ');
                    }
                    text += &part;
                }
                _ if self.depth < code_depth => code_depth = usize::MAX,
                _ => {}
            }
            if text.len() > LONGEST_LINE {
                return Err(self.error(Fault::too_large("a segment", LONGEST_LINE)));
            }
        }
        Ok(text)
    }

    /// Leaves the element just entered.
    pub fn skip(&mut self) -> Result<()> {
        let depth = self.depth;
        while self.child(depth)?.is_some() {}
        Ok(())
    }

    /// Says that nothing read so far is held any longer.
    pub fn start_unit(&mut self) {
        self.reader.get_mut().in_unit = 0;
    }

    fn error(&self, fault: Fault) -> Error {
        fault.at(&self.name, self.reader.get_ref().line)
    }

    fn step(&mut self) -> Result<Step> {
        self.try_step().map_err(|fault| self.error(fault))
    }

    fn try_step(&mut self) -> std::result::Result<Step, Fault> {
        let broken =
            |cause: &dyn std::fmt::Display| Fault::Xml(format!("{:.200}", cause.to_string()));
        self.buffer.clear();
        self.reader.get_mut().in_event = 0;
        let event = self.reader.read_event_into(&mut self.buffer);
        let Metered {
            line,
            in_event,
            in_unit,
            ..
        } = *self.reader.get_ref();
        if self.reader.get_ref().has_zero_byte {
            return Err(Fault::Unreadable(
                "a zero byte, so this is not text\nhint: UTF-16 needs a byte-order mark".to_owned(),
            ));
        } else if in_event > LONGEST_LINE {
            return Err(Fault::too_large("a tag or a run of text", LONGEST_LINE));
        } else if in_unit > LARGEST_UNIT {
            return Err(Fault::too_large("a unit", LARGEST_UNIT));
        }
        let event = event.map_err(|error| match error {
            quick_xml::Error::Io(cause) => Fault::Unreadable(cause.to_string()),
            quick_xml::Error::Encoding(_) => Fault::Unreadable(NOT_UTF8.to_owned()),
            other => broken(std::error::Error::source(&other).unwrap_or(&other)),
        });
        Ok(match event? {
            Event::Start(_) if self.depth == DEEPEST => {
                return Err(Fault::OverLimit {
                    what: "the nesting of elements",
                    limit: DEEPEST.to_string(),
                });
            }
            Event::Start(element) => {
                self.depth += 1;
                let mut attributes = Vec::new();
                // The check for repeated attributes takes quadratic time.
                for attribute in element.html_attributes().with_checks(false) {
                    let attribute = attribute.map_err(|cause| broken(&cause))?;
                    let value = attribute
                        .normalized_value(XmlVersion::default())
                        .unwrap_or(attribute.value.clone());
                    attributes.push((
                        attribute.key.local_name().into_inner().to_owned(),
                        value.into_owned(),
                    ));
                }
                Step::Enter(Element {
                    name: element.local_name().into_inner().to_lowercase(),
                    line,
                    depth: self.depth,
                    attributes,
                })
            }
            Event::End(_) => {
                self.depth = self.depth.saturating_sub(1);
                Step::Other
            }
            Event::Text(text) => Step::Text(text.xml10_content().into_owned()),
            Event::CData(text) => Step::Text(text.xml10_content().into_owned()),
            Event::GeneralRef(name) => {
                let (name, reference) = (
                    name.xml10_content(),
                    format!("&{};", &*name.xml10_content()),
                );
                match unescape(&reference) {
                    Ok(text) => Step::Text(text.into_owned()),
                    // As in `AT&T; and`.
                    Err(_) if name.len() < 2 || name.contains(char::is_whitespace) => {
                        Step::Text(reference)
                    }
                    Err(_) => {
                        return Err(Fault::Xml(format!(
                            "`{reference:.40}` is no character, and a document's own entities are not expanded"
                        )));
                    }
                }
            }
            Event::Eof if self.depth == 0 => Step::End,
            Event::Eof => return Err(Fault::Xml("the file ends inside an element".to_owned())),
            _ => Step::Other,
        })
    }
}

/// Counts lines, and ends the input of an event that grows too long.
struct Metered<'a> {
    stream: Stream<'a>,
    line: usize,
    in_event: usize,
    in_unit: usize,
    has_zero_byte: bool,
}

impl BufRead for Metered<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        match self.in_event > LONGEST_LINE {
            true => Ok(&[]),
            false => self.stream.fill_buf(),
        }
    }

    fn consume(&mut self, amount: usize) {
        if amount > 0
            && let Ok(bytes) = self.stream.fill_buf()
        {
            self.has_zero_byte |= bytes[..amount].contains(&0);
            self.line += bytes[..amount]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
        }
        (self.in_event, self.in_unit) = (self.in_event + amount, self.in_unit + amount);
        self.stream.consume(amount);
    }
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}
