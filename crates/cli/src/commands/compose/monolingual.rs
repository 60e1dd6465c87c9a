//! The text of one half's language, which pre-training and the bridge learn from.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_corpus::Pairs;
use blocks_manifest::Role;
use blocks_text::resemblance;

use super::Args;
use super::wanted::Wanted;
use crate::data::{Bitext, Monolingual, Sources};
use crate::recipe::Recipe;
use crate::workspace::Workspace;

impl Wanted {
    /// Swapped files would spoil the blocks as well as the translator.
    fn check_not_swapped(&self, monolingual: &Monolingual, pairs: &Pairs) -> Result<()> {
        const CLEAR_LEAD: f64 = 0.2;
        const ENOUGH_BYTES: usize = 1 << 20;
        let (is_source, of_files) = (
            self.role == Role::Encoder,
            monolingual.text.select(0..monolingual.from_files),
        );
        let lines = of_files.spread(ENOUGH_BYTES);
        let [own, other] = [!is_source, is_source]
            .map(|side| resemblance(&lines, &pairs.0[usize::from(side)].spread(ENOUGH_BYTES)));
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

    /// The lines of those files and its side of the training pairs, without dev and test sentences.
    pub fn all_text(
        &self,
        workspace: &Workspace,
        args: &Args,
        (sources, bitext): (&Sources, &Bitext),
    ) -> Result<Monolingual> {
        if let Some(text) = self.monolingual.get() {
            return Ok(text.clone());
        }
        let mut held_out = sources.held_out(&self.language)?;
        held_out.extend(bitext.held_out());
        let (files, own_side) = (
            self.monolingual_files(workspace, args, sources)?,
            self.text(&bitext.train),
        );
        let text = Monolingual::read(
            &files,
            &self.language,
            Some(own_side),
            &held_out,
            &sources.cache,
        )?;
        self.check_not_swapped(&text, &bitext.train)?;
        Ok(self.monolingual.get_or_init(|| text).clone())
    }
}
