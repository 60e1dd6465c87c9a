//! Two files of units, each with one of the languages: IWSLT's sets, or two catalogues of one program.

use foldhash::HashMap;

use crate::formats::Format;
use crate::input::Input;
use crate::labels::Picker;
use crate::{Error, Fault, Result};

struct Entry {
    line: usize,
    /// The unit's id, and its text in a third language.
    key: (String, String),
    has_counterpart: bool,
    texts: [Option<String>; 2],
}

struct File {
    name: String,
    entries: Vec<Entry>,
    mismatch: Option<Error>,
}

impl File {
    fn read(input: Input, format: Format, languages: [&str; 2]) -> Result<Self> {
        let (name, mut picker, mut entries) =
            (input.name.clone(), Picker::new(&languages), Vec::new());
        format.read(input, &mut |mut unit| {
            let texts = picker
                .take(&mut unit)
                .map_err(|fault| fault.at(&name, unit.line))?;
            let pivot = unit.texts.into_iter().next().unwrap_or_default().1;
            entries.push(Entry {
                line: unit.line,
                key: (unit.id, pivot),
                has_counterpart: unit.has_counterpart,
                texts,
            });
            Ok(())
        })?;
        Ok(Self {
            mismatch: picker.mismatch(&name, "check the languages"),
            name,
            entries,
        })
    }

    fn has(&self, side: usize) -> bool {
        self.entries.iter().any(|entry| entry.texts[side].is_some())
    }
}

/// Returns how many units of the source's file have no translation.
pub fn join(
    [first, second]: [(Input, Format); 2],
    languages: [&str; 2],
    take: &mut dyn FnMut(usize, [String; 2]) -> Result<()>,
) -> Result<usize> {
    let mut files = [
        File::read(first.0, first.1, languages)?,
        File::read(second.0, second.1, languages)?,
    ];
    if !(files[0].has(0) && files[1].has(1)) && (files[0].has(1) || files[1].has(0)) {
        files.reverse();
    }
    let has_keys = |file: &File| {
        file.entries
            .iter()
            .any(|entry| entry.key != Default::default())
    };
    let is_one_language = languages[0] == languages[1];
    let are_sides =
        files.iter().all(has_keys) && !files.iter().all(|file| file.has(0) && file.has(1));
    let sides = [0, usize::from(!is_one_language)];
    if let Some(at) = (0..2).find(|&at| !files[at].has(sides[at]))
        && let Some(mismatch) = files[at].mismatch.take()
    {
        return Err(mismatch);
    }
    let [sources, targets] = files;
    let (names, counts) = (
        [sources.name, targets.name],
        [sources.entries.len(), targets.entries.len()],
    );
    if !are_sides {
        let [first, second] = names;
        return Err(Error::NotTwoSides(first, second));
    }
    if sources.entries.iter().any(|entry| entry.has_counterpart) && counts[0] != counts[1] {
        return Err(Error::Unequal {
            names,
            counts,
            units: "segments",
        });
    }
    // Units with equal keys pair up in their order.
    let (mut translations, mut untranslated) = (HashMap::<_, Vec<_>>::default(), 0);
    for mut entry in targets.entries.into_iter().rev() {
        translations
            .entry(entry.key)
            .or_default()
            .push(entry.texts[sides[1]].take());
    }
    for Entry {
        line,
        key,
        has_counterpart,
        texts: [source, _],
    } in sources.entries
    {
        match (source, translations.get_mut(&key).and_then(Vec::pop)) {
            (_, None) if has_counterpart => {
                return Err(Fault::Unmatched(names[1].clone()).at(&names[0], line));
            }
            (source, Some(target)) if has_counterpart => {
                take(line, [source, target].map(Option::unwrap_or_default))?
            }
            (Some(source), Some(Some(target))) => take(line, [source, target])?,
            _ => untranslated += 1,
        }
    }
    Ok(untranslated)
}
