//! The blocks that a sweep's cells lack, made once and before any of them, so that all share them.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::Result;
use blocks_manifest::same_language;
use blocks_text::Pair;
use tempfile::NamedTempFile;

use super::cells::Cell;
use super::flags::Flags;
use super::workers::{Job, Workers};
use crate::commands::compose::Inputs;
use crate::data::{Bitext, Seen};
use crate::preset::Preset;
use crate::recipe::Recipe;
use crate::ui;
use crate::workspace::Workspace;

/// Each language that has no block, with the inputs of the first cell that needs it.
pub fn missing<'a>(cells: &[(&Cell, &'a Inputs)]) -> BTreeMap<&'a str, &'a Inputs> {
    let needs =
        |&(_, inputs): &(_, &'a Inputs)| inputs.missing.iter().map(move |it| (it.as_str(), inputs));
    cells.iter().rev().flat_map(needs).collect()
}

pub fn run(
    cells: &[(&Cell, &Inputs)],
    flags: &Flags,
    workspace: &Workspace,
    workers: &Workers,
) -> Result<()> {
    let mut read = HashSet::new();
    let distinct = cells
        .iter()
        .filter(|(cell, it)| read.insert((&it.texts, cell.args.bitext.max_pairs)));
    // Pairs that cannot be read fail their own cells, with the reason.
    let bitexts = Vec::from_iter(distinct.filter_map(|(cell, inputs)| {
        let languages = inputs.languages.each_ref().map(String::as_str);
        let bitext = Bitext::read(
            &cell.args.bitext,
            &inputs.sources,
            languages,
            &Seen::default(),
        );
        Some((languages, bitext.ok()?))
    }));

    let names_text = flags.get("text").or(flags.get("data")).is_some();
    let (mut jobs, mut files) = (Vec::new(), Vec::new());
    for (language, Inputs { sources, .. }) in missing(cells) {
        let mut file_of = |set: fn(&Bitext) -> &[Pair]| -> Result<String> {
            let mut file = NamedTempFile::new()?;
            for (languages, bitext) in &bitexts {
                file.write_all(side_in(language, *languages, set(bitext)).as_bytes())?;
            }
            let path = file.path().display().to_string();
            files.push(file);
            Ok(path)
        };
        let held_out = vec![vec![file_of(|it| &it.dev)?], vec![file_of(|it| &it.test)?]];
        let mut own = Flags::default().with("data", sources.dir.display().to_string());
        let recipe = Recipe::read(workspace, language, &Preset::default())?;
        if recipe.text.is_empty() && sources.mono(language)?.is_empty() && !names_text {
            ui::note(format_args!(
                "`{language}` is pre-trained on its side of the training pairs; data/mono.{language}.txt would make a better block"
            ));
            own = own.with("text", file_of(|it| &it.train)?);
        }
        let held_out = Flags::default().with("keep-out", held_out).arguments();
        let own = own.under(flags).with("only-missing", true).arguments();
        jobs.push(Job {
            label: language.to_owned(),
            arguments: [
                vec!["pretrain".to_owned(), language.to_owned()],
                held_out,
                own,
            ]
            .concat(),
        });
    }
    // A language that fails is reported then, and again by the cells that are left without it.
    workers.run("Pre-training", &jobs);
    Ok(())
}

/// The lines of some pairs that are in this language, each with its line feed.
fn side_in(language: &str, languages: [&str; 2], pairs: &[Pair]) -> String {
    let sides = pairs
        .iter()
        .flat_map(|pair| languages.into_iter().zip([&pair.source, &pair.target]));
    let wanted = languages.map(|it| same_language(it, language).then_some(it));
    let lines = sides.filter(|(of, _)| wanted.contains(&Some(of)));
    lines.flat_map(|(_, line)| [line, "\n"]).collect()
}
