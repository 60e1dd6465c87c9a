//! The XML of shared tasks: IWSLT's and WMT's older sets, a language to a file, and WMT's `<dataset>`.

use blocks_text::language::recognise;
use foldhash::HashMap;

use super::xml::{Element, Xml};
use super::{Take, Unit};
use crate::Result;
use crate::names::language_of;
use crate::places::{SOURCE, TARGET};

fn segment_id(document: &str, segment: &Element, count: usize) -> String {
    let id = segment
        .get(&["id"])
        .map_or(count.to_string(), str::to_owned);
    format!("{document}\n{id}")
}

/// Of several sets in one language, which are further references, the first is read.
pub fn read_sets(xml: &mut Xml, root: Element, take: Take) -> Result<()> {
    let (mut next, mut labels, mut document, mut count) =
        (Some(root), Vec::new(), String::new(), 0);
    while let Some(element) = next {
        xml.start_unit();
        match element.name.as_str() {
            name @ ("srcset" | "refset" | "tstset") => {
                let (attribute, place) = if name == "srcset" {
                    ("srclang", SOURCE)
                } else {
                    ("trglang", TARGET)
                };
                // WMT wrote `any`, and left it to the file's name.
                let own = element.get(&[attribute]).filter(|&label| label != "any");
                let own = own.map(|label| recognise(label).unwrap_or(label.to_owned()));
                let label = own
                    .or_else(|| language_of(&xml.name))
                    .unwrap_or(place.to_owned());
                match labels.contains(&label) {
                    true => xml.skip()?,
                    false => labels.push(label),
                }
            }
            "doc" => element
                .get(&["docid"])
                .unwrap_or_default()
                .clone_into(&mut document),
            "seg" => {
                count += 1;
                take(Unit {
                    line: element.line,
                    id: segment_id(&document, &element, count),
                    has_counterpart: true,
                    texts: vec![(labels.last().cloned().unwrap_or_default(), xml.text(&[])?)],
                })?;
            }
            _ => {}
        }
        next = xml.child(1)?;
    }
    Ok(())
}

/// Each document has its source, then its references, and then systems' translations.
pub fn read_dataset(xml: &mut Xml, take: Take) -> Result<()> {
    while let Some(document) = xml.child(1)? {
        xml.start_unit();
        if document.name != "doc" {
            continue;
        }
        let (mut units, mut places) = (Vec::new(), HashMap::default());
        let (mut label, mut count) = (String::new(), 0);
        let name = format!("{:.200}", document.get(&["id"]).unwrap_or_default());
        while let Some(inner) = xml.child(document.depth)? {
            match inner.name.as_str() {
                "src" | "ref" => {
                    (label, count) = (
                        format!("{:.64}", inner.get(&["lang"]).unwrap_or_default()),
                        0,
                    )
                }
                "hyp" | "supplemental" => xml.skip()?,
                "seg" => {
                    count += 1;
                    let id = segment_id(&name, &inner, count);
                    let place = *places.entry(id.clone()).or_insert_with(|| {
                        units.push(Unit {
                            line: inner.line,
                            id,
                            // A source and a reference; a first push would make room for four.
                            texts: Vec::with_capacity(2),
                            ..Unit::default()
                        });
                        units.len() - 1
                    });
                    units[place].texts.push((label.clone(), xml.text(&[])?));
                }
                _ => {}
            }
        }
        units.into_iter().try_for_each(&mut *take)?;
    }
    Ok(())
}
