//! Which side of the pair each column of a file belongs to.

use std::path::Path;

use blocks_text::language::{likeness, normal_tag, pairs_in};
use blocks_text::{Usage, fold, plain_name};

use foldhash::HashSet;

use crate::facts::Facts;
use crate::formats::Contents;
use crate::{Error, Information};

/// The most words of a file that are looked for in the text.
const SAMPLE: usize = 50_000;
/// How many times stronger the evidence for one direction must be than for the other.
const CLEAR_LEAD: f64 = 1.25;

/// The languages that a dictionary is read for, and the user's text in each.
pub struct Pair<'a> {
    given: [&'a str; 2],
    tags: [String; 2],
    usage: [&'a Usage; 2],
}

#[derive(Debug, Clone, Copy)]
pub struct Placement {
    pub is_turned: bool,
    /// Whether each column is in the language of the side that it falls on.
    pub fits: [bool; 2],
}

impl Placement {
    pub const STRAIGHT: Self = Self {
        is_turned: false,
        fits: [true; 2],
    };

    /// The column that serves a side.
    pub fn column(self, side: usize) -> Option<usize> {
        let column = side ^ usize::from(self.is_turned);
        self.fits[column].then_some(column)
    }

    /// The side that a column serves.
    pub fn side(self, column: usize) -> Option<usize> {
        self.fits[column].then_some(column ^ usize::from(self.is_turned))
    }
}

impl<'a> Pair<'a> {
    pub fn new(languages: [&'a str; 2], usage: [&'a Usage; 2]) -> Self {
        Self {
            given: languages,
            tags: languages.map(normal_tag),
            usage,
        }
    }

    /// How like the nearer of the two languages a tag is: see [`likeness`].
    pub fn likeness(&self, tag: &str) -> u8 {
        likeness(tag, &self.tags[0]).max(likeness(tag, &self.tags[1]))
    }

    /// Whether a folded word makes up a thousandth of either text.
    pub fn is_common(&self, word: &str) -> bool {
        (self.usage.iter()).any(|usage| usage.count(word) * 1000 > usage.total())
    }

    /// Goes by what the file states, then by the text, then by the file's name. Languages that
    /// only the name gives, and that are not the pair's, are recorded in `contents`.
    pub fn place(&self, path: &Path, contents: &mut Contents) -> Placement {
        if contents.languages != [None, None] {
            return self.place_stated(&contents.languages);
        }
        let evidence = Evidence::gather(&contents.facts, self.usage);
        let named = pairs_in(plain_name(path))
            .into_iter()
            .map(|tags| tags.map(Some));
        let named = named.map(|tags| (self.place_stated(&tags), tags));
        let is_turned = match named.max_by_key(|(placement, _)| placement.fits == [true; 2]) {
            Some((placement, _)) if placement.fits == [true; 2] => {
                contents.belies_name = evidence.is_turned() == Some(!placement.is_turned);
                placement.is_turned
            }
            Some((placement, tags)) if !evidence.shows_both_languages() => {
                (contents.languages, contents.is_named_only) = (tags, true);
                return placement;
            }
            _ => {
                if let Some(side) =
                    self.missing_side(&contents.facts, evidence.is_turned() == Some(true))
                {
                    contents.misses = Some(self.given[side].to_owned());
                    return Placement {
                        is_turned: false,
                        fits: [false; 2],
                    };
                }
                false
            }
        };
        Placement {
            is_turned: evidence.is_turned().unwrap_or(is_turned),
            fits: [true; 2],
        }
    }

    /// The side whose common words a file lacks, while it has many of the other's.
    fn missing_side(&self, facts: &Facts, is_turned: bool) -> Option<usize> {
        const ENOUGH: usize = 50;
        let found = [0, 1].map(|side| {
            let usage = self.usage[side];
            // Short words are shared by chance, as English and German share `was` and `die`.
            let common = usage
                .counts()
                .filter(|&(word, count)| word.len() > 3 && count * 10_000 > usage.total());
            let mut missing = HashSet::from_iter(common.map(|(word, _)| word));
            let (all, entries) = (
                missing.len(),
                facts.of(side ^ usize::from(is_turned), Information::Translation),
            );
            for (word, translation) in entries.map(|(word, translation)| (fold(word), translation))
            {
                if missing.contains(word.as_str()) && word != fold(translation) {
                    missing.remove(word.as_str());
                }
            }
            (all - missing.len(), all)
        });
        (0..2).find(|&side| {
            let ((own, of_own), (other, of_other)) = (found[side], found[1 - side]);
            other.min(of_own) >= ENOUGH && 5 * own * of_other < other * of_own
        })
    }

    fn place_stated(&self, languages: &[Option<String>; 2]) -> Placement {
        let likenesses = |is_turned: bool| {
            [0, 1].map(|column| {
                let side = &self.tags[column ^ usize::from(is_turned)];
                languages[column].as_ref().map(|tag| likeness(tag, side))
            })
        };
        let total = |is_turned| likenesses(is_turned).into_iter().flatten().sum::<u8>();
        let is_turned = total(true) > total(false);
        let fits = likenesses(is_turned).map(|likeness| likeness.unwrap_or(total(is_turned)) > 0);
        Placement { is_turned, fits }
    }

    pub fn other_languages(&self, path: &Path, contents: &Contents) -> Error {
        if let Some(language) = contents.misses.clone() {
            return Error::OneLanguage {
                path: path.to_owned(),
                language,
            };
        }
        let found: Vec<&str> = contents
            .languages
            .iter()
            .flatten()
            .map(String::as_str)
            .collect();
        let (path, found, expected) = (
            path.to_owned(),
            found.join(" and "),
            self.given.join(" and "),
        );
        match contents.is_named_only {
            true => Error::OtherName {
                path,
                found,
                expected,
            },
            false => Error::OtherLanguages {
                path,
                found,
                expected,
            },
        }
    }
}

/// How well a file's words are found in the text: as it stands, and turned round.
#[derive(Default)]
struct Evidence {
    weight: [f64; 2],
    /// The entries of which a word is found, and of which both are.
    either: [usize; 2],
    both: [usize; 2],
}

impl Evidence {
    fn gather(facts: &Facts, usage: [&Usage; 2]) -> Self {
        use Information::{Definition, Entity, Pos, Synonym, Translation};
        let kinds = [Translation, Pos, Synonym, Definition, Entity];
        let kind = kinds.into_iter().find(|&kind| facts.of(0, kind).len() > 0);
        let entries = facts.of(0, kind.unwrap_or_default());
        let step = entries.len() / SAMPLE + 1;

        let mut evidence = Self::default();
        for (headword, value) in entries.step_by(step) {
            let translation = if kind == Some(Translation) { value } else { "" };
            let entry = [headword, translation].map(fold);
            if entry[0] == entry[1] {
                continue;
            }
            for turn in [0, 1] {
                let counts =
                    [0, 1].map(|column| rarest_count(&entry[column], usage[column ^ turn]));
                // A word of the other language strays into a text only now and then.
                evidence.weight[turn] += counts
                    .iter()
                    .map(|&count| (count as f64).ln_1p())
                    .sum::<f64>();
                evidence.either[turn] += usize::from(counts != [0, 0]);
                evidence.both[turn] += usize::from(!counts.contains(&0));
            }
        }
        evidence
    }

    fn is_turned(&self) -> Option<bool> {
        let [straight, turned] = self.weight;
        (straight.max(turned) > CLEAR_LEAD * straight.min(turned)).then_some(turned > straight)
    }

    /// In a dictionary of the pair, a word of one text often has its translation in the other.
    fn shows_both_languages(&self) -> bool {
        let turn = usize::from(self.weight[1] > self.weight[0]);
        self.both[turn] * 5 > self.either[turn]
    }
}

fn rarest_count(phrase: &str, usage: &Usage) -> u64 {
    let words = phrase
        .split([' ', '-', '\''])
        .filter(|word| !word.is_empty());
    words.map(|word| usage.count(word)).min().unwrap_or(0)
}
