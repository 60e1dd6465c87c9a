//! XLIFF 1.2 and 2.

use super::tmx::CODES;
use super::xml::{Element, Xml};
use super::{Take, Unit};
use crate::Result;
use crate::labels::{SOURCE, TARGET};
use crate::names::language_of;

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
                let texts = labels.iter().cloned().zip(texts(xml, &element)?).collect();
                take(Unit {
                    line: element.line,
                    texts,
                    ..Unit::default()
                })?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The unit's own source and target, and not those of the suggestions within it.
fn texts(xml: &mut Xml, unit: &Element) -> Result<[String; 2]> {
    let [mut source, mut target] = [String::new(), String::new()];
    while let Some(inner) = xml.child(unit.depth)? {
        let is_translated = inner
            .get(&["state"])
            .is_none_or(|state| !UNTRANSLATED.contains(&state));
        match inner.name.as_str() {
            "source" => source = xml.text(&CODES)?,
            "target" if is_translated => target = xml.text(&CODES)?,
            _ => xml.skip()?,
        }
    }
    Ok([source, target])
}
