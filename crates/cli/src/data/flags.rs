//! The flags that name a run's text.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use blocks_corpus::{Corpus, Split};
use blocks_manifest::{parse_language, same_language};
use clap::{ArgAction, ArgMatches, FromArgMatches};

use super::Sources;
use crate::options::count_within;

#[derive(Debug, Default, clap::Args)]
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
    /// Train on a fixed random sample of this many pairs
    #[arg(long, value_name = "N", value_parser = count_within(1..=u32::MAX.into()))]
    pub max_pairs: Option<usize>,
    /// Also train on pairs that are repeated, untranslated, swapped or of very unequal lengths
    #[arg(long)]
    pub keep_all_pairs: bool,
}

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Data")]
pub struct MonoArgs {
    /// Text in one of the two languages, with one sentence a line, or opus:CORPUS; repeatable
    #[arg(long, num_args = 2, value_names = ["LANG", "FILE"])]
    mono: Vec<PathBuf>,
}

impl MonoArgs {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.mono.iter().skip(1).step_by(2).map(PathBuf::as_path)
    }

    fn texts(&self) -> Result<Vec<(String, &Path)>> {
        let languages = self
            .mono
            .iter()
            .step_by(2)
            .map(|tag| parse_language(&tag.to_string_lossy()));
        languages
            .zip(self.files())
            .map(|(language, file)| Ok((language?, file)))
            .collect()
    }

    /// Refuses text of a third language.
    pub fn check(&self, languages @ [source, target]: [&str; 2]) -> Result<()> {
        for (language, _) in self.texts()? {
            ensure!(
                languages.iter().any(|it| same_language(it, &language)),
                "`--mono {language}` names neither `{source}` nor `{target}`"
            );
        }
        Ok(())
    }

    pub fn of(&self, language: &str) -> Result<Vec<PathBuf>> {
        let named = self
            .texts()?
            .into_iter()
            .filter(|(of, _)| same_language(of, language));
        Ok(named.map(|(_, file)| file.to_owned()).collect())
    }
}

pub struct Corpora {
    pub train: Vec<Corpus>,
    pub dev: Option<Corpus>,
    pub test: Option<Corpus>,
}

/// The files of each `--train`, kept apart, which clap's derive cannot do.
#[derive(Debug, Default)]
struct TrainCorpora(Vec<Vec<PathBuf>>);

impl clap::Args for TrainCorpora {
    fn augment_args(command: clap::Command) -> clap::Command {
        let train = (clap::Arg::new("train").long("train").value_name("FILE"))
            .help(
                "Training pairs: a source and a target file, one file with both, or opus:CORPUS; repeatable",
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

/// The corpus that `files` are, or with none, the one that is found by name.
fn find(
    split: Split,
    files: &[PathBuf],
    sources: &Sources,
    languages: [&str; 2],
) -> Result<Option<Corpus>> {
    match files {
        [] => sources.corpus(split, languages),
        files => super::corpus(files, languages).map(Some),
    }
}

impl BitextArgs {
    /// The dev and the test set, whatever becomes of the other sets.
    pub fn held_out(&self, sources: &Sources, languages: [&str; 2]) -> [Result<Option<Corpus>>; 2] {
        [(Split::Dev, &self.dev), (Split::Test, &self.test)]
            .map(|(split, files)| find(split, files, sources, languages))
    }

    /// Those that the flags name; the others are found by name.
    pub fn corpora(&self, sources: &Sources, languages: [&str; 2]) -> Result<Corpora> {
        let ([source, target], corpora) = (languages, self.corpora_if_any(sources, languages)?);
        ensure!(
            !corpora.train.is_empty(),
            "no training pairs for {source}-{target} in {}\n\
             hint: pass `--train SOURCE TARGET`, or put train.{source}-{target}.{source} and train.{source}-{target}.{target} there",
            sources.describe()
        );
        Ok(corpora)
    }

    /// The same, for a run that can do without training pairs.
    pub fn corpora_if_any(&self, sources: &Sources, languages: [&str; 2]) -> Result<Corpora> {
        let [dev, test] = self.held_out(sources, languages);
        let train =
            |files: &Vec<PathBuf>| find(Split::Train, files, sources, languages).transpose();
        Ok(Corpora {
            train: match self.train.0.as_slice() {
                [] => train(&Vec::new()).into_iter().collect::<Result<_>>()?,
                named => named.iter().filter_map(train).collect::<Result<_>>()?,
            },
            dev: dev?,
            test: test?,
        })
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let train = self.train.0.iter().flatten();
        train
            .chain(&self.dev)
            .chain(&self.test)
            .map(PathBuf::as_path)
    }
}
