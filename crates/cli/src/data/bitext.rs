//! A run's training, dev and test pairs.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use blocks_text::{Corpus, Pair, Split};
use clap::{ArgAction, ArgMatches, FromArgMatches};

use super::{Fingerprints, Seen, Sources, dev_share, fingerprints};
use crate::ui;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Data")]
pub struct BitextArgs {
    /// A folder with train.SRC-TGT.SRC and the like [default: data/]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    #[command(flatten)]
    train: TrainCorpora,
    /// Validation pairs [default: held out of the training pairs]
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = ArgAction::Set)]
    dev: Vec<PathBuf>,
    /// Pairs to score the finished model on
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = ArgAction::Set)]
    test: Vec<PathBuf>,
}

/// The files of each `--train`, kept apart, which clap's derive cannot do.
#[derive(Debug)]
struct TrainCorpora(Vec<Vec<PathBuf>>);

impl clap::Args for TrainCorpora {
    fn augment_args(command: clap::Command) -> clap::Command {
        let train = (clap::Arg::new("train").long("train").value_name("FILE"))
            .help(
                "Training pairs: a source and a target file, or one tab-separated file; repeatable",
            )
            .num_args(1..=2)
            .action(ArgAction::Append)
            .value_parser(clap::value_parser!(PathBuf));
        command.arg(train)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for TrainCorpora {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let corpora = matches
            .get_occurrences::<PathBuf>("train")
            .into_iter()
            .flatten();
        Ok(Self(
            corpora.map(|files| files.cloned().collect()).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl BitextArgs {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let train = self.train.0.iter().flatten();
        train
            .chain(&self.dev)
            .chain(&self.test)
            .map(PathBuf::as_path)
    }
}

pub struct Bitext {
    pub train: Vec<Pair>,
    pub dev: Vec<Pair>,
    /// As written, since every line counts in a score. Empty if there is no test set.
    pub test: Vec<Pair>,
}

fn has_blank_side(pair: &Pair) -> bool {
    pair.source.trim().is_empty() || pair.target.trim().is_empty()
}

fn pair_fingerprints(pairs: &[Pair]) -> Vec<[u64; 2]> {
    let sides = pairs
        .iter()
        .flat_map(|pair| [pair.source.as_str(), pair.target.as_str()]);
    fingerprints(sides).as_chunks().0.to_vec()
}

/// A dev or test set, which must have something in it.
pub fn read_scored_pairs(corpus: &Corpus) -> Result<Vec<Pair>> {
    let pairs = corpus.read()?;
    ensure!(
        !pairs.iter().all(has_blank_side),
        "there is no pair of sentences in {corpus}"
    );
    Ok(pairs)
}

impl Bitext {
    /// `seen` is what the encoder and the decoder were pre-trained on.
    pub fn read(
        args: &BitextArgs,
        sources: &Sources,
        languages: [&str; 2],
        seen: &[Seen; 2],
    ) -> Result<Self> {
        let [source, target] = languages;
        let find = |split, files: &[PathBuf]| match files {
            [] => sources.corpus(split, languages),
            files => Ok(Some(Corpus::from_paths(files, source, target)?)),
        };
        let corpora = match args.train.0.as_slice() {
            [] => vec![find(Split::Train, &[])?],
            named => named
                .iter()
                .map(|files| find(Split::Train, files))
                .collect::<Result<_>>()?,
        };
        let mut train = Vec::new();
        for corpus in corpora {
            let Some(corpus) = corpus else {
                bail!(
                    "no training pairs for {source}-{target} in {}\n\
                     hint: pass `--train SOURCE TARGET`, or put train.{source}-{target}.{source} and train.{source}-{target}.{target} in data/",
                    sources.dir.display()
                );
            };
            train.extend(corpus.read()?);
        }
        let read = |split, files| {
            find(split, files)?
                .as_ref()
                .map_or(Ok(Vec::new()), read_scored_pairs)
        };
        let mut bitext = Self {
            train,
            dev: read(Split::Dev, &args.dev)?,
            test: read(Split::Test, &args.test)?,
        };

        bitext.dev.retain(|pair| !has_blank_side(pair));
        bitext.leave_out("have a blank side", |train| {
            train.iter().map(has_blank_side).collect()
        })?;
        bitext.leave_out_held_out()?;
        if bitext.dev.is_empty() {
            bitext.hold_out_dev(seen)?;
        }
        Ok(bitext)
    }

    /// The dev and test sentences, of both languages.
    pub fn held_out(&self) -> Fingerprints {
        [&self.dev, &self.test]
            .into_iter()
            .flat_map(|pairs| pair_fingerprints(pairs))
            .flatten()
            .collect()
    }

    fn leave_out(&mut self, reason: &str, find: impl FnOnce(&[Pair]) -> Vec<bool>) -> Result<()> {
        let (before, mut unwanted) = (self.train.len(), find(&self.train).into_iter());
        self.train.retain(|_| unwanted.next() == Some(false));
        ensure!(before > 0, "the training corpus is empty");
        ensure!(
            !self.train.is_empty(),
            "no training pairs are left: all {before} {reason}"
        );
        ui::left_out(before - self.train.len(), "training pairs", reason);
        Ok(())
    }

    fn leave_out_held_out(&mut self) -> Result<()> {
        let held_out = self.held_out();
        let overlaps = |sides: &[u64; 2]| sides.iter().any(|side| held_out.contains(side));
        self.leave_out("share a sentence with the dev or test set", |train| {
            pair_fingerprints(train).iter().map(overlaps).collect()
        })
    }

    /// Takes pairs that no block has seen first. Fingerprints order the rest, so that the choice
    /// depends on neither the seed nor the files' order.
    fn hold_out_dev(&mut self, seen: &[Seen; 2]) -> Result<()> {
        ensure!(
            self.train.len() > 1,
            "one training pair is too few to hold a dev set out of\nhint: add more pairs, or pass `--dev`"
        );
        let sides = pair_fingerprints(&self.train);
        let mut order: Vec<usize> = (0..sides.len()).collect();
        order.sort_by_cached_key(|&at| (was_seen(seen, sides[at]), sides[at]));
        order.dedup_by_key(|at| sides[*at]);
        order.truncate(dev_share(order.len()));
        order.sort_unstable();
        self.dev = order
            .iter()
            .rev()
            .map(|&at| self.train.swap_remove(at))
            .collect();
        ui::note(format_args!(
            "there is no dev set, so {} training pairs are held out as one",
            self.dev.len()
        ));
        self.leave_out_held_out()
    }

    pub fn warn_of_seen(&self, seen: &[Seen; 2]) {
        for (name, pairs, figure) in [("dev", &self.dev, "loss"), ("test", &self.test, "score")] {
            let count = pair_fingerprints(pairs)
                .into_iter()
                .filter(|&sides| was_seen(seen, sides))
                .count();
            if count > 0 {
                ui::warn(format_args!(
                    "the blocks were pre-trained on a sentence of {count} of the {} {name} pairs, so the {name} {figure} is too good",
                    pairs.len()
                ));
            }
        }
    }
}

fn was_seen(seen: &[Seen; 2], sides: [u64; 2]) -> bool {
    seen.iter()
        .zip(sides)
        .any(|(seen, side)| seen.contains(side))
}
