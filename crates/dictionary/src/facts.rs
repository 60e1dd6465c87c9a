//! What one file says, in its own direction: column 0 has the headwords, column 1 their translations.

use blocks_text::tidy;
use strum::EnumCount;

use crate::Information;

/// A string in [`Facts`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Text(u32);

type Pairs = Vec<[Text; 2]>;

/// The strings lie end to end, and a headword is stored once for all the facts of its entry.
#[derive(Debug, Default)]
pub struct Facts {
    strings: String,
    ends: Vec<usize>,
    /// By column and kind. Translations are kept under column 0 alone.
    pairs: [[Pairs; Information::COUNT]; 2],
    /// Of column 0: a form, and its headword.
    inflections: Pairs,
}

impl Facts {
    /// Stores a string, tidied. `None` if it is blank.
    pub fn add(&mut self, text: &str) -> Option<Text> {
        let tidied = tidy(text);
        if tidied.is_empty() {
            return None;
        }
        // The limit on a file's size keeps the count in range.
        let added = Text(self.ends.len() as u32);
        self.strings.push_str(&tidied);
        self.ends.push(self.strings.len());
        Some(added)
    }

    pub fn add_all<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> Vec<Text> {
        texts
            .into_iter()
            .filter_map(|text| self.add(text))
            .collect()
    }

    /// Says `value` of each of the headwords, and returns it as stored.
    pub fn note(
        &mut self,
        column: usize,
        information: Information,
        headwords: &[Text],
        value: &str,
    ) -> Option<Text> {
        let value = self.add(value)?;
        let pairs = headwords.iter().map(|&headword| [headword, value]);
        self.pairs[column][information as usize].extend(pairs);
        Some(value)
    }

    pub fn translate(&mut self, headwords: &[Text], translation: &str) -> Option<Text> {
        self.note(0, Information::Translation, headwords, translation)
    }

    /// Makes each word a synonym of the others.
    pub fn equate(&mut self, words: &[Text]) {
        for &word in words {
            let others = words.iter().filter(|&&other| other != word);
            self.pairs[0][Information::Synonym as usize].extend(others.map(|&other| [word, other]));
        }
    }

    pub fn inflect(&mut self, form: Text, headword: Text) {
        if self.text(form) != self.text(headword) {
            self.inflections.push([form, headword]);
        }
    }

    pub fn text(&self, Text(index): Text) -> &str {
        let index = index as usize;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.strings[start..self.ends[index]]
    }

    pub fn of(
        &self,
        column: usize,
        information: Information,
    ) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let (kept_under, headword) = match information {
            Information::Translation => (0, column),
            _ => (column, 0),
        };
        let pairs = self.pairs[kept_under][information as usize].iter();
        pairs.map(move |pair| (self.text(pair[headword]), self.text(pair[1 - headword])))
    }

    pub fn inflections(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.inflections.iter()).map(|&[form, headword]| (self.text(form), self.text(headword)))
    }

    /// Whether anything but a translation is said of the headwords.
    pub fn describes_headwords(&self) -> bool {
        let [_translations, others @ ..] = &self.pairs[0];
        others
            .iter()
            .chain([&self.inflections])
            .any(|pairs| !pairs.is_empty())
    }
}
