//! What word precision needs to know of a translator's target language.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use blocks_corpus::Pairs;
use blocks_dictionary::{Dictionary, Information};
use blocks_text::score::{FrequencyGroup, Precision, RARE_BELOW, WordMatches};
use blocks_text::{Pair, Usage, fold};
use serde::{Deserialize, Serialize};

use super::{read_json_lines, write_json_lines};
use crate::data::LOOKED_UP;

const FILE: &str = "words.json";

/// All words are folded. `None` is what is not known.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TargetWords {
    /// Occurrences on the target side of the training pairs.
    pub counts: Option<BTreeMap<String, u64>>,
    pub dictionary: Option<BTreeSet<String>>,
}

/// A figure is `None` if its words are not known, or if the references have none of them.
#[derive(Debug, Default)]
pub struct Precisions {
    pub rare: Option<Precision>,
    pub dictionary: Option<Precision>,
    pub by_frequency: Vec<FrequencyGroup>,
}

fn usage(pairs: &[Pair], side: fn(&Pair) -> &String) -> Usage {
    Usage::of(&Vec::from_iter(pairs.iter().map(side)))
}

impl TargetWords {
    /// The target language is the dictionary's second.
    pub fn new(train: &Pairs, dictionary: Option<&Dictionary>) -> Self {
        let targets = &train.0[1];
        let fits_memory = targets.lengths().sum::<usize>() <= LOOKED_UP;
        Self {
            counts: fits_memory.then(|| Self::count(targets.iter())),
            dictionary: dictionary.map(Self::entered_in),
        }
    }

    pub fn count<'a>(targets: impl Iterator<Item = &'a str>) -> BTreeMap<String, u64> {
        let usage = Usage::of(&Vec::from_iter(targets));
        let counts = usage.counts();
        counts.map(|(word, count)| (word.into(), count)).collect()
    }

    /// A word that is only part of a phrase is not in the dictionary.
    fn entered_in(dictionary: &Dictionary) -> BTreeSet<String> {
        let headwords = dictionary.facts(1, Information::Translation);
        let words = headwords.filter(|(headword, _)| !headword.contains(' '));
        words.map(|(word, _)| fold(word)).collect()
    }

    /// The words that some dictionaries have, of those in the references of `test`.
    pub fn look_up(
        test: &[Pair],
        dictionaries: &[PathBuf],
        languages: [&str; 2],
    ) -> Result<BTreeSet<String>> {
        let sources = usage(test, |pair| &pair.source);
        let references = usage(test, |pair| &pair.target);
        let dictionary = Dictionary::read(dictionaries, languages, [&sources, &references])?;
        let mut words = Self::entered_in(&dictionary);
        words.retain(|word| references.count(word) > 0);
        Ok(words)
    }

    /// `dir` is a run's folder.
    pub fn save(&self, dir: &Path) -> Result<()> {
        write_json_lines(&dir.join(FILE), &[self])
    }

    /// Nothing is known of a run that recorded no words.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        Ok(match path.is_file() {
            true => read_json_lines(&path)?.pop().unwrap_or_default(),
            false => Self::default(),
        })
    }

    pub fn precisions(&self, matches: &WordMatches) -> Precisions {
        let mut precisions = Precisions::default();
        if let Some(counts) = &self.counts {
            let count = |word: &str| counts.get(word).copied().unwrap_or(0);
            precisions.rare = matches.precision(|word| count(word) < RARE_BELOW);
            precisions.by_frequency = matches.by_frequency(count);
        }
        if let Some(dictionary) = &self.dictionary {
            precisions.dictionary = matches.precision(|word| dictionary.contains(word));
        }
        precisions
    }
}

/// Flat, to stand beside `bleu`, and without the figures that there are not.
impl Serialize for Precisions {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = to.serialize_map(None)?;
        for (figure, key, count_key) in [
            (self.rare, "rare_word_precision", "rare_words"),
            (self.dictionary, "dictionary_precision", "dictionary_words"),
        ] {
            if let Some(Precision { precision, words }) = figure {
                map.serialize_entry(key, &precision)?;
                map.serialize_entry(count_key, &words)?;
            }
        }
        if !self.by_frequency.is_empty() {
            map.serialize_entry("precision_by_frequency", &self.by_frequency)?;
        }
        map.end()
    }
}
