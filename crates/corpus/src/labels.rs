//! Which of a unit's texts are in the languages that are wanted, by the labels that its file gives them.

use std::collections::BTreeSet;

use blocks_text::language::{naming, normal_tag, recognise};
use foldhash::HashMap;

use crate::formats::Unit;
use crate::places::{Place, place_of, place_of_all, relabel, words_of};
use crate::{Error, Fault};

/// Row numbers, far more often than Indonesian, Norwegian or Ndebele.
const NUMBERING: [&str; 3] = ["id", "no", "nr"];
/// No file has so many kinds of label, and each costs a search of all languages' names.
const MOST_LABELS: usize = 2000;

#[derive(Debug, Clone, Default)]
pub struct Meaning {
    /// For each wanted language, its [`naming`].
    pub fits: [u8; 2],
    /// A normal tag.
    pub language: Option<String>,
    pub place: Option<Place>,
}

pub struct Picker {
    /// One or two.
    pub languages: Vec<String>,
    /// Whether a text labelled as the source is in the second language.
    pub is_turned: bool,
    meanings: HashMap<String, Meaning>,
}

impl Picker {
    pub fn new(languages: &[&str]) -> Self {
        Self {
            languages: languages.iter().map(|&it| it.to_owned()).collect(),
            is_turned: false,
            meanings: HashMap::default(),
        }
    }

    /// Labels are such as `de-DE`, `German text`, `sentence_deu_Latn`, `Source (de)` and `tgt`.
    pub fn meaning(&self, label: &str) -> Meaning {
        const LONGEST_LABEL: usize = 64;
        if label.len() > LONGEST_LABEL || label.ends_with(['.', '!', '?']) {
            return Meaning::default();
        }
        let (all, label) = (words_of(label), label.to_lowercase());
        let rest = Vec::from_iter(
            all.iter()
                .map(String::as_str)
                .filter(|word| place_of(word).is_none()),
        );
        // A sentence may start with `it` or `no`, so a tag has no spaces. `German (Austria)` is German.
        let is_one_tag = label
            .split(' ')
            .any(|part| rest.iter().all(|word| part.contains(word)));
        let whole = is_one_tag.then(|| rest.join("-"));
        let before_brackets = label
            .split_once('(')
            .map(|(before, _)| before.trim().to_owned());
        let mut meaning = Meaning::default();
        for word in whole.into_iter().chain(before_brackets) {
            for (fit, language) in meaning.fits.iter_mut().zip(&self.languages) {
                *fit = naming(&word, language).max(*fit);
            }
            let wanted = (meaning.fits != [0, 0]).then(|| normal_tag(&word));
            let other = || recognise(&word).filter(|_| !NUMBERING.contains(&word.as_str()));
            meaning.language = meaning.language.or_else(other).or(wanted);
        }
        meaning.place = place_of_all(&all);
        meaning
    }

    /// For each wanted language, the place of its text among those with these meanings.
    pub fn choose(&self, meanings: &[&Meaning]) -> Result<[Option<usize>; 2], Fault> {
        let mut chosen = [None; 2];
        // `pt` must leave `pt-BR` to the side that names it exactly.
        for fit in [2, 1] {
            for (side, wanted) in self.languages.iter().enumerate() {
                let is_free = |at: &usize| chosen[side].is_none() && chosen[1 - side] != Some(*at);
                let mut suiting = (0..meanings.len())
                    .filter(is_free)
                    .filter(|&at| meanings[at].fits[side] == fit);
                let Some(first) = suiting.next() else {
                    continue;
                };
                let tag = |at: usize| meanings[at].language.clone().unwrap_or_default();
                if let Some(other) =
                    suiting.find(|&at| meanings[at].language != meanings[first].language)
                {
                    return Err(Fault::TwoVarieties(tag(first), tag(other), wanted.clone()));
                }
                chosen[side] = Some(first);
            }
        }
        // Beside other languages, `source` says where a sentence was found.
        if meanings
            .iter()
            .any(|it| it.language.is_some() && it.fits == [0, 0])
        {
            return Ok(chosen);
        }
        let placed = |place| meanings.iter().position(|it| it.place == Some(place));
        // Beside `text`, likewise.
        let (first, second) = (
            placed(Place::Text).or(placed(Place::Source)),
            placed(Place::Target),
        );
        Ok(match chosen {
            [None, None] if self.is_turned => [second, first],
            [None, None] => [first, second],
            [None, target] => [first.or(second), target],
            [source, None] => [source, second.or(first)],
            both => both,
        })
    }

    /// Takes the wanted texts out of a unit, and leaves the others.
    pub fn take(&mut self, unit: &mut Unit) -> Result<[Option<String>; 2], Fault> {
        relabel(unit);
        for (label, _) in &unit.texts {
            if !self.meanings.contains_key(label) {
                if self.meanings.len() == MOST_LABELS {
                    return Err(Fault::OverLimit {
                        what: "the number of languages and keys",
                        limit: MOST_LABELS.to_string(),
                    });
                }
                self.meanings.insert(label.clone(), self.meaning(label));
            }
        }
        let meanings = Vec::from_iter(unit.texts.iter().map(|(label, _)| &self.meanings[label]));
        let chosen = self.choose(&meanings)?;
        let texts = chosen.map(|at| Some(std::mem::take(&mut unit.texts[at?].1)));
        unit.texts.retain(|(_, text)| !text.is_empty());
        Ok(texts.map(|text| text.filter(|text| !text.trim().is_empty())))
    }

    /// `it and de`.
    pub fn wanted(&self) -> String {
        self.languages.join(" and ")
    }

    /// Why a file with units gave no text, if the reason is its languages.
    pub fn mismatch(&self, name: &str, hint: &'static str) -> Option<Error> {
        let meanings = Vec::from_iter(self.meanings.values());
        let chosen = self.choose(&meanings).ok()?;
        let missing = self
            .languages
            .iter()
            .zip(chosen)
            .filter(|(_, at)| at.is_none());
        let missing = Vec::from_iter(missing.map(|(language, _)| format!("`{language}`")));
        (!missing.is_empty() && !meanings.is_empty()).then(|| Error::OtherLanguages {
            name: name.to_owned(),
            wanted: missing.join(" or "),
            found: listing(self.meanings.keys()),
            hint,
        })
    }
}

/// Some names for a message, each in backquotes.
pub fn listing(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let names = BTreeSet::from_iter(
        names
            .into_iter()
            .map(|name| format!("`{:.60}`", name.as_ref())),
    );
    let more = if names.len() > SHOWN { " and more" } else { "" };
    Vec::from_iter(names.into_iter().take(SHOWN)).join(", ") + more
}
