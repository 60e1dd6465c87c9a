//! The blocks that a sweep's cells lack, made once and before any of them, so that all share them.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufWriter, Write};

use anyhow::Result;
use blocks_corpus::{Corpus, read_monolingual};
use blocks_manifest::same_language;
use blocks_text::Text;
use tempfile::NamedTempFile;

use super::cells::Cell;
use super::flags::Flags;
use super::reading::Sweep;
use super::workers::{Job, Workers};
use crate::commands::compose::{Inputs, Survey};
use crate::data::{Bitext, Seen};
use crate::preset::Preset;
use crate::recipe::Recipe;
use crate::ui;
use crate::workspace::Workspace;

/// Each language that has no block, with the inputs of the first cell that needs it.
pub fn missing<'a>(cells: &[(&Cell, &'a Inputs)]) -> BTreeMap<&'a str, &'a Inputs> {
    let needs =
        |&(_, inputs): &(_, &'a Inputs)| inputs.missing.iter().map(move |it| (it.as_str(), inputs));
    let separate = cells.iter().filter(|(cell, _)| cell.joint.is_none());
    separate.rev().flat_map(needs).collect()
}

/// Makes the missing languages that are `wanted`, and returns as [`Workers::run`] does. `cells` are
/// those whose inputs were found.
pub fn run(
    sweep: &Sweep,
    cells: &[(&Cell, &Inputs)],
    wanted: impl Fn(&str) -> bool,
    workspace: &Workspace,
    workers: &Workers,
) -> Result<Vec<(usize, anyhow::Error)>> {
    let (all, flags) = (&sweep.cells.all, &sweep.pretrain);
    let mut read = HashSet::new();
    let distinct = cells
        .iter()
        .filter(|(cell, it)| read.insert((&it.texts, cell.args.bitext.max_pairs)));
    // Pairs that cannot be read fail their own cells, with the reason.
    let bitexts = Vec::from_iter(distinct.filter_map(|(cell, inputs)| {
        let languages = inputs.languages();
        let corpora = cell.args.bitext.corpora(&inputs.sources, languages).ok()?;
        let bitext = Bitext::read(
            corpora,
            &cell.args.bitext,
            &inputs.sources.cache,
            &Seen::default(),
        );
        Some((languages, bitext.ok()?))
    }));

    // A cell that fails now may be mended, and would then be scored with these same blocks.
    let (mut survey, mut scored) = (Survey::default(), Vec::new());
    for sets in all
        .iter()
        .flat_map(|it| survey.held_out(&it.args, workspace))
    {
        if !scored.contains(&sets) {
            scored.push(sets);
        }
    }

    let names_text = flags.get("text").or(flags.get("data")).is_some();
    let (mut jobs, mut files) = (Vec::new(), Vec::new());
    for (language, Inputs { sources, .. }) in
        missing(cells).into_iter().filter(|(it, _)| wanted(it))
    {
        let mut file_of = |lines: &mut dyn Iterator<Item = &str>| -> Result<String> {
            let mut file = BufWriter::new(NamedTempFile::new()?);
            for line in lines {
                writeln!(file, "{line}")?;
            }
            let file = file.into_inner()?;
            let path = file.path().display().to_string();
            files.push(file);
            Ok(path)
        };
        // A dev set may have been held out of the training pairs, and so be in no file.
        let mut held_out = Vec::new();
        for (languages, bitext) in &bitexts {
            for side in sides_in(language, *languages) {
                held_out.extend(
                    bitext
                        .dev
                        .iter()
                        .map(|pair| [&pair.source, &pair.target][side].clone()),
                );
            }
        }
        for corpus in scored.iter().flat_map(|(_, sets)| sets) {
            held_out.extend(
                sides_in(language, corpus.languages())
                    .flat_map(|side| readable_lines(corpus, side)),
            );
        }
        let held_out = file_of(&mut held_out.iter().map(String::as_str))?;
        let mut own = Flags::default().with("data", sources.dir.display().to_string());
        let recipe = Recipe::read(workspace, language, &Preset::default())?;
        if recipe.text.is_empty() && sources.mono(language)?.is_empty() && !names_text {
            ui::note(format_args!(
                "`{language}` is pre-trained on its side of the training pairs; data/mono.{language}.txt would make a better block"
            ));
            let sides = (bitexts.iter()).flat_map(|(languages, it)| {
                sides_in(language, *languages).map(|side| &it.train.0[side])
            });
            own = own.with("text", file_of(&mut sides.flat_map(Text::iter))?);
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
    workers.run("Pre-training", &jobs)
}

/// Whatever can be read of a side of a corpus, even if the two do not line up.
fn readable_lines(corpus: &Corpus, side: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |line: &str| {
        lines.push(line.to_owned());
        Ok(())
    };
    if corpus.for_each(|_, sides| add(sides[side])).is_err()
        && let Some(path) = corpus.paths().get(side)
    {
        // The cells that it belongs to report the fault.
        let _ = read_monolingual(path, corpus.languages()[side], add);
    }
    lines
}

fn sides_in(language: &str, languages: [&str; 2]) -> impl Iterator<Item = usize> {
    (0..2).filter(move |&side| same_language(languages[side], language))
}
