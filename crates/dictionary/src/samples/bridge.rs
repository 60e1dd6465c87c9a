//! The bridge's samples, for a model whose two sides have their own vocabularies.
//!
//! Target-language text, put word by word into the source language, is restored (RLM), and
//! phrases of source-language text are decoded into their translations (IPLM).

use blocks_text::{
    Batch, Pair, Placement, Random, Sample, Sampler, Sentences, Tokenizer, Usage, fold, is_han,
    split_sentences,
};
use foldhash::HashMap;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::alignment::aligned_phrases;
use crate::lexicon::{Fact, Lexicon, Reading, Value, rarest};
use crate::phrases::Phrased;
use crate::spelling::Spelling;
use crate::{Coverage, Dictionary, Information, Result};

/// RLM's samples for each of IPLM's.
const LINES_A_LOOKUP: usize = 5;
/// The chance that two neighbours change places.
const SWAPPED: f64 = 0.03;
/// The power of a phrase pair's count that is its weight. Rare ones are mostly wrong links.
const SHARPNESS: f32 = 1.5;

pub struct Bridge {
    tokenizers: [Tokenizer; 2],
    /// The most tokens that a source and a target have.
    longest: [usize; 2],
    /// From each language into the other.
    lexicons: [Lexicon; 2],
    /// The distinct phrases of the source language's text that have an entry.
    source_phrases: Vec<(Spelling, u32)>,
    target_text: Phrased,
    targets: Sentences,
    /// How many of the last lines are kept from training.
    held_out: usize,
    /// The target language's sentences that are left out.
    pub too_long: usize,
}

impl Bridge {
    /// `text` has the source language's lines, which may be none, and the target's.
    /// `pairs`, if there are any, tell which translations are the usual ones, and have those that no dictionary lists.
    pub fn new(
        dictionary: &Dictionary,
        (text, usage): ([&[String]; 2], [&Usage; 2]),
        pairs: &[Pair],
        languages: [&str; 2],
        tokenizers: &[Tokenizer; 2],
        longest: [usize; 2],
    ) -> Result<(Self, Vec<Coverage>)> {
        let (mut lexicons, mut coverage) = (<[Lexicon; 2]>::default(), Vec::new());
        for side in (0..2).filter(|&side| !text[side].is_empty()) {
            let reading = Reading {
                dictionary,
                side,
                language: languages[side],
                has_stems: true,
                usage: usage[side],
            };
            let facts = reading.facts(Information::Translation);
            lexicons[side] = weighted(reading, &facts, usage[1 - side]);
            coverage.push(Coverage::of(
                text[side],
                &lexicons[side],
                (reading, Information::Translation, &facts),
            ));
        }
        // The target language's is the one that the bridge cannot do without.
        Coverage::check(
            &coverage[coverage.len().saturating_sub(1)..],
            Information::Translation,
        )?;
        learn_from(pairs, &mut lexicons[1], usage[0]);

        let phrases = Phrased::new(text[0], &lexicons[0]).phrases.into_iter();
        let source_phrases = phrases
            .filter_map(|it| Some((it.spelling, it.entry?)))
            .collect();
        let (lines, targets, too_long) = fitting(text[1], &tokenizers[1], longest[1]);
        let bridge = Self {
            tokenizers: tokenizers.clone(),
            longest,
            target_text: Phrased::new(&lines, &lexicons[1]),
            lexicons,
            source_phrases,
            targets,
            held_out: 0,
            too_long,
        };
        Ok((bridge, coverage))
    }

    /// The target language's lines that it trains on.
    pub fn lines(&self) -> usize {
        self.targets.count() - self.held_out
    }

    /// Takes some lines out of training, and returns their samples as a dev set.
    pub fn hold_out(&mut self, count: usize) -> Batch {
        self.held_out = count;
        let mut random = Random::seed_from_u64(0);
        (self.lines()..self.targets.count())
            .map(|line| self.restore(line, &mut random))
            .collect()
    }

    /// RLM, with every phrase replaced.
    fn restore(&self, line: usize, random: &mut Random) -> Sample {
        let mut parts: Vec<(&Spelling, Placement)> = Vec::new();
        for (_, phrase, placement) in self.target_text.line(line) {
            // Names, numbers and signs are mostly the same in both languages.
            let spelling = phrase.entry.map_or(&phrase.spelling, |entry| {
                draw(self.lexicons[1].values(entry), random)
            });
            if !spelling.text.is_empty() {
                parts.push((spelling, placement));
            }
        }
        for at in 1..parts.len() {
            if parts[at - 1..=at].iter().all(|(it, _)| is_word(&it.text))
                && random.random_bool(SWAPPED)
            {
                parts.swap(at - 1, at);
            }
        }
        let first = self.target_text.line(line).next();
        let is_lower_case =
            first.is_some_and(|(_, it, _)| it.spelling.text.starts_with(char::is_lowercase));
        let (mut source, mut before, tokenizer) = (Vec::new(), "", &self.tokenizers[0]);
        for (spelling, placement) in parts {
            source.extend(match before {
                "" if is_lower_case => spelling.tokens(tokenizer, Placement::First),
                "" => spelling.opening_tokens(tokenizer),
                _ => spelling.tokens(tokenizer, placed(before, &spelling.text, placement)),
            });
            before = &spelling.text;
        }
        self.sample_of(&source, self.targets.get(line))
    }

    /// IPLM, on a phrase alone: an imported encoder may have no token to mark a span with.
    fn look_up(&self, random: &mut Random) -> Sample {
        let (phrase, entry) = self
            .source_phrases
            .choose(random)
            .expect("IPLM has a share only if there are some");
        let translation = draw(self.lexicons[0].values(*entry), random);
        self.sample_of(
            phrase.tokens(&self.tokenizers[0], Placement::First),
            translation.tokens(&self.tokenizers[1], Placement::First),
        )
    }

    fn sample_of(&self, source: &[u32], target: &[u32]) -> Sample {
        let [most_read, most_written] = self.longest;
        (
            &source[..source.len().min(most_read)],
            &target[..target.len().min(most_written)],
        )
            .into()
    }
}

impl Sampler for Bridge {
    fn count(&self) -> usize {
        match self.source_phrases.is_empty() {
            true => self.lines(),
            false => self.lines() + self.lines() / LINES_A_LOOKUP,
        }
    }

    fn sample(&self, at: usize, random: &mut Random) -> Sample {
        match at < self.lines() {
            true => self.restore(at, random),
            false => self.look_up(random),
        }
    }
}

/// The lines that have at most `longest` tokens, their tokens, and how many are left out. A longer
/// line is first split into sentences.
fn fitting<'a>(
    text: &'a [String],
    tokenizer: &Tokenizer,
    longest: usize,
) -> (Vec<&'a str>, Sentences, usize) {
    let (mut lines, mut targets, mut too_long) = (Vec::new(), Sentences::default(), 0);
    for (line, tokens) in text.iter().zip(tokenizer.encode_all(text)) {
        let pieces = match tokens.len() <= longest {
            true => vec![(line.as_str(), tokens)],
            false => Vec::from_iter(
                split_sentences(line)
                    .into_iter()
                    .map(|it| (it, tokenizer.encode(it))),
            ),
        };
        for (piece, tokens) in pieces {
            if tokens.len() <= longest {
                lines.push(piece);
                targets.push(&tokens);
            } else {
                too_long += 1;
            }
        }
    }
    (lines, targets, too_long)
}

/// Weights each translation by how often the other language's text has it. That count is shared
/// among all that it translates, so a common word is seldom drawn for a rare one.
fn weighted(reading: Reading, facts: &[Fact], other: &Usage) -> Lexicon {
    // What is not in the text gets a little, and is drawn if there is nothing else.
    let count = |usage, folded: &str| {
        let words = folded.split(' ').count() as f32;
        (rarest(usage, folded) as f32 + 0.05) / words.powi(3)
    };
    let mut claims = HashMap::<String, f32>::default();
    for fact in facts {
        *claims.entry(fold(fact.value)).or_default() += count(reading.usage, &fact.headword);
    }
    reading.lexicon(facts, |fact| {
        let folded = fold(fact.value);
        Some(Value {
            weight: count(other, &folded) * count(reading.usage, &fact.headword) / claims[&folded],
            spelling: Spelling::as_in(other, fact.value),
        })
    })
}

/// Adds what the pairs translate each target phrase with. The dictionary counts as one more pair.
fn learn_from(pairs: &[Pair], lexicon: &mut Lexicon, source_usage: &Usage) {
    let entry = |(phrase, sources): (String, Vec<(String, f32)>)| {
        let mut values = lexicon.values_of(&phrase).to_vec();
        let total: f32 = values.iter().map(|value| value.weight).sum();
        values.iter_mut().for_each(|value| value.weight /= total);
        values.extend(sources.into_iter().map(|(text, weight)| Value {
            spelling: Spelling::as_in(source_usage, &text),
            weight: weight.powf(SHARPNESS),
        }));
        (phrase, values)
    };
    for (phrase, values) in Vec::from_iter(aligned_phrases(pairs, lexicon).into_iter().map(entry)) {
        lexicon.add(phrase, values);
    }
}

fn draw<'a>(values: &'a [Value], random: &mut Random) -> &'a Spelling {
    let mut left = random.random::<f32>() * values.iter().map(|value| value.weight).sum::<f32>();
    let drawn = values.iter().find(|value| {
        left -= value.weight;
        left < 0.0
    });
    &drawn.unwrap_or(&values[0]).spelling
}

fn is_word(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric)
}

/// How `text` follows `before` in the source language. `original` is how what it replaces did.
fn placed(before: &str, text: &str, original: Placement) -> Placement {
    let is_unspaced =
        |c: char| is_han(c) || matches!(c, '\u{3000}'..='\u{303f}' | '\u{ff01}'..='\u{ff1f}');
    let meets_sign =
        !(before.ends_with(char::is_alphanumeric) && text.starts_with(char::is_alphanumeric));
    let is_joined = text.starts_with(is_unspaced)
        || before.ends_with(is_unspaced)
        || text.starts_with([',', '.', '!', '?', ';', ':'])
        || (before.ends_with(['\'', '’', '-']) && before.contains(char::is_alphabetic))
        || (original == Placement::Joined && meets_sign && !before.ends_with([',', '!', '?', ';']));
    if is_joined {
        Placement::Joined
    } else {
        Placement::Spaced
    }
}
