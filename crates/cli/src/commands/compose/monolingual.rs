//! The text of one half's language, which pre-training and the bridge learn from.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_manifest::Role;
use blocks_text::{Pair, resemblance};

use super::Args;
use super::wanted::{Wanted, side_of};
use crate::data::{Bitext, Sources};
use crate::recipe::Recipe;
use crate::training::{PretrainingText, read_text};
use crate::workspace::Workspace;

impl Wanted {
    /// Swapped files would spoil the blocks as well as the translator.
    fn check_not_swapped(&self, monolingual: &[String], pairs: &[Pair]) -> Result<()> {
        const CLEAR_LEAD: f64 = 0.2;
        let is_source = self.role == Role::Encoder;
        let [own, other] =
            [is_source, !is_source].map(|side| resemblance(monolingual, &side_of(pairs, side)));
        ensure!(
            other < own + CLEAR_LEAD,
            "the monolingual text for `{}` looks like the {} side of the training pairs\n\
             hint: give the source file or column first, and check the language after each `--mono`",
            self.language,
            if is_source { "target" } else { "source" }
        );
        Ok(())
    }

    /// Those of `--mono`; failing that the recipe's; failing that those found by name.
    pub fn monolingual_files(
        &self,
        workspace: &Workspace,
        args: &Args,
        sources: &Sources,
    ) -> Result<Vec<PathBuf>> {
        let mut files = args.mono.of(&self.language)?;
        let recipe = Recipe::read(workspace, &self.language, &args.training.preset)?;
        if files.is_empty() && sources.admit(workspace, &recipe.text) {
            files = recipe.text;
        }
        if files.is_empty() {
            files = sources.mono(&self.language)?;
        }
        Ok(files)
    }

    /// The lines of `files` and its side of the training pairs, without dev and test sentences.
    pub fn all_text(
        &self,
        files: &[PathBuf],
        sources: &Sources,
        bitext: &Bitext,
    ) -> Result<PretrainingText> {
        let mut held_out = sources.held_out(&self.language)?;
        held_out.extend(bitext.held_out());
        let mut lines = read_text(files)?;
        self.check_not_swapped(&lines, &bitext.train)?;
        lines.extend(self.text(&bitext.train).into_iter().map(str::to_owned));
        Ok(PretrainingText::new(lines, &held_out, sources.is_sample))
    }
}
