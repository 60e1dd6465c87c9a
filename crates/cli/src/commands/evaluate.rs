//! `blocks evaluate`: translate a test set, and score the result.

use std::path::PathBuf;

use anyhow::Result;
use blocks_manifest::{Block, Normalization};
use blocks_text::score::{Precision, Score, WordMatches};
use serde::Serialize;

use super::score::{print_leak, print_score};
use crate::data::{Seen, corpus, read_scored_pairs};
use crate::options::{DeviceArgs, ScoreArgs, SearchArgs};
use crate::preset::Preset;
use crate::runs::{Precisions, Runs, TargetWords};
use crate::translator::Translator;
use crate::workspace::Workspace;
use crate::{Global, resolve, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A translator's name, such as `it-de` or `it-de@^1.2`, its folder, or `hf:OWNER/REPO`
    model: String,
    /// A source and a reference file, or one file with both
    #[arg(long, required = true, value_name = "FILE", num_args = 1..=2, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    /// The pairs that it was trained on, which tell the rare words [default: as its run counted them]
    #[arg(long, value_name = "FILE", num_args = 1..=2, action = clap::ArgAction::Set)]
    train: Vec<PathBuf>,
    /// A dictionary, for precision on its words; repeatable [default: that of `compose --dict`]
    #[arg(long, value_name = "FILE")]
    dict: Vec<PathBuf>,
    /// Search and score as this preset does, such as `paper`
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    #[command(flatten)]
    scoring: ScoreArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Scores {
    #[serde(flatten)]
    score: Score,
    #[serde(flatten)]
    precisions: Precisions,
    seen_in_training: usize,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let device = args.device.open()?;
    // A model in a folder needs no workspace, and then nothing is known of what it has seen.
    let workspace = Workspace::find(global).ok();
    let preset = Preset::read(workspace.as_ref(), args.preset.as_deref())?;
    let block = resolve::find_translator(&args.model, global)?;
    let translator = Translator::open(&device, &block)?;
    let [source, target] = translator.languages();
    let pairs = read_scored_pairs(&corpus(&args.test, [source, target])?)?;
    if block.manifest.sample {
        ui::note(
            "this model was trained on the synthetic sample, so its score says nothing about quality",
        );
    }
    let seen = workspace.as_ref().map(|it| Seen::by(it, [&block.manifest]));
    let leak = seen.unwrap_or_default().among(&pairs)?;
    leak.warning("test").into_iter().for_each(ui::warn);
    let writes_commas = (translator
        .model
        .blueprint()
        .decoder
        .vocabulary
        .normalization)
        .contains(&Normalization::RomanianComma);
    if writes_commas && pairs.iter().any(|pair| pair.target.contains(['ş', 'ţ'])) {
        ui::note(
            "references are scored as written: words with ş or ţ cannot match this model's ș and ț",
        );
    }
    let mut words = recorded_words(workspace.as_ref(), &block)?;
    if !args.train.is_empty() {
        let train = read_scored_pairs(&corpus(&args.train, [source, target])?)?;
        words.counts = Some(TargetWords::count(
            train.iter().map(|pair| pair.target.as_str()),
        ));
    }
    if !args.dict.is_empty() {
        words.dictionary = Some(TargetWords::look_up(&pairs, &args.dict, [source, target])?);
    }
    let (count, label) = (ui::count(pairs.len() as u64), block.manifest.label());
    ui::status(
        "Translating",
        format_args!("{count} sentences with {label} on {device}"),
    );
    let scoring = args.scoring.or(&preset).options(Some(target));
    let (translations, score) =
        translator.evaluate(&pairs, args.search.settings(&preset), scoring)?;
    let scored = translations.iter().zip(&pairs);
    let matches = WordMatches::new(scored.map(|(line, pair)| [line.as_str(), &pair.target]));
    let precisions = words.precisions(&matches);
    if global.json {
        return ui::print_json(&Scores {
            score,
            precisions,
            seen_in_training: leak.seen,
        });
    }
    print_score(&score, global)?;
    let (rare, known) = (precisions.rare, words.counts.is_some());
    print_precision("rare", rare, known, "--train SOURCE TARGET")?;
    let (entered, known) = (precisions.dictionary, words.dictionary.is_some());
    print_precision("dictionary", entered, known, "--dict FILE")?;
    print_leak(leak)
}

fn recorded_words(workspace: Option<&Workspace>, block: &Block) -> Result<TargetWords> {
    let runs = workspace.map(Runs::read).transpose()?;
    match runs.as_ref().and_then(|it| it.of(&block.manifest.digest())) {
        Some(run) => TargetWords::read(&run.dir),
        None => Ok(TargetWords::default()),
    }
}

/// `flag` is what makes the words of this kind known.
fn print_precision(
    kind: &str,
    figure: Option<Precision>,
    are_known: bool,
    flag: &str,
) -> Result<()> {
    match figure {
        Some(Precision { precision, words }) => {
            ui::print(format_args!(
                "Precision on {kind} words {precision:.2}  words:{words}"
            ))?;
        }
        None if are_known => ui::note(format_args!("the references have no {kind} words")),
        None => ui::note(format_args!("`{flag}` adds precision on {kind} words")),
    }
    Ok(())
}
