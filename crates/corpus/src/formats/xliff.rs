//! XLIFF 1.2 and 2.

use foldhash::HashMap;

use super::tmx::CODES;
use super::xml::{Element, Xml};
use super::{Take, Unit};
use crate::Result;
use crate::names::language_of;
use crate::places::{SOURCE, TARGET};

/// A target in these states is a copy of the source, or a guess.
const UNTRANSLATED: [&str; 2] = ["new", "needs-translation"];

pub fn read(xml: &mut Xml, root: &Element, take: Take) -> Result<()> {
    let by_name = language_of(&xml.name);
    let labels_of = |element: &Element| {
        let source = element
            .get(&["source-language", "srcLang"])
            .or(root.get(&["srcLang"]));
        let target = element
            .get(&["target-language", "trgLang"])
            .or(root.get(&["trgLang"]));
        [
            source.unwrap_or(SOURCE),
            target.or(by_name.as_deref()).unwrap_or(TARGET),
        ]
        .map(str::to_owned)
    };
    let mut labels = labels_of(root);
    while let Some(element) = xml.child(1)? {
        xml.start_unit();
        match element.name.as_str() {
            "file" => labels = labels_of(&element),
            "trans-unit" | "segment" => {
                for texts in segments(xml, &element)? {
                    take(Unit {
                        line: element.line,
                        texts: labels.iter().cloned().zip(texts).collect(),
                        ..Unit::default()
                    })?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// The unit's own source and target, and not those of the suggestions within it. Translation
/// tools mark the sentences of a paragraph, and each is then a pair.
fn segments(xml: &mut Xml, unit: &Element) -> Result<Vec<[String; 2]>> {
    let [mut source, mut segmented, mut target] = [(); 3].map(|()| Marked::default());
    while let Some(inner) = xml.child(unit.depth)? {
        let is_translated = inner
            .get(&["state"])
            .is_none_or(|state| !UNTRANSLATED.contains(&state));
        match inner.name.as_str() {
            "source" => source = Marked::read(xml)?,
            "seg-source" => segmented = Marked::read(xml)?,
            "target" if is_translated => target = Marked::read(xml)?,
            _ => xml.skip()?,
        }
    }
    if segmented.starts.is_empty() || target.starts.is_empty() {
        return Ok(vec![[source.text, target.text]]);
    }
    let translations: HashMap<_, _> = target.sentences().collect();
    let pair = |(id, sentence)| {
        [sentence, translations.get(id).copied().unwrap_or_default()].map(str::to_owned)
    };
    Ok(segmented.sentences().map(pair).collect())
}

#[derive(Default)]
struct Marked {
    text: String,
    /// Each sentence's id, and where it starts.
    starts: Vec<(String, usize)>,
}

impl Marked {
    fn read(xml: &mut Xml) -> Result<Self> {
        let mut starts = Vec::new();
        let text = xml.marked_text(&CODES, |element, at| {
            let id = element
                .get(&["mid"])
                .filter(|_| element.get(&["mtype"]) == Some("seg"));
            starts.extend(id.map(|id| (id.to_owned(), at)));
        })?;
        Ok(Self { text, starts })
    }

    fn sentences(&self) -> impl Iterator<Item = (&str, &str)> {
        let ends = self
            .starts
            .iter()
            .skip(1)
            .map(|(_, start)| *start)
            .chain([self.text.len()]);
        self.starts
            .iter()
            .zip(ends)
            .map(|((id, start), end)| (id.as_str(), &self.text[*start..end]))
    }
}
