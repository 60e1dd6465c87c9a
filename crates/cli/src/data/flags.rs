//! The flags that name a run's pairs.

use std::path::{Path, PathBuf};

use clap::{ArgAction, ArgMatches, FromArgMatches};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Data")]
pub struct BitextArgs {
    /// A folder with train.SRC-TGT.SRC and the like [default: data/]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    #[command(flatten)]
    pub(super) train: TrainCorpora,
    /// Validation pairs [default: held out of the training pairs]
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = ArgAction::Set)]
    pub(super) dev: Vec<PathBuf>,
    /// Pairs to score the finished model on
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = ArgAction::Set)]
    pub(super) test: Vec<PathBuf>,
}

/// The files of each `--train`, kept apart, which clap's derive cannot do.
#[derive(Debug)]
pub(super) struct TrainCorpora(pub Vec<Vec<PathBuf>>);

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
