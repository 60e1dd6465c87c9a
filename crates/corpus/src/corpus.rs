//! Parallel text: one file with both languages, or a file for each.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use blocks_text::language::normal_tag;
use blocks_text::{Pair, clean, is_variety_of, with_commas_below};

use crate::formats::Format;
use crate::formats::table::{self, Entry};
use crate::input::{Input, with_inputs};
use crate::join::join;
use crate::labels::Picker;
use crate::names::{BILINGUAL, ends_in, extension, language_of};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Corpus {
    /// One, or the source's and then the target's.
    paths: Vec<PathBuf>,
    languages: [String; 2],
}

/// What reading a corpus found, beside its pairs.
#[derive(Debug, Clone, Copy, Default)]
pub struct Read {
    /// Units that lack one of the languages, or whose translation is marked as not done.
    pub unpaired: usize,
}

impl Corpus {
    /// Two paths are source and target, unless their names or their contents say the opposite.
    pub fn new(paths: &[PathBuf], languages @ [source, target]: [&str; 2]) -> Result<Self> {
        if let Some(folder) = paths.iter().find(|path| path.is_dir()) {
            return Err(Error::Folder(folder.clone()));
        }
        let mut paths = paths.to_vec();
        let fit = |at: usize, language| ends_in(&paths[at].to_string_lossy(), language);
        match paths.len() {
            2 if fit(0, target) + fit(1, source) > fit(0, source) + fit(1, target) => {
                paths.reverse()
            }
            1 | 2 => {}
            count => return Err(Error::PathCount(count)),
        }
        Ok(Self {
            paths,
            languages: languages.map(str::to_owned),
        })
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.paths.iter().map(PathBuf::as_path).collect()
    }

    pub fn languages(&self) -> [&str; 2] {
        self.languages.each_ref().map(String::as_str)
    }

    /// A file whose name ends in a language that is not its side's, and that language.
    pub fn misnamed(&self) -> Option<(&Path, String)> {
        let other = |(path, language): (&PathBuf, &String)| {
            let name = path.to_string_lossy();
            language_of(&name).filter(|_| ends_in(&name, language) == 0)
        };
        let named = Vec::from_iter(self.paths.iter().zip(&self.languages).map(other));
        let is_of_lines =
            |path: &PathBuf| !BILINGUAL.contains(&extension(&path.to_string_lossy()).as_str());
        let mut sides = self
            .paths
            .iter()
            .zip(named)
            .filter(|(path, _)| self.paths.len() == 2 && is_of_lines(path));
        sides.find_map(|(path, language)| Some((path.as_path(), language?)))
    }

    /// Gives `take` each pair's line and its two sides, cleaned. At most one side is empty.
    pub fn for_each(&self, mut take: impl FnMut(usize, [&str; 2]) -> Result<()>) -> Result<Read> {
        let spellings = self.languages().map(Spelling::of);
        self.for_each_as_written(|line, [source, target]| {
            take(
                line,
                [&spellings[0].apply(source), &spellings[1].apply(target)],
            )
        })
    }

    /// A dev or test set. A reference keeps its cedillas, so that scores compare with other people's.
    pub fn read_scored(&self) -> Result<Vec<Pair>> {
        let (mut pairs, spelling) = (Vec::new(), Spelling::of(&self.languages[0]));
        self.for_each_as_written(|_, [source, target]| {
            pairs.push(Pair {
                source: spelling.apply(source).into_owned(),
                target: target.to_owned(),
            });
            Ok(())
        })?;
        Ok(pairs)
    }

    fn for_each_as_written(
        &self,
        mut take: impl FnMut(usize, [&str; 2]) -> Result<()>,
    ) -> Result<Read> {
        let languages = self.languages();
        let take =
            &mut |line, [source, target]: [String; 2]| match [&*clean(&source), &*clean(&target)] {
                ["", ""] => Ok(()),
                sides => take(line, sides),
            };
        let unpaired = match &self.paths[..] {
            [first, second] => with_inputs(first, &languages[..1], |mut sources| {
                with_inputs(second, &languages[1..], |mut targets| {
                    read_two([sources.remove(0), targets.remove(0)], languages, take)
                })
            }),
            paths => with_inputs(
                &paths[0],
                &languages,
                |inputs| match <[Input; 2]>::try_from(inputs) {
                    Ok(both) => read_two(both, languages, take),
                    Err(mut only) => read_one(only.remove(0), &languages, take),
                },
            ),
        }?;
        Ok(Read { unpaired })
    }
}

impl fmt::Display for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &Vec::from_iter(self.paths.iter().map(|path| path.display().to_string())).join(" and "),
        )
    }
}

/// What a language's text is changed to, beyond [`clean`].
pub(crate) struct Spelling {
    has_commas_below: bool,
}

impl Spelling {
    pub fn of(language: &str) -> Self {
        Self {
            has_commas_below: is_variety_of(&normal_tag(language), "ro"),
        }
    }

    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.has_commas_below {
            with_commas_below(text)
        } else {
            text.into()
        }
    }
}

type Take<'a> = &'a mut dyn FnMut(usize, [String; 2]) -> Result<()>;

/// A table or a file of units, for one language or two. Returns how many units lack one of them.
pub(crate) fn read_one(input: Input, languages: &[&str], take: Take) -> Result<usize> {
    let (name, mut picker) = (input.name.clone(), Picker::new(languages));
    let (format, mut paired, mut unpaired) = (input.format, 0, 0);
    let mut take_entry = |entry| {
        let (line, texts) = match entry {
            Entry::Sides(line, sides) => (line, sides.map(Some)),
            Entry::Labelled(mut unit) => (
                unit.line,
                picker
                    .take(&mut unit)
                    .map_err(|fault| fault.at(&name, unit.line))?,
            ),
        };
        if texts[..languages.len()].contains(&None) {
            unpaired += 1;
            return Ok(());
        }
        paired += 1;
        take(line, texts.map(Option::unwrap_or_default))
    };
    match format {
        Some(format) => format.read(input, &mut |unit| take_entry(Entry::Labelled(unit))),
        None => table::read(input, Picker::new(languages), &mut take_entry),
    }?;
    let mismatch = (paired == 0)
        .then(|| picker.mismatch(&name, format.map_or("check the languages", Format::hint)));
    mismatch.flatten().map_or(Ok(unpaired), Err)
}

fn read_two([first, second]: [Input; 2], languages: [&str; 2], take: Take) -> Result<usize> {
    let names = [first.name.clone(), second.name.clone()];
    match (first.format, second.format) {
        (Some(one), Some(other)) => join([(first, one), (second, other)], languages, take),
        (None, None) if !names.iter().all(|name| table::is_named_as_one(name)) => align(
            names,
            [&mut first.sentences(), &mut second.sentences()],
            take,
        )
        .map(|()| 0),
        _ => Err(Error::NotTwoSides(first.name, second.name)),
    }
}

type Numbered<'a> = &'a mut dyn Iterator<Item = Result<(usize, String)>>;

/// Blank lines at the end of the longer file do no harm.
fn align(names: [String; 2], [sources, targets]: [Numbered; 2], take: Take) -> Result<()> {
    let (mut counts, mut is_unequal) = ([0; 2], false);
    loop {
        let lines = [sources.next().transpose()?, targets.next().transpose()?];
        for (count, line) in counts.iter_mut().zip(&lines) {
            *count += usize::from(line.is_some());
        }
        match lines {
            [Some((line, source)), Some((_, target))] => take(line, [source, target])?,
            [Some((_, surplus)), None] | [None, Some((_, surplus))] => {
                is_unequal |= !surplus.trim().is_empty()
            }
            [None, None] if is_unequal => {
                return Err(Error::Unequal {
                    names,
                    counts,
                    units: "lines",
                });
            }
            [None, None] => return Ok(()),
        }
    }
}

/// The lines of two plain files, side by side and exactly as they are written.
pub fn aligned_lines(paths: [&Path; 2]) -> Result<[Vec<String>; 2]> {
    let open = |path| {
        let lines = (1..).zip(blocks_text::Lines::open(path)?);
        Result::Ok(lines.map(|(number, line)| Ok((number, line?))))
    };
    let [mut firsts, mut seconds] = [Vec::new(), Vec::new()];
    let names = paths.map(|path| path.display().to_string());
    align(
        names,
        [&mut open(paths[0])?, &mut open(paths[1])?],
        &mut |_, [first, second]| {
            firsts.push(first);
            seconds.push(second);
            Ok(())
        },
    )?;
    Ok([firsts, seconds])
}
