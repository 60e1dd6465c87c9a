//! FreeDict as dictd serves it: a line with the headword, then its translations, numbered if many.

use std::path::{Path, PathBuf};

use blocks_text::{plain_name, read_lines};
use foldhash::HashMap;

use super::Contents;
use super::gloss::{languages_of_title, without_brackets};
use crate::Information::Pos;
use crate::facts::{Facts, Text};
use crate::information::part_of_speech;
use crate::input::Input;
use crate::{Error, Fault, Result};

const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// For each byte at which an entry starts, whether it is a word's and not about the database.
type Index = HashMap<usize, bool>;

struct Entry {
    headwords: Vec<Text>,
    senses: usize,
}

/// The dictionary that an index belongs to.
pub fn text_beside(index: &Path) -> Option<PathBuf> {
    index
        .extension()
        .filter(|extension| *extension == "index")?;
    let candidates = ["dict.dz", "dict"].map(|extension| index.with_extension(extension));
    candidates.into_iter().find(|path| path.is_file())
}

pub fn recognises(input: &Input) -> bool {
    input.name().ends_with(".dict.dz")
        || input
            .first_entries()
            .take(3)
            .any(|line| line.starts_with("00-database"))
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let index = index_beside(&input.path)?;
    let mut contents = Contents::new("FreeDict (dictd)", [None, None]);
    let title = input.head().find(|line| line.contains("FreeDict"));
    contents.languages = title.map(languages_of_title).unwrap_or_default();

    let (mut entry, mut offset) = (None, 0);
    while let Some(line) = input.next_line()? {
        let start = match &index {
            Some(index) => index.get(&offset).copied(),
            None => pronunciation_in(&line).map(|_| true),
        };
        offset = input.size;
        if let Some(is_word) = start {
            entry = is_word.then(|| Entry::new(&mut contents.facts, &line));
            contents.entries += usize::from(is_word);
        } else if let Some(entry) = &mut entry {
            entry.add(&mut contents.facts, &line);
        }
    }
    Ok(contents)
}

fn index_beside(path: &Path) -> Result<Option<Index>> {
    let stem = plain_name(path)
        .trim_end_matches(".dz")
        .trim_end_matches(".dict");
    let path = path.with_file_name(format!("{stem}.index"));
    if !path.is_file() {
        return Ok(None);
    }
    let parse = |line: &str| {
        let mut cells = line.split('\t');
        let is_word = !cells.next()?.replace('-', "").starts_with("00database");
        let append =
            |offset: usize, digit| offset.checked_mul(64)?.checked_add(DIGITS.find(digit)?);
        Some((cells.next()?.chars().try_fold(0, append)?, is_word))
    };
    let start = |(line, text): (usize, &String)| {
        let fault = Fault::NotOfFormat {
            format: "a dictd index",
            example: "aal<tab>gI<tab>X",
        };
        parse(text).ok_or_else(|| Error::Line {
            path: path.clone(),
            line,
            fault,
        })
    };
    (1..)
        .zip(&read_lines(&path)?)
        .map(start)
        .collect::<Result<_>>()
        .map(Some)
}

/// Where the pronunciation starts, in a line such as `casa /kˈaza/ <n, f>`.
fn pronunciation_in(line: &str) -> Option<usize> {
    let before_grammar = line.split(" <").next()?.trim_end();
    before_grammar
        .find(" /")
        .filter(|_| before_grammar.ends_with('/') && !line.starts_with(' '))
}

impl Entry {
    fn new(facts: &mut Facts, line: &str) -> Self {
        let spelling = &line[..line.find(" /").unwrap_or(line.len())];
        let headwords = facts.add_all([&*without_brackets(spelling)]);
        let grammar = line.split_once('<').map_or("", |(_, grammar)| grammar);
        if let Some(tag) = grammar.split([',', '>']).find_map(part_of_speech) {
            facts.note(0, Pos, &headwords, tag);
        }
        Self {
            headwords,
            senses: 0,
        }
    }

    /// Lines that are neither the first nor the next by number are notes and examples.
    fn add(&mut self, facts: &mut Facts, line: &str) {
        let numbered = line.strip_prefix(&format!("{}. ", self.senses + 1));
        let is_first = self.senses == 0 && !line.is_empty() && !line.starts_with("  ");
        if let Some(translations) = numbered.or(is_first.then_some(line)) {
            self.senses += 1;
            for translation in without_brackets(translations).split([',', ';']) {
                facts.translate(&self.headwords, translation);
            }
        }
    }
}
