//! The blocks that a sweep's cells lack, made once and before any of them, so that all share them.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::Result;
use blocks_manifest::same_language;
use blocks_text::{Corpus, Pair, read_lines};
use tempfile::NamedTempFile;

use super::cells::Cell;
use super::flags::Flags;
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

/// `cells` are those of `all` whose inputs were found.
pub fn run(
    all: &[Cell],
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
        let languages = inputs.languages();
        let corpora = cell.args.bitext.corpora(&inputs.sources, languages).ok()?;
        let bitext = Bitext::read(
            corpora,
            cell.args.bitext.max_pairs,
            languages,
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
    for (language, Inputs { sources, .. }) in missing(cells) {
        let mut file_of = |text: String| -> Result<String> {
            let mut file = NamedTempFile::new()?;
            file.write_all(text.as_bytes())?;
            let path = file.path().display().to_string();
            files.push(file);
            Ok(path)
        };
        let lines_of = |set: fn(&Bitext) -> &[Pair]| -> String {
            let bitexts = bitexts.iter();
            (bitexts.map(|(languages, it)| side_in(language, *languages, set(it)))).collect()
        };
        // A dev set may have been held out of the training pairs, and so be in no file.
        let mut held_out = lines_of(|it| &it.dev);
        for ([source, target], sets) in &scored {
            let pairs = Vec::from_iter(sets.iter().flat_map(readable_pairs));
            held_out += &side_in(language, [source, target], &pairs);
        }
        let held_out = file_of(held_out)?;
        let mut own = Flags::default().with("data", sources.dir.display().to_string());
        let recipe = Recipe::read(workspace, language, &Preset::default())?;
        if recipe.text.is_empty() && sources.mono(language)?.is_empty() && !names_text {
            ui::note(format_args!(
                "`{language}` is pre-trained on its side of the training pairs; data/mono.{language}.txt would make a better block"
            ));
            own = own.with("text", file_of(lines_of(|it| &it.train))?);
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

/// Whatever can be read of a corpus, even if its sides do not line up.
fn readable_pairs(corpus: &Corpus) -> Vec<Pair> {
    let Corpus::Aligned(source, target) = corpus else {
        return corpus.read().unwrap_or_default();
    };
    let [mut sources, mut targets] = [source, target].map(|it| read_lines(it).unwrap_or_default());
    let count = sources.len().max(targets.len());
    for side in [&mut sources, &mut targets] {
        side.resize(count, String::new());
    }
    let sides = sources.into_iter().zip(targets);
    Vec::from_iter(sides.map(|(source, target)| Pair { source, target }))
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
