//! How much of a text a dictionary knows, and why that may be almost nothing.

use blocks_text::{fold, tidy};

use crate::lexicon::{Fact, Lexicon, Reading};
use crate::phrases::spans;
use crate::{Error, Information, Result};

const ENOUGH_LINES: usize = 20_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Coverage {
    pub language: String,
    /// Of the running words, from 0 to 1. An entry that only repeats its headword does not count.
    pub share: f64,
    /// All that the dictionary says of the language, of this kind.
    facts: usize,
    /// The share of running words that are headwords, whatever became of their values.
    headword_share: f64,
}

impl Coverage {
    /// `facts` are those that the lexicon was made from.
    pub(crate) fn of(
        lines: &[impl AsRef<str>],
        lexicon: &Lexicon,
        (reading, information, facts): (Reading, Information, &[Fact]),
    ) -> Self {
        let (mut known, mut all) = (0, 0);
        for line in lines
            .iter()
            .step_by(lines.len().div_ceil(ENOUGH_LINES).max(1))
        {
            let line = fold(&tidy(line.as_ref()));
            for span in spans(&line, lexicon) {
                let mut values = span.entry.iter().flat_map(|&entry| lexicon.values(entry));
                let says_more =
                    values.any(|value| fold(&value.spelling.text) != line[span.range.clone()]);
                known += span.words * usize::from(says_more);
                all += span.words;
            }
        }
        let telling = facts
            .iter()
            .filter(|fact| fold(fact.value) != fact.headword);
        let headwords = foldhash::HashSet::from_iter(telling.map(|fact| &fact.headword));
        let occurrences: u64 = headwords.iter().map(|word| reading.usage.count(word)).sum();
        Self {
            language: reading.language.to_owned(),
            share: known as f64 / all.max(1) as f64,
            facts: reading.dictionary.facts(reading.side, information).count(),
            headword_share: occurrences as f64 / reading.usage.total().max(1) as f64,
        }
    }

    /// Refuses a dictionary that knows almost nothing of any of these texts.
    pub(crate) fn check(texts: &[Self], information: Information) -> Result<()> {
        const FEW_FACTS: usize = 2000;
        // Names are rare even where all are known.
        let least = if information == Information::Entity {
            0.001
        } else {
            0.01
        };
        if texts.iter().any(|text| text.share >= least) {
            return Ok(());
        }
        let most_facts = texts.iter().map(|text| text.facts).max().unwrap_or(0);
        let cause = if most_facts == 0 {
            let sources = match information {
                Information::Translation => {
                    "a word list, CC-CEDICT, FreeDict, or the wordnets of both languages"
                }
                Information::Entity => "WordNet, CC-CEDICT or a gettext catalogue of names",
                _ => "WordNet, or the Open Multilingual Wordnet with it",
            };
            format!(
                "it has no `{information}` entries for these languages\nhint: add a dictionary that has, such as {sources}"
            )
        } else if texts.iter().any(|text| text.headword_share >= least) {
            "its headwords are in the text, but their translations are not in the other language's\n\
             hint: check that they are in that language, and in the same script"
                .to_owned()
        } else if most_facts < FEW_FACTS {
            format!(
                "it has only {most_facts} such entries, and the text hardly uses them\nhint: check its languages, or add a general dictionary with another `--dict`"
            )
        } else {
            "most likely its headwords are in another language or script than the text, or are all names or rare terms\n\
             hint: check the languages of both and the columns of a table, or add a general dictionary"
                .to_owned()
        };
        Err(Error::NoCoverage {
            shares: Self::describe(texts),
            cause,
        })
    }

    /// `71.3% of the words in it, 68.0% in de`
    pub fn describe(texts: &[Self]) -> String {
        let share = |(at, text): (usize, &Self)| {
            let what = if at == 0 { " of the words" } else { "" };
            format!("{:.1}%{what} in `{}`", 100.0 * text.share, text.language)
        };
        Vec::from_iter(texts.iter().enumerate().map(share)).join(", ")
    }
}
