//! TMX, the translation memories' exchange format, from 1.1 to 1.4.

use super::xml::Xml;
use super::{Take, Unit};
use crate::Result;

/// They hold the formatting of the document that a segment came from.
pub const CODES: [&str; 5] = ["bpt", "ept", "it", "ph", "ut"];

pub fn read(xml: &mut Xml, take: Take) -> Result<()> {
    while let Some(element) = xml.child(1)? {
        xml.start_unit();
        if element.name != "tu" {
            continue;
        }
        let (mut unit, mut language) = (
            Unit {
                line: element.line,
                ..Unit::default()
            },
            String::new(),
        );
        while let Some(inner) = xml.child(element.depth)? {
            match inner.name.as_str() {
                "tuv" => inner
                    .get(&["lang"])
                    .unwrap_or_default()
                    .clone_into(&mut language),
                "seg" => unit.texts.push((language.clone(), xml.text(&CODES)?)),
                _ => {}
            }
        }
        take(unit)?;
    }
    Ok(())
}
