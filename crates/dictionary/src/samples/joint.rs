//! The text of a joint pre-training, and which of its spans a sample may take.

use std::sync::Arc;

use blocks_text::{Pair, Random, Sample, Sampler, Tokenizer, Usage, fold, is_han, words};
use rayon::prelude::*;

use super::Mix;
use super::markers::{Markers, Task};
use super::objectives::Draft;
use crate::lexicon::{Fact, Lexicon, Reading, Value, rarest};
use crate::phrases::{Phrase, Phrased};
use crate::spelling::Spelling;
use crate::{Coverage, Dictionary, Information, Result};

#[derive(Clone, Copy)]
pub enum JointObjective<'a> {
    Bdlm {
        dictionary: &'a Dictionary,
        information: Information,
        mix: Mix,
    },
    /// Any words are masked.
    Mlm,
    /// Likewise, in both sentences of a pair at once. Text with no translation gets MLM.
    Tlm,
}

#[derive(Default)]
pub struct JointText {
    /// The source is in the first language.
    pub pairs: Vec<Pair>,
    pub monolingual: [Vec<String>; 2],
}

impl JointText {
    /// Those of the pairs first.
    pub fn lines(&self, side: usize) -> Vec<&str> {
        let paired = self
            .pairs
            .iter()
            .map(|pair| [&pair.source, &pair.target][side]);
        paired
            .chain(&self.monolingual[side])
            .map(String::as_str)
            .collect()
    }
}

/// How samples are made, whatever the text.
pub(super) struct Method {
    pub tokenizer: Tokenizer,
    pub markers: Markers,
    /// Empty without a dictionary.
    pub lexicons: [Lexicon; 2],
    pub bdlm: Option<(Information, Mix)>,
    joins_pairs: bool,
    stop_words: [Vec<String>; 2],
    /// In tokens: of a sentence, and of a source or a target.
    longest_sentence: usize,
    pub longest_sample: usize,
}

pub(super) struct Language {
    pub text: Phrased,
    /// By phrase, whether a sample may take it.
    pub is_eligible: Vec<bool>,
}

/// A line's number, in one language or in both.
#[derive(Clone, Copy)]
struct Item {
    side: Option<usize>,
    line: usize,
}

impl Item {
    fn sides(self) -> std::ops::Range<usize> {
        self.side.map_or(0..2, |side| side..side + 1)
    }
}

pub struct Joint {
    method: Arc<Method>,
    languages: [Language; 2],
    items: Vec<Item>,
    /// Of the lines, or of TLM's pairs, those that are left out.
    pub too_long: usize,
    pub unmatched: usize,
}

impl Joint {
    /// `tokenizer` was learned with the [`markers`](super::markers). The coverage is empty without a dictionary.
    pub fn new(
        objective: JointObjective,
        (text, usage): (&JointText, [&Usage; 2]),
        languages: [&str; 2],
        tokenizer: &Tokenizer,
        [longest_sentence, longest_sample]: [usize; 2],
    ) -> Result<(Self, Vec<Coverage>)> {
        let mut method = Method {
            tokenizer: tokenizer.clone(),
            markers: Markers::of(tokenizer),
            lexicons: Default::default(),
            bdlm: None,
            joins_pairs: matches!(objective, JointObjective::Tlm),
            stop_words: usage.map(stop_words),
            longest_sentence,
            longest_sample,
        };
        let mut coverage = Vec::new();
        if let JointObjective::Bdlm {
            dictionary,
            information,
            mix,
        } = objective
        {
            for (side, language) in languages.into_iter().enumerate() {
                let reading = Reading {
                    dictionary,
                    side,
                    language,
                    has_stems: information != Information::Entity,
                    usage: usage[side],
                };
                let facts = reading.facts(information);
                method.lexicons[side] = reading.lexicon(&facts, |fact| {
                    value(fact, information, [usage[side], usage[1 - side]])
                });
                coverage.push(Coverage::of(
                    &text.lines(side),
                    &method.lexicons[side],
                    (reading, information, &facts),
                ));
            }
            Coverage::check(&coverage, information)?;
            method.bdlm = Some((information, mix));
        }
        Ok((Self::with(Arc::new(method), text), coverage))
    }

    /// The same objective on other text, such as a dev set.
    pub fn over(&self, text: &JointText) -> Self {
        Self::with(self.method.clone(), text)
    }

    fn with(method: Arc<Method>, text: &JointText) -> Self {
        let languages = [0, 1].map(|side| {
            let text = Phrased::new(&text.lines(side), &method.lexicons[side]);
            let is_eligible = text
                .phrases
                .iter()
                .map(|phrase| method.may_take(phrase, side))
                .collect();
            Language { text, is_eligible }
        });
        let joined = if method.joins_pairs {
            text.pairs.len()
        } else {
            0
        };
        let mut items = Vec::from_iter((0..joined).map(|line| Item { side: None, line }));
        for (side, language) in languages.iter().enumerate() {
            items.extend((joined..language.text.count()).map(|line| Item {
                side: Some(side),
                line,
            }));
        }
        let has_span = |item: &Item| {
            let mut languages = languages[item.sides()].iter();
            languages.all(|it| {
                it.text
                    .line(item.line)
                    .any(|(number, ..)| it.is_eligible[number])
            })
        };
        let fits = |item: &Item| {
            let length = |language: &Language| -> usize {
                let line = language.text.line(item.line);
                line.map(|(_, phrase, placement)| {
                    phrase.spelling.tokens(&method.tokenizer, placement).len()
                })
                .sum()
            };
            let lengths = Vec::from_iter(languages[item.sides()].iter().map(length));
            lengths
                .iter()
                .all(|&length| length <= method.longest_sentence)
                && lengths.iter().sum::<usize>() + lengths.len() - 1 <= method.longest_sample
        };
        let all = items.len();
        items.retain(has_span);
        let matched = items.len();
        let items: Vec<Item> = items.into_par_iter().filter(fits).collect();
        Self {
            too_long: matched - items.len(),
            unmatched: all - matched,
            method,
            languages,
            items,
        }
    }
}

impl Sampler for Joint {
    fn count(&self) -> usize {
        self.items.len()
    }

    fn sample(&self, at: usize, random: &mut Random) -> Sample {
        let item = self.items[at];
        let task = match (self.method.bdlm, item.side) {
            (Some((_, mix)), _) => mix.draw(random),
            (None, Some(_)) => Task::Mlm,
            (None, None) => Task::Tlm,
        };
        let mut draft = Draft::new(&self.method, task);
        for side in item.sides() {
            draft.add_line(side, &self.languages[side], item.line, random);
        }
        draft.finish()
    }
}

impl Method {
    fn may_take(&self, phrase: &Phrase, side: usize) -> bool {
        if self.bdlm.is_none() {
            return phrase.words > 0;
        }
        let text = &phrase.spelling.text;
        let is_slight = || {
            text.chars().all(char::is_numeric)
                || (text.chars().count() <= 2 && !text.contains(is_han))
                || self.stop_words[side].contains(&fold(text))
        };
        phrase.entry.is_some() && phrase.words > 0 && (phrase.words > 1 || !is_slight())
    }
}

/// The most frequent hundredth of a text's words, and at most 50: no list exists for most languages.
fn stop_words(usage: &Usage) -> Vec<String> {
    let mut words = Vec::from_iter(usage.counts());
    words.sort_unstable_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
    words.truncate((words.len() / 100).min(50));
    words.into_iter().map(|(word, _)| word.to_owned()).collect()
}

/// Many a word is someone's name too, such as `Day` or `高`.
fn is_common_word(headword: &str, usage: &Usage) -> bool {
    let is_lower_case = |word| usage.is_capitalised(&headword[word]) == Some(false);
    headword.chars().count() == 1 || words(headword).into_iter().all(is_lower_case)
}

/// As in the paper, a translation is kept only if it occurs in the other language's text.
fn value(fact: &Fact, information: Information, [own, other]: [&Usage; 2]) -> Option<Value> {
    let spelling = match information {
        Information::Translation if rarest(other, &fold(fact.value)) == 0 => return None,
        Information::Translation => Spelling::as_in(other, fact.value),
        Information::Synonym => Spelling::as_in(own, fact.value),
        Information::Entity if is_common_word(&fact.headword, own) => return None,
        Information::Pos | Information::Definition | Information::Entity => {
            Spelling::new(fact.value)
        }
    };
    Some(Value {
        spelling,
        weight: 1.0,
    })
}
