//! Compiled gettext catalogues of names, such as those of Debian's iso-codes.

use std::path::Path;

use blocks_text::language::{normal_tag, recognise};
use blocks_text::plain_name;
use encoding_rs::{Encoding, UTF_8};

use super::gloss::without_brackets;
use super::{Concept, Contents, Key};
use crate::Information::Entity;
use crate::{Error, Result};

const MAGIC: u32 = 0x9504_12de;

pub fn recognises(signature: &[u8]) -> bool {
    signature == MAGIC.to_le_bytes() || signature == MAGIC.to_be_bytes()
}

pub fn read(path: &Path, bytes: &[u8]) -> Result<Contents> {
    let damaged = |cause: String| Error::Catalogue {
        path: path.to_owned(),
        cause,
    };
    let messages = messages(bytes)
        .ok_or_else(|| damaged(format!("it is cut off after {} bytes", bytes.len())))?;
    let header = messages.iter().find(|[original, _]| original.is_empty());
    let header = String::from_utf8_lossy(header.map_or(&[], |[_, header]| header));
    let field = |name: &str| {
        header
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
    };

    let encoding = match field("Content-Type:").and_then(|value| value.split_once("charset=")) {
        None | Some((_, "CHARSET")) => UTF_8,
        Some((_, label)) => Encoding::for_label(label.as_bytes())
            .ok_or_else(|| damaged(format!("its charset, {label}, is unknown")))?,
    };
    let name = plain_name(path);
    let language = field("Language:")
        .filter(|tag| !tag.is_empty())
        .map(normal_tag);
    let language = language.or_else(|| name.rsplit('.').nth(1).and_then(recognise));
    let is_of_places = [name, field("Project-Id-Version:").unwrap_or_default()]
        .iter()
        .any(|title| title.contains("iso_3166"));
    let class = if is_of_places { "place" } else { "name" };

    let mut contents = Contents::new("gettext catalogue", [Some("en"), language.as_deref()]);
    contents.key = Some(Key::English);
    for (number, message) in messages.iter().enumerate() {
        if message[0].is_empty() {
            continue;
        }
        let decoded =
            message.map(|text| encoding.decode_without_bom_handling_and_without_replacement(text));
        let [Some(original), Some(translation)] = decoded else {
            return Err(damaged(format!(
                "message {} is not {}",
                number + 1,
                encoding.name()
            )));
        };
        let facts = &mut contents.facts;
        if let Some(english) = facts.add(&without_brackets(singular(&original)))
            && let Some(translated) =
                facts.translate(&[english], &without_brackets(singular(&translation)))
        {
            facts.note(0, Entity, &[english], class);
            facts.note(1, Entity, &[translated], class);
            contents.concepts.push(Concept {
                key: original.into_owned(),
                words: vec![translated],
                ..Concept::default()
            });
            contents.entries += 1;
        }
    }
    Ok(contents)
}

/// Each original and its translation. `None` if any lies beyond the end.
fn messages(bytes: &[u8]) -> Option<Vec<[&[u8]; 2]>> {
    let from_bytes = match bytes.starts_with(&MAGIC.to_le_bytes()) {
        true => u32::from_le_bytes,
        false => u32::from_be_bytes,
    };
    let number = |at: usize| Some(from_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let (count, originals, translations) = (number(8)?, number(12)?, number(16)?);
    let string = |table: usize, index: usize| {
        let (length, start) = (number(table + 8 * index)?, number(table + 8 * index + 4)?);
        bytes.get(start..)?.get(..length)
    };
    (0..count)
        .map(|index| Some([string(originals, index)?, string(translations, index)?]))
        .collect()
}

/// A message may have a context before it, and plural forms after it.
fn singular(message: &str) -> &str {
    let text = message
        .split_once('\u{4}')
        .map_or(message, |(_, text)| text);
    text.split_once('\0').map_or(text, |(singular, _)| singular)
}
