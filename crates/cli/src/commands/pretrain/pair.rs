//! The text of `blocks pretrain A+B`.

use anyhow::{Result, ensure};
use blocks_dictionary::JointText;
use blocks_manifest::{check_name, parse_language};

use super::Args;
use crate::data::{
    Bitext, Monolingual, Seen, Sources, dev_share, lines_to_look_up, pairs_to_look_up,
};
use crate::recipe::{Objective, Recipe};
use crate::ui;
use crate::workspace::Workspace;

pub fn sources(
    workspace: &Workspace,
    args: &Args,
    recipe: &Recipe,
    languages: [&str; 2],
) -> Result<Sources> {
    ensure!(
        args.text.is_empty() && recipe.text.is_empty(),
        "`--text` and a recipe's `text` do not say which of the two languages a file is in\nhint: pass `--mono {} FILE`",
        languages[0]
    );
    if let Some(stem) = &args.joint.name {
        check_name(&format!("{stem}-encoder"))?;
        ensure!(
            !stem.contains('/') && parse_language(stem).is_err(),
            "a pair's blocks cannot be named `{stem}`\nhint: choose a name that has no `/` and is not a language's tag, such as `{}-{stem}`",
            languages.join("+")
        );
    }
    args.mono.check(languages)?;
    let files = Vec::from_iter(args.bitext.files().chain(args.mono.files()));
    Sources::choose(workspace, args.bitext.data.as_deref(), &files)
}

/// What to train on, and the dev set. As in the paper, that is the two sides of the training
/// pairs. Text that is only found by name serves where there are none.
pub fn read(
    args: &Args,
    sources: &Sources,
    languages: [&str; 2],
    objective: Objective,
) -> Result<[JointText; 2]> {
    let corpora = args.bitext.corpora_if_any(sources, languages)?;
    let bitext = Bitext::read(corpora, &args.bitext, &sources.cache, &Seen::default())?;
    let has_pairs = !bitext.train.is_empty();
    ensure!(
        has_pairs || objective != Objective::Tlm,
        "the objective `tlm` needs training pairs, and there are none in {}\nhint: pass `--train SOURCE TARGET`",
        sources.describe()
    );
    let mut held_out = bitext.held_out();
    for language in languages {
        held_out.extend(args.held_out(sources, language)?);
    }
    let is_kept = |&at: &usize| {
        !bitext
            .fingerprints
            .iter()
            .any(|side| held_out.contains(&side[at]))
    };
    let kept = bitext
        .train
        .select((0..bitext.train.count()).filter(is_kept));
    ui::left_out(
        bitext.train.count() - kept.count(),
        "training pairs",
        "are to be kept out",
    );
    let mut text = JointText {
        pairs: pairs_to_look_up(&kept),
        ..JointText::default()
    };
    let mut dev = JointText {
        pairs: bitext.dev,
        ..JointText::default()
    };

    for (side, language) in languages.into_iter().enumerate() {
        let (mut files, found) = (args.mono.of(language)?, sources.mono(language)?);
        match (files.is_empty(), found.first()) {
            (true, Some(file)) if has_pairs => ui::note(format_args!(
                "only the training pairs are used for `{language}`; `--mono {language} {}` adds more text",
                file.display()
            )),
            (true, _) => files = found,
            _ => {}
        }
        let mut lines = lines_to_look_up(
            &Monolingual::read(&files, language, None, &held_out, &sources.cache)?.text,
        );
        ensure!(
            !text.pairs.is_empty() || lines.len() > 1,
            "no text for `{language}` in {}\nhint: pass `--train SOURCE TARGET`, or `--mono LANG FILE` for each language",
            sources.describe()
        );
        if dev.pairs.is_empty() {
            dev.monolingual[side] = lines.split_off(lines.len() - dev_share(lines.len()));
        }
        text.monolingual[side] = lines;
    }
    Ok([text, dev])
}
