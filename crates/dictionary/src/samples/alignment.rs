//! Which source words a bitext has for each target word and short phrase. Dictionaries lack
//! articles, endings and word order, and even a few thousand pairs have them.
//!
//! Words are linked by IBM Model 1 in both directions at once, which learns only from the links
//! that the two agree on (Liang et al., 2006), with a leaning to the diagonal.

use std::collections::BTreeMap;
use std::ops::Range;

use blocks_text::{Pair, fold, tidy};
use foldhash::HashMap;

use crate::lexicon::Lexicon;
use crate::phrases::units;

/// Pairs of a source and a target word, over all sentences. More would add little.
const MOST_CELLS: usize = 20_000_000;
const LONGEST_SENTENCE: usize = 80;
const LONGEST_PHRASE: usize = 3;
const ROUNDS: usize = 5;
const LEAST_AGREEMENT: f32 = 0.25;

struct Line {
    text: String,
    units: Vec<Range<usize>>,
    words: Vec<usize>,
}

impl Line {
    fn slice(&self, units: Range<usize>) -> &str {
        &self.text[self.units[units.start].start..self.units[units.end - 1].end]
    }
}

struct Sentence {
    sides: [Line; 2],
    /// `[source words, target words]`: the number of each pair of words.
    cells: Vec<u32>,
}

/// A source word and a target word that occur together.
struct Couple {
    words: [usize; 2],
    /// One if the dictionary has it, or if the two are spelled alike.
    prior: f32,
    links: f32,
}

#[derive(Default)]
struct Aligner {
    sentences: Vec<Sentence>,
    couples: Vec<Couple>,
    /// By side and word.
    occurrences: [Vec<f32>; 2],
}

/// Each folded target phrase, with the source phrases that it was seen with and how often. A
/// source phrase may be empty. `lexicon` leads from the target language into the source.
pub fn aligned_phrases(pairs: &[Pair], lexicon: &Lexicon) -> Vec<(String, Vec<(String, f32)>)> {
    let mut aligner = Aligner::new(pairs, lexicon);
    for _ in 0..ROUNDS {
        let mut links = vec![0.0; aligner.couples.len()];
        for sentence in &aligner.sentences {
            for (&cell, agreement) in sentence.cells.iter().zip(aligner.agreement(sentence)) {
                links[cell as usize] += agreement;
            }
        }
        (aligner.couples.iter_mut().zip(links)).for_each(|(couple, links)| couple.links = links);
    }
    let mut seen = BTreeMap::<String, BTreeMap<&str, f32>>::new();
    for sentence in &aligner.sentences {
        aligner.extract(sentence, |target, source| {
            *seen
                .entry(fold(target))
                .or_default()
                .entry(source)
                .or_default() += 1.0;
        });
    }
    // One sighting may be a loose translation, and a phrase outranks its words.
    seen.retain(|target, sources| units(target).len() == 1 || sources.values().sum::<f32>() > 1.0);
    let owned = |sources: BTreeMap<&str, f32>| {
        Vec::from_iter(
            sources
                .into_iter()
                .map(|(text, count)| (text.to_owned(), count)),
        )
    };
    seen.into_iter()
        .map(|(target, sources)| (target, owned(sources)))
        .collect()
}

impl Aligner {
    fn new(pairs: &[Pair], lexicon: &Lexicon) -> Self {
        let (mut aligner, mut cells_left) = (Self::default(), MOST_CELLS);
        let mut numbers = <[HashMap<String, usize>; 2]>::default();
        let mut couples = HashMap::<[usize; 2], u32>::default();
        // By target word: itself and its translations, folded.
        let mut expected: Vec<Vec<String>> = Vec::new();
        for pair in pairs {
            let mut sides = [&pair.source, &pair.target].map(|text| {
                let text = tidy(text).into_owned();
                Line {
                    units: units(&text),
                    text,
                    words: Vec::new(),
                }
            });
            let [rows, cols] = sides.each_ref().map(|line| line.units.len());
            if rows.max(cols) > LONGEST_SENTENCE || !(1..=cells_left).contains(&(rows * cols)) {
                continue;
            }
            cells_left -= rows * cols;
            let folded = sides.each_ref().map(|line| fold(&line.text));
            for (side, line) in sides.iter_mut().enumerate() {
                for word in line.units.iter().map(|unit| &folded[side][unit.clone()]) {
                    let occurrences = &mut aligner.occurrences[side];
                    let number = *numbers[side].entry(word.to_owned()).or_insert_with(|| {
                        if side == 1 {
                            let translations = lexicon
                                .values_of(word)
                                .iter()
                                .map(|it| fold(&it.spelling.text));
                            expected.push(translations.chain([word.to_owned()]).collect());
                        }
                        occurrences.push(0.0);
                        occurrences.len() - 1
                    });
                    occurrences[number] += 1.0;
                    line.words.push(number);
                }
            }
            let cell = |at: usize| {
                let words = [sides[0].words[at / cols], sides[1].words[at % cols]];
                let number = *couples.entry(words).or_insert_with(|| {
                    let source = &folded[0][sides[0].units[at / cols].clone()];
                    let prior = expected[words[1]].iter().any(|it| it == source).into();
                    aligner.couples.push(Couple {
                        words,
                        prior,
                        links: 0.0,
                    });
                    aligner.couples.len() as u32 - 1
                });
                aligner.couples[number as usize].links += (rows.max(cols) as f32).recip();
                number
            };
            let cells = (0..rows * cols).map(cell).collect();
            aligner.sentences.push(Sentence { sides, cells });
        }
        aligner
    }

    /// For each cell, the product of the chances that its two words choose each other.
    fn agreement(&self, Sentence { sides, cells }: &Sentence) -> Vec<f32> {
        const DIAGONAL: f32 = 2.0;
        const UNLINKED: f32 = 0.02;
        let [rows, cols] = sides.each_ref().map(|line| line.words.len());
        let places = |at: usize| [at / cols, at % cols];
        // A word that has no counterpart is most likely a frequent one.
        let mut totals = [0, 1].map(|side| {
            let share = |&word: &usize| self.occurrences[side][word] / self.sentences.len() as f32;
            Vec::from_iter(sides[side].words.iter().map(|word| UNLINKED * share(word)))
        });
        let score = |(at, &cell): (usize, &u32)| {
            let ([row, col], couple) = (places(at), &self.couples[cell as usize]);
            let distance = (row as f32 + 0.5) / rows as f32 - (col as f32 + 0.5) / cols as f32;
            let weight = (couple.links + couple.prior) * (-DIAGONAL * distance.abs()).exp();
            let scores =
                [1, 0].map(|other| weight / (self.occurrences[other][couple.words[other]] + 1.0));
            totals[0][row] += scores[0];
            totals[1][col] += scores[1];
            scores
        };
        let scores = Vec::from_iter(cells.iter().enumerate().map(score));
        let product = |(at, scores): (usize, [f32; 2])| {
            let [row, col] = places(at);
            scores[0] / totals[0][row] * scores[1] / totals[1][col]
        };
        scores.into_iter().enumerate().map(product).collect()
    }

    /// Whether a word is frequent enough to be grammar, which may well have no counterpart.
    fn is_function_word(&self, side: usize, word: usize) -> bool {
        self.occurrences[side][word] >= (self.sentences.len() as f32 / 200.0).max(5.0)
    }

    /// Reports each short target phrase whose words are linked to a source phrase and to nothing else.
    fn extract<'a>(&self, sentence: &'a Sentence, mut report: impl FnMut(&'a str, &'a str)) {
        let [source, target] = &sentence.sides;
        let cols = target.words.len();
        let agreement = self.agreement(sentence).into_iter().enumerate();
        let links = Vec::from_iter(
            agreement
                .filter(|&(_, it)| it >= LEAST_AGREEMENT)
                .map(|(at, _)| [at / cols, at % cols]),
        );
        let is_linked = |side: usize, at: usize| links.iter().any(|link| link[side] == at);
        let is_spare = |side: usize, at: usize| {
            !is_linked(side, at) && self.is_function_word(side, sentence.sides[side].words[at])
        };
        for span in (0..cols).flat_map(|first| {
            (first + 1..=cols.min(first + LONGEST_PHRASE)).map(move |end| first..end)
        }) {
            if !span.clone().all(|at| is_linked(1, at) || is_spare(1, at)) {
                continue;
            }
            let rows = links
                .iter()
                .filter(|link| span.contains(&link[1]))
                .map(|link| link[0]);
            let Some((mut first, last)) = rows.clone().min().zip(rows.max()) else {
                if span.len() == 1 {
                    report(target.slice(span), "");
                }
                continue;
            };
            let strays =
                |link: &[usize; 2]| (first..=last).contains(&link[0]) && !span.contains(&link[1]);
            if links.iter().any(strays) || last - first > span.len() + 1 {
                continue;
            }
            // An article or a preposition goes with what follows it.
            let is_sign = |at: usize| !source.slice(at..at + 1).starts_with(char::is_alphanumeric);
            let earliest = if is_sign(first) {
                first
            } else {
                first.saturating_sub(2)
            };
            while first > earliest && is_spare(0, first - 1) {
                first -= 1;
            }
            // Not from the middle of `l'acqua`.
            while first < last && is_sign(first) && !is_linked(0, first) {
                first += 1;
            }
            report(target.slice(span), source.slice(first..last + 1));
        }
    }
}
