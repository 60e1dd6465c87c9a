//! `blocks translate`: a file or standard input to standard output, line for line.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::Result;
use blocks_model::Search;
use blocks_text::Lines;
use serde_json::json;

use crate::options::{DeviceArgs, SearchArgs};
use crate::preset::Preset;
use crate::translator::Translator;
use crate::{Global, resolve, ui};

/// The most lines that are sorted into batches together.
const WINDOW: usize = 8192;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A translator's name, such as `it-de` or `it-de@^1.2`, its folder, or `hf:OWNER/REPO`
    model: String,
    /// Text with one sentence a line [default: standard input]
    file: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let device = args.device.open()?;
    let block = resolve::find_translator(&args.model, global)?;
    let mut lines = match args.file.filter(|file| file.as_os_str() != "-") {
        Some(file) => Lines::open(&file)?,
        None => Lines::new(io::stdin(), "standard input"),
    };
    // Whatever has arrived is translated together: a file in large batches, a typed line at once.
    let (sender, arrived) = mpsc::sync_channel(WINDOW);
    std::thread::spawn(move || lines.try_for_each(|line| sender.send(line).ok()));

    let translator = Translator::open(&device, &block)?;
    let search = Search::new(&translator.model, args.search.settings(&Preset::default()))?;
    if block.manifest.sample {
        ui::note("this model knows only the synthetic sample's few words");
    }
    if block.manifest.is_rough() {
        ui::note(
            "this is a rough translator: it has learned from a dictionary, and from no bitext",
        );
    }
    let mut all = Vec::new();
    for first in &arrived {
        let (mut window, mut fault) = (Vec::new(), Ok(()));
        for line in std::iter::once(first)
            .chain(arrived.try_iter())
            .take(WINDOW)
        {
            fault = line.map(|line| window.push(line));
            if fault.is_err() {
                break;
            }
        }
        let translations = translator.translate(&search, &window)?;
        if global.json {
            all.extend(translations);
        } else if !translations.is_empty() {
            ui::print(translations.join("\n"))?;
        }
        fault?;
    }
    if global.json {
        ui::print_json(&json!({"translations": all}))?;
    }
    Ok(())
}
