//! FreeDict's TEI XML.

use std::error::Error;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::Contents;
use super::gloss::{languages_of_title, without_brackets};
use crate::Information::{self, Definition, Pos, Synonym, Translation};
use crate::facts::Text;
use crate::information::part_of_speech;
use crate::input::{Feed, Input};
use crate::{Fault, Result};

/// What an element is to the dictionary.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    /// Outside the entries.
    Frame,
    Title,
    Entry,
    /// A part of an entry that only groups others, such as a sense.
    Group,
    Headword,
    Translations,
    Synonyms,
    Fact(Information),
    /// Markup within a headword or a fact.
    Inline,
    /// Examples, notes and the like, with all that they contain.
    Ignored,
}

#[derive(Default)]
struct Document {
    contents: Contents,
    open: Vec<Role>,
    headwords: Vec<Text>,
    text: String,
}

pub fn recognises(input: &Input) -> bool {
    let first = input
        .first_entries()
        .next()
        .unwrap_or_default()
        .trim_start();
    ["<?xml", "<!DOCTYPE", "<!--", "<TEI"]
        .iter()
        .any(|start| first.starts_with(start))
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let mut reader = Reader::from_reader(Feed::new(input));
    let mut document = Document::default();
    document.contents.format = "FreeDict TEI";
    let outcome = document.parse(&mut reader);
    match reader.into_inner().failure {
        Some(failure) => Err(failure),
        None => outcome
            .map(|()| document.contents)
            .map_err(|fault| input.error(fault)),
    }
}

impl Document {
    fn parse(&mut self, reader: &mut Reader<Feed>) -> std::result::Result<(), Fault> {
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            let event = reader.read_event_into(&mut buffer);
            match event.map_err(|cause| Fault::Xml(cause.source().unwrap_or(&cause).to_string()))? {
                Event::Start(element) => self.start(&element)?,
                Event::End(_) => self.end(),
                Event::Text(text) => self.append(&text.xml10_content()),
                Event::CData(text) => self.append(&text.xml10_content()),
                Event::GeneralRef(name) => {
                    // An entity of the document's own DTD is left out.
                    let reference = format!("&{};", name.xml10_content());
                    self.append(&unescape(&reference).unwrap_or_default());
                }
                Event::Eof if self.open.is_empty() => return Ok(()),
                Event::Eof => return Err(Fault::Xml("the file ends inside an element".into())),
                _ => {}
            }
        }
    }

    fn start(&mut self, element: &BytesStart) -> std::result::Result<(), Fault> {
        let name = element.local_name().into_inner();
        let kind = element
            .try_get_attribute("type")
            .ok()
            .flatten()
            .map(|kind| kind.value);
        let Some(parent) = self.open.last() else {
            self.open.push(Role::Frame);
            return match name.starts_with("TEI") {
                true => Ok(()),
                false => Err(Fault::NotTei(name.to_owned())),
            };
        };
        let role = match (parent, name, kind.as_deref()) {
            (Role::Frame, "entry", _) => Role::Entry,
            (Role::Frame, "title", _) if self.contents.languages[0].is_none() => Role::Title,
            (Role::Frame, ..) => Role::Frame,
            (Role::Entry | Role::Group, name, kind) => match (name, kind) {
                ("form", Some("infl")) => Role::Ignored,
                ("form" | "gramGrp" | "sense" | "hom" | "trans", _) => Role::Group,
                ("orth", _) => Role::Headword,
                ("pos", _) | ("gram", Some("pos")) => Role::Fact(Pos),
                ("def", _) => Role::Fact(Definition),
                ("tr", _) => Role::Fact(Translation),
                ("cit", Some("trans" | "translation" | "translationEquivalent")) => {
                    Role::Translations
                }
                ("xr", Some("syn")) => Role::Synonyms,
                _ => Role::Ignored,
            },
            (Role::Translations, "quote", _) => Role::Fact(Translation),
            (Role::Synonyms, "ref", _) => Role::Fact(Synonym),
            (_, "note" | "usg", _) | (Role::Translations | Role::Synonyms | Role::Ignored, ..) => {
                Role::Ignored
            }
            _ => Role::Inline,
        };
        self.open.push(role);
        Ok(())
    }

    fn append(&mut self, text: &str) {
        if let Some(Role::Title | Role::Headword | Role::Fact(_) | Role::Inline) = self.open.last()
        {
            self.text.push_str(text);
        }
    }

    fn end(&mut self) {
        let (facts, text) = (&mut self.contents.facts, &self.text);
        match self.open.pop() {
            Some(Role::Title) => self.contents.languages = languages_of_title(text),
            Some(Role::Headword) => self.headwords.extend(facts.add(&without_brackets(text))),
            Some(Role::Fact(information)) => {
                let value = match information {
                    Pos => part_of_speech(text).unwrap_or_default().into(),
                    Definition => text.into(),
                    _ => without_brackets(text),
                };
                facts.note(0, information, &self.headwords, &value);
            }
            Some(Role::Entry) => {
                self.contents.entries += usize::from(!self.headwords.is_empty());
                self.headwords.clear();
            }
            _ => return,
        }
        self.text.clear();
    }
}
