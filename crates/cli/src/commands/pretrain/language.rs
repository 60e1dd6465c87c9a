//! The text of `blocks pretrain LANG`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Args;
use crate::data::Sources;
use crate::recipe::Recipe;
use crate::training::JointArgs;
use crate::workspace::Workspace;

/// With the files to read.
pub fn sources(
    workspace: &Workspace,
    args: &Args,
    recipe: &Recipe,
    language: &str,
) -> Result<(Sources, Vec<PathBuf>)> {
    ensure!(
        args.joint == JointArgs::default(),
        "`--dict`, `--information`, `--mix`, `--sample-rate` and `--name` are for a pair of languages\n\
         hint: run `blocks pretrain {language}+LANG`, or give the dictionary to `blocks compose --dict`"
    );
    ensure!(
        args.bitext
            .files()
            .chain(args.mono.files())
            .next()
            .is_none()
            && args.bitext.max_pairs.is_none()
            && !args.bitext.keep_all_pairs,
        "`--train`, `--dev`, `--test`, `--max-pairs`, `--keep-all-pairs` and `--mono` are for a pair of languages\n\
         hint: one language takes `--text FILE` and `--keep-out FILE`"
    );
    let mut files = if args.text.is_empty() {
        &recipe.text
    } else {
        &args.text
    }
    .clone();
    let named = Vec::from_iter(files.iter().map(PathBuf::as_path));
    let sources = Sources::choose(workspace, args.bitext.data.as_deref(), &named)?;
    if files.is_empty() {
        files = sources.mono(language)?;
    }
    ensure!(
        !files.is_empty(),
        "no text for `{language}` in {}\nhint: pass `--text FILE`, or put mono.{language}.txt there",
        sources.describe()
    );
    Ok((sources, files))
}
