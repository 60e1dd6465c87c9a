//! What a dictionary says of the words and phrases of one text.

use blocks_text::{Usage, fold, words};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rust_stemmers::Stemmer;

use crate::spelling::Spelling;
use crate::stems::{stem, stemmer};
use crate::{Dictionary, Information};

/// No sample needs more of one headword's values.
const MOST_VALUES: usize = 64;

#[derive(Debug, Clone)]
pub struct Value {
    pub spelling: Spelling,
    pub weight: f32,
}

/// A headword and one of its values.
pub struct Fact<'a> {
    /// Folded.
    pub headword: String,
    pub value: &'a str,
}

/// One language of a dictionary, and how a text uses it.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub dictionary: &'a Dictionary,
    pub side: usize,
    pub language: &'a str,
    /// Whether a word may match a headword by its stem. `tome` is no form of `Tom`.
    pub has_stems: bool,
    pub usage: &'a Usage,
}

#[derive(Debug, Default)]
pub struct Lexicon {
    /// By folded headword, or by a word of the text that is a form of one.
    places: HashMap<String, u32>,
    entries: Vec<Vec<Value>>,
}

/// How often the rarest word of a folded phrase occurs.
pub fn rarest(usage: &Usage, phrase: &str) -> u64 {
    match usage.count(phrase) {
        0 => words(phrase)
            .into_iter()
            .map(|word| usage.count(&phrase[word]))
            .min()
            .unwrap_or(0),
        count => count,
    }
}

impl<'a> Reading<'a> {
    fn stemmer(self) -> Option<Stemmer> {
        stemmer(self.language).filter(|_| self.has_stems)
    }

    /// The text's inflected words, each with its headword.
    fn inflections(self) -> Vec<(String, String)> {
        let all = self
            .dictionary
            .inflections(self.side)
            .map(|(form, headword)| (fold(form), headword));
        (all.filter(|(form, _)| self.usage.count(form) > 0))
            .map(|(form, headword)| (form, fold(headword)))
            .collect()
    }

    /// The text's words, each with its stem.
    fn stems(self) -> Vec<(&'a str, String)> {
        let (stemmer, words) = (self.stemmer(), Vec::from_iter(self.usage.counts()));
        let stemmed = |(word, _)| Some((word, stem(stemmer.as_ref(), word)?));
        words.into_par_iter().filter_map(stemmed).collect()
    }

    /// Those whose headword may be in the text in some form, in the dictionary's order.
    pub fn facts(self, information: Information) -> Vec<Fact<'a>> {
        let stemmer = self.stemmer();
        let stems = HashSet::from_iter(self.stems().into_iter().map(|(_, stem)| stem));
        let lemmas =
            HashSet::from_iter(self.inflections().into_iter().map(|(_, headword)| headword));
        let is_wanted = |Fact { headword, .. }: &Fact| {
            rarest(self.usage, headword) > 0
                || lemmas.contains(headword)
                || (!headword.contains(' ')
                    && stem(stemmer.as_ref(), headword).is_some_and(|it| stems.contains(&it)))
        };
        let all = Vec::from_iter(self.dictionary.facts(self.side, information));
        let folded = all.into_par_iter().map(|(headword, value)| Fact {
            headword: fold(headword),
            value,
        });
        folded.filter(is_wanted).collect()
    }

    /// Has the facts that `value` makes something of. A word of the text that is no headword gets
    /// the entry of the headword that it is an inflection of, or else of the shortest with its stem.
    pub fn lexicon(
        self,
        facts: &[Fact],
        value: impl Fn(&Fact) -> Option<Value> + Sync + Send,
    ) -> Lexicon {
        let (mut lexicon, mut by_stem) = (Lexicon::default(), HashMap::<String, &str>::default());
        let (values, stemmer): (Vec<_>, _) =
            (facts.par_iter().map(value).collect(), self.stemmer());
        for (Fact { headword, .. }, value) in facts.iter().zip(values) {
            let Some(value) = value else { continue };
            let place = lexicon.find(headword).unwrap_or_else(|| {
                if let Some(stem) = stem(stemmer.as_ref(), headword) {
                    let shortest = by_stem.entry(stem).or_insert(headword);
                    *shortest = std::cmp::min_by_key(*shortest, headword, |it| it.len());
                }
                lexicon.add(headword.clone(), Vec::new())
            });
            let entry = &mut lexicon.entries[place as usize];
            if entry.len() < MOST_VALUES
                && entry
                    .iter()
                    .all(|it| it.spelling.text != value.spelling.text)
            {
                entry.push(value);
            }
        }
        let inflections = self.inflections();
        let inflected = inflections
            .iter()
            .map(|(form, headword)| (form.as_str(), headword.as_str()));
        let stemmed = self
            .stems()
            .into_iter()
            .filter_map(|(word, stem)| Some((word, *by_stem.get(&stem)?)));
        let forms = inflected
            .chain(stemmed)
            .filter_map(|(form, headword)| Some((form, lexicon.find(headword)?)));
        for (form, place) in Vec::from_iter(forms) {
            lexicon.places.entry(form.to_owned()).or_insert(place);
        }
        lexicon
    }
}

impl Lexicon {
    pub fn find(&self, folded: &str) -> Option<u32> {
        self.places.get(folded).copied()
    }

    /// Never empty.
    pub fn values(&self, entry: u32) -> &[Value] {
        &self.entries[entry as usize]
    }

    pub fn values_of(&self, folded: &str) -> &[Value] {
        self.find(folded).map_or(&[], |entry| self.values(entry))
    }

    /// Gives a phrase a new entry. Other forms of it keep the one that they have.
    pub fn add(&mut self, folded: String, values: Vec<Value>) -> u32 {
        let place = self.entries.len() as u32;
        self.entries.push(values);
        self.places.insert(folded, place);
        place
    }
}
