//! gettext's PO catalogues. The libraries for them hold a whole file, and give no line for a fault.

use blocks_text::LONGEST_LINE;

use super::{Take, Unit};
use crate::input::Input;
use crate::names::language_of;
use crate::places::TARGET;
use crate::{Fault, Result};

#[derive(Default)]
struct Entry {
    line: usize,
    is_fuzzy: bool,
    /// Each keyword and its string, in order. An escape may be one byte of a character.
    fields: Vec<(String, Vec<u8>)>,
    bytes: usize,
}

impl Entry {
    fn get(&self, keyword: &str) -> Option<&[u8]> {
        let field = self.fields.iter().find(|(own, _)| own == keyword);
        field.map(|(_, text)| text.as_slice())
    }

    fn is_translated(&self) -> bool {
        self.fields
            .last()
            .is_some_and(|(keyword, _)| keyword.starts_with("msgstr"))
    }

    /// `line` is a keyword with a string, or a string that goes on with the one before.
    fn add(&mut self, line: &str) -> std::result::Result<(), Fault> {
        let (keyword, string) = line.split_once('"').ok_or(Fault::Po(
            "a line has a keyword and a string, or starts with `#`",
        ))?;
        let keyword = keyword.trim_end();
        let is_form = keyword
            .strip_prefix("msgstr[")
            .is_some_and(|rest| rest.ends_with(']'));
        if is_form || ["msgctxt", "msgid", "msgid_plural", "msgstr"].contains(&keyword) {
            if !is_form && self.get(keyword).is_some() {
                return Err(Fault::Po("the entry before this line has no `msgstr`"));
            }
            self.fields.push((keyword.to_owned(), Vec::new()));
        } else if !keyword.is_empty() {
            return Err(Fault::Po(
                "the keywords are `msgctxt`, `msgid`, `msgid_plural` and `msgstr`",
            ));
        }
        self.bytes += line.len();
        match self.fields.last_mut() {
            _ if self.bytes > LONGEST_LINE => Err(Fault::too_large("an entry", LONGEST_LINE)),
            Some((_, text)) => unescape(string.as_bytes(), text),
            None => Err(Fault::Po("a string has no keyword before it")),
        }
    }
}

/// Appends a string in C's spelling, given from after its opening mark.
fn unescape(mut rest: &[u8], text: &mut Vec<u8>) -> std::result::Result<(), Fault> {
    let number = |digits: &[u8], radix: u32, most: usize| {
        let digits = digits
            .iter()
            .take(most)
            .map_while(|&digit| char::from(digit).to_digit(radix));
        digits.fold((0, 0), |(value, count), digit| {
            (value * radix + digit, count + 1)
        })
    };
    loop {
        let (byte, length) = match rest {
            [b'"'] => return Ok(()),
            [b'"', ..] => {
                return Err(Fault::Po(
                    "a string goes on after its closing mark; write a mark within it as \\\"",
                ));
            }
            [] => return Err(Fault::Po("a string is not closed")),
            [b'\\', b'0'..=b'7', ..] => {
                let (value, digits) = number(&rest[1..], 8, 3);
                (value as u8, 1 + digits)
            }
            [b'\\', b'x', ..] => {
                let (value, digits) = number(&rest[2..], 16, 2);
                (value as u8, 2 + digits)
            }
            [b'\\', b'n' | b'r' | b'f' | b'v', ..] => (b'\n', 2),
            [b'\\', b't' | b'a' | b'b', ..] => (b' ', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        text.push(byte);
        rest = &rest[length..];
    }
}

struct Catalogue<'a> {
    name: String,
    /// Of `msgid` and of `msgstr`.
    labels: [String; 2],
    /// How many forms a plural has, if the header says.
    forms: Option<usize>,
    take: Take<'a>,
}

impl Catalogue<'_> {
    fn read_header(&mut self, header: &str) {
        for (key, value) in header.lines().filter_map(|line| line.split_once(':')) {
            match (key.trim().to_lowercase().as_str(), value.trim()) {
                (_, "" | "C") => {}
                ("x-source-language", tag) => tag.clone_into(&mut self.labels[0]),
                ("language", tag) => tag.clone_into(&mut self.labels[1]),
                ("plural-forms", rule) => {
                    self.forms = rule
                        .split(['=', ';'])
                        .nth(1)
                        .and_then(|it| it.trim().parse().ok())
                }
                _ => {}
            }
        }
    }

    fn finish(&mut self, entry: Entry) -> Result<()> {
        let (name, line) = (self.name.clone(), entry.line);
        let text = |keyword: &str| {
            let text = entry
                .get(keyword)
                .map(|bytes| String::from_utf8(bytes.to_vec()));
            text.transpose()
                .map_err(|_| Fault::Po("an escape spells bytes that are not UTF-8").at(&name, line))
        };
        let (Some(singular), true) = (text("msgid")?, entry.is_translated()) else {
            return Err(Fault::Po("an entry needs a `msgid` and a `msgstr`").at(&name, line));
        };
        let (id, first) = (text("msgctxt")?, text("msgstr")?.or(text("msgstr[0]")?));
        if singular.is_empty() && id.is_none() {
            self.read_header(&first.unwrap_or_default());
            return Ok(());
        }
        let mut pairs = vec![(singular, first)];
        // Where there are three forms or more, the second is the one for a few. Arabic's are in another order.
        if let Some(plural) = text("msgid_plural")?.filter(|_| self.forms != Some(1)) {
            pairs.push((plural, text("msgstr[1]")?));
            if self.forms == Some(6) {
                (pairs[0].1, pairs[1].1) = (text("msgstr[1]")?, text("msgstr[3]")?);
            }
        }
        for (original, translation) in pairs {
            let texts = [
                original,
                translation.filter(|_| !entry.is_fuzzy).unwrap_or_default(),
            ];
            (self.take)(Unit {
                line,
                id: id.clone().unwrap_or_default(),
                has_counterpart: false,
                texts: self.labels.iter().cloned().zip(texts).collect(),
            })?;
        }
        Ok(())
    }
}

pub fn read(input: Input, take: Take) -> Result<()> {
    let name = input.name.clone();
    let labels = [
        "en".to_owned(),
        language_of(&name).unwrap_or(TARGET.to_owned()),
    ];
    let (mut catalogue, mut entry) = (
        Catalogue {
            name,
            labels,
            forms: None,
            take,
        },
        Entry::default(),
    );
    for line in input.lines() {
        let (number, line) = line?;
        let line = line.trim();
        let starts_entry = ["#", "msgctxt", "msgid"]
            .iter()
            .any(|start| line.starts_with(start));
        if starts_entry && entry.is_translated() {
            catalogue.finish(std::mem::take(&mut entry))?;
        }
        if let Some(flags) = line.strip_prefix("#,") {
            entry.is_fuzzy |= flags.split(',').any(|flag| flag.trim() == "fuzzy");
        } else if line.starts_with("#~") {
            // The flags before an obsolete entry are its own.
            entry.is_fuzzy = false;
        } else if !(line.is_empty() || line.starts_with('#')) {
            if entry.fields.is_empty() {
                entry.line = number;
            }
            entry
                .add(line)
                .map_err(|fault| fault.at(&catalogue.name, number))?;
        }
    }
    match entry.fields.is_empty() {
        true => Ok(()),
        false => catalogue.finish(entry),
    }
}
