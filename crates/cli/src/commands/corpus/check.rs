//! `blocks corpus check`: counts, lengths, and the pairs that are not fit to train on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_corpus::{Corpus, DataFolder, Flaw, Sifted, Split};
use blocks_text::{Pair, Text, plain_name};
use clap::ArgAction;
use serde::Serialize;

use super::Named;
use crate::data::{self, Cache, pair_fingerprints, read_scored_pairs, sentences_of};
use crate::workspace::Workspace;
use crate::{Global, ui};

/// How many lines are named for each flaw.
const SHOWN: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    named: Named,
    /// A dev set to look for in it [default: dev.SRC-TGT.… beside train.SRC-TGT.…]
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = ArgAction::Set)]
    dev: Vec<PathBuf>,
    /// A test set, likewise
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = ArgAction::Set)]
    test: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    pairs: usize,
    /// It shows which columns were taken, and in which order.
    first_pair: [String; 2],
    kept: usize,
    #[serde(flatten)]
    flaws: BTreeMap<Flaw, usize>,
    /// The first lines that have each flaw.
    lines: BTreeMap<Flaw, Vec<u32>>,
    sides_swapped: bool,
    unpaired: usize,
    source: Lengths,
    target: Lengths,
    dev_pairs: usize,
    test_pairs: usize,
    /// The test pairs that share a sentence with the dev set.
    dev_test_overlap: usize,
}

#[derive(Serialize)]
struct Lengths {
    words: usize,
    mean_characters: f64,
    median_characters: usize,
    most_characters: usize,
}

impl Lengths {
    fn of(text: &Text) -> Self {
        let (mut words, mut counts) = (0, BTreeMap::<usize, usize>::new());
        for line in text.iter().filter(|line| !line.is_empty()) {
            words += 1 + line.bytes().filter(|&byte| byte == b' ').count();
            *counts.entry(line.chars().count()).or_default() += 1;
        }
        let lines: usize = counts.values().sum();
        let total: usize = counts.iter().map(|(length, count)| length * count).sum();
        let mut sorted = counts
            .iter()
            .flat_map(|(&length, &count)| std::iter::repeat_n(length, count));
        Self {
            words,
            mean_characters: total as f64 / lines.max(1) as f64,
            median_characters: sorted.nth(lines / 2).unwrap_or(0),
            most_characters: counts.last_key_value().map_or(0, |(&length, _)| length),
        }
    }
}

/// The set that `files` are, or with none, the one that lies beside a training set.
fn held_out(split: Split, files: &[PathBuf], train: &Corpus) -> Result<Vec<Pair>> {
    let (first, languages) = (train.paths()[0], train.languages());
    let corpus = match files {
        [] if !plain_name(first).starts_with("train.") => None,
        [] => DataFolder::new(PathBuf::from(".").join(first.with_file_name("")))
            .corpus(split, languages)?,
        files => Some(data::corpus(files, languages)?),
    };
    corpus.as_ref().map_or(Ok(Vec::new()), read_scored_pairs)
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let corpus = args.named.find()?;
    let (dev, test) = (
        held_out(Split::Dev, &args.dev, &corpus)?,
        held_out(Split::Test, &args.test, &corpus)?,
    );
    let scratch = Workspace::find(global).map_or(std::env::temp_dir(), |it| Cache::of(&it).scratch);
    let sifted = Sifted::read(
        std::slice::from_ref(&corpus),
        &sentences_of([&dev, &test]),
        &scratch,
    )?;
    ensure!(
        !sifted.pairs.is_empty(),
        "there is no pair of sentences in {corpus}"
    );
    let first_lines = |flaw| {
        sifted
            .with(Some(flaw))
            .take(SHOWN)
            .map(|at| sifted.lines[at])
            .collect()
    };
    let (in_dev, [sources, targets]) = (sentences_of([&dev]), &sifted.pairs.0);
    let shares = |sides: &[u64; 2]| sides.iter().any(|side| in_dev.contains(side));
    let (source, target) = rayon::join(|| Lengths::of(sources), || Lengths::of(targets));
    let report = Report {
        pairs: sifted.pairs.count(),
        first_pair: sifted.pairs.get(0).map(str::to_owned),
        kept: sifted.with(None).count(),
        flaws: Flaw::ALL
            .map(|flaw| (flaw, sifted.with(Some(flaw)).count()))
            .into(),
        lines: Flaw::ALL.map(|flaw| (flaw, first_lines(flaw))).into(),
        sides_swapped: !sifted.swapped.is_empty(),
        unpaired: sifted.unpaired,
        source,
        target,
        dev_pairs: dev.len(),
        test_pairs: test.len(),
        dev_test_overlap: pair_fingerprints(&test).into_iter().filter(shares).count(),
    };
    if report.sides_swapped {
        ui::warn(data::swapped(&corpus));
    }
    match global.json {
        true => ui::print_json(&report),
        false => report.print(corpus.languages()),
    }
}

impl Report {
    fn print(&self, languages: [&str; 2]) -> Result<()> {
        let count = |number: usize| ui::count(number as u64);
        let mut rows = vec![["Pairs".to_owned(), count(self.pairs), String::new()]];
        for (&flaw, &number) in &self.flaws {
            let label = match flaw {
                Flaw::Empty => "Empty",
                Flaw::Overlap => "Overlap with dev or test",
                Flaw::Untranslated => "Untranslated",
                Flaw::WildRatios => "Wild length ratios",
                Flaw::Swapped => "Swapped",
                Flaw::Duplicates => "Duplicates",
            };
            let lines = Vec::from_iter(self.lines[&flaw].iter().map(u32::to_string)).join(", ");
            let detail = match number {
                0 if flaw == Flaw::Overlap && self.dev_pairs + self.test_pairs == 0 => {
                    "none was found; give `--dev` or `--test`".to_owned()
                }
                0 => String::new(),
                1 => format!("line {lines}"),
                2..=SHOWN => format!("lines {lines}"),
                _ => format!("lines {lines}, …"),
            };
            rows.push([format!("  {label}"), count(number), detail]);
        }
        rows.push([
            "Kept for training".to_owned(),
            count(self.kept),
            String::new(),
        ]);
        for (label, number) in [
            ("Entries with no translation", self.unpaired),
            ("Dev pairs", self.dev_pairs),
            ("Test pairs", self.test_pairs),
            ("  Overlap with dev", self.dev_test_overlap),
        ] {
            rows.extend((number > 0).then(|| [label.to_owned(), count(number), String::new()]));
        }
        for (language, it) in languages.into_iter().zip([&self.source, &self.target]) {
            let detail = format!(
                "sentence length in characters: median {}, mean {:.1}, longest {}",
                count(it.median_characters),
                it.mean_characters,
                count(it.most_characters)
            );
            rows.push([format!("Words in {language}"), count(it.words), detail]);
        }
        ui::print_table(&rows)?;
        let mut sides = languages.into_iter().zip(&self.first_pair);
        sides.try_for_each(|(language, text)| {
            ui::print(format_args!("First in {language}: {text:.200}"))
        })
    }
}
