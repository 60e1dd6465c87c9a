//! `blocks score`: BLEU and chrF of one file against another.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_text::Corpus;
use blocks_text::score::{Score, score};

use crate::options::ScoreArgs;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Translations, one a line
    hypotheses: PathBuf,
    /// Their references, line for line
    references: PathBuf,
    #[command(flatten)]
    scoring: ScoreArgs,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let files = Corpus::Aligned(args.hypotheses, args.references);
    let pairs = files.read()?.into_iter();
    let (hypotheses, references): (Vec<_>, Vec<_>) =
        pairs.map(|pair| (pair.source, pair.target)).unzip();
    ensure!(
        !references.is_empty(),
        "there are no lines to score in {files}"
    );
    let is_han = |c: char| ('\u{4e00}'..='\u{9fff}').contains(&c);
    let chinese = references
        .iter()
        .filter(|line| line.contains(is_han))
        .count();
    if chinese > references.len() / 2 && !args.scoring.names_tokenizer() {
        ui::warn(
            "the references look Chinese, which `13a` does not split into words; pass `--tokenize zh`",
        );
    }
    print_score(
        &score(&hypotheses, &references, args.scoring.options(None)),
        global,
    )
}

pub fn print_score(score: &Score, global: &Global) -> Result<()> {
    if global.json {
        return ui::print_json(score);
    }
    ui::print(format_args!("BLEU {:.2}  {}", score.bleu, score.signature))?;
    ui::print(format_args!(
        "chrF {:.2}  {}",
        score.chrf, score.chrf_signature
    ))
}
