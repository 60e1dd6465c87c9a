//! `blocks evaluate`: translate a test set, and score the result.

use std::path::PathBuf;

use anyhow::Result;
use blocks_manifest::Normalization;
use blocks_text::Corpus;

use super::score::print_score;
use crate::data::{Seen, read_scored_pairs};
use crate::options::{DeviceArgs, ScoreArgs, SearchArgs};
use crate::preset::Preset;
use crate::translator::Translator;
use crate::workspace::Workspace;
use crate::{Global, resolve, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A translator's name, such as `it-de` or `it-de@^1.2`, its folder, or `hf:OWNER/REPO`
    model: String,
    /// A source and a reference file, or one tab-separated file
    #[arg(long, required = true, value_name = "FILE", num_args = 1..=2, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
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

pub fn run(args: Args, global: &Global) -> Result<()> {
    let device = args.device.open()?;
    // A model in a folder needs no workspace, and then nothing is known of what it has seen.
    let workspace = Workspace::find(global).ok();
    let preset = Preset::read(workspace.as_ref(), args.preset.as_deref())?;
    let block = resolve::find_translator(&args.model, global)?;
    let translator = Translator::open(&device, &block)?;
    let [source, target] = translator.languages();
    let pairs = read_scored_pairs(&Corpus::from_paths(&args.test, source, target)?)?;
    if block.manifest.sample {
        ui::note(
            "this model was trained on the synthetic sample, so its score says nothing about quality",
        );
    }
    if let Some(workspace) = &workspace {
        let seen = Seen::by(workspace, [&block.manifest])?;
        seen.warning(&pairs, "test").into_iter().for_each(ui::warn);
    }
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
    let (count, label) = (ui::count(pairs.len() as u64), block.manifest.label());
    ui::status(
        "Translating",
        format_args!("{count} sentences with {label} on {device}"),
    );
    let scoring = args.scoring.or(&preset).options(Some(target));
    let (_, score) = translator.evaluate(&pairs, args.search.settings(&preset), scoring)?;
    print_score(&score, global)
}
