//! `blocks score`: BLEU and chrF of one file against another.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_corpus::aligned_lines;
use blocks_text::score::{Score, score};

use crate::data::Leak;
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
    let [hypotheses, references] = aligned_lines([&args.hypotheses, &args.references])?;
    ensure!(
        !references.is_empty(),
        "there are no lines to score in {} and {}",
        args.hypotheses.display(),
        args.references.display()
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

/// Follows a score that is too good, wherever that goes.
pub fn print_leak(leak: Leak) -> Result<()> {
    (leak.warning("test").into_iter())
        .try_for_each(|warning| ui::print(format_args!("Caveat: {warning}")))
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
