//! The two halves and the text that a `compose` is to use, before any of them is read.

use std::path::Path;

use anyhow::{Result, ensure};
use blocks_manifest::fit::{self, Report, Request};
use blocks_manifest::{Manifest, Role};
use blocks_text::Split;

use super::halves::Wanted;
use super::{Args, Init, again};
use crate::Global;
use crate::data::Sources;
use crate::reference::Reference;
use crate::resolve;
use crate::workspace::Workspace;

pub struct Parts {
    pub wanted: [Wanted; 2],
    pub sources: Sources,
    /// The translator that `--like` names.
    pub original: Option<Manifest>,
}

impl Parts {
    /// With `--like`, this fills in `args`.
    pub fn find(args: &mut Args, workspace: &Workspace, global: &Global) -> Result<Self> {
        let mono = args.mono()?;
        let mono = mono.iter().map(|(_, file)| *file);
        let files: Vec<&Path> = args.bitext.files().chain(mono).collect();
        let sources = Sources::choose(workspace, args.bitext.data.as_deref(), &files)?;
        let find = |like: &String| resolve::find(like, Some(Role::Translator), global);
        let original = args.like.as_ref().map(find).transpose()?;
        if let Some(model) = original.as_ref().map(|found| found.manifest()) {
            again::parent(model, Role::Decoder)?;
            args.take_settings(model)?;
            ensure!(
                model.sample
                    || !sources.is_sample
                    || args.training.max_steps == Some(0)
                    || args.check,
                "{} was trained on real text, which a manifest does not hold\nhint: give the pairs with `--train SOURCE TARGET`",
                model.label()
            );
        }
        let half = |role, text: &Option<String>| -> Result<Wanted> {
            let wanted = match (&original, text.as_deref().unwrap_or_default()) {
                (Some(model), _) => {
                    let parent = again::parent(model.manifest(), role)?;
                    Wanted::exactly(parent, workspace.find_parent(parent, model)?)
                }
                // Where there is a translator `it-de`, that is not Italian as spoken in Germany.
                (None, text) if text.contains('-') && workspace.has_real_block(text)? => {
                    Wanted::resolve(workspace, &Reference::of_block(text)?, role, &sources)?
                }
                (None, text) => Wanted::resolve(workspace, &text.parse()?, role, &sources)?,
            };
            wanted.announce(args.init());
            wanted.mention_passed_over(workspace)?;
            Ok(wanted)
        };
        Ok(Self {
            wanted: [
                half(Role::Encoder, &args.src)?,
                half(Role::Decoder, &args.tgt)?,
            ],
            sources,
            original: original.map(|found| found.manifest().clone()),
        })
    }

    pub fn languages(&self) -> [&str; 2] {
        self.wanted.each_ref().map(|half| half.language.as_str())
    }

    pub fn request(&self, args: &Args) -> Request<'_> {
        let [source_language, target_language] = self.languages().map(Some);
        Request {
            source_language,
            target_language,
            layer: args.layer(),
            sample_data: self.sources.is_sample,
        }
    }

    /// A half that has no block yet is passed over.
    pub fn report(&self, args: &Args) -> Report {
        let [encoder, decoder] = self.wanted.each_ref().map(Wanted::manifest);
        fit::check(encoder, decoder, &self.request(args))
    }

    /// Whether two real blocks are only to be joined, by someone who has no pairs for them.
    pub fn need_no_text(&self, args: &Args) -> Result<bool> {
        let is_real = |half: &Wanted| half.manifest().is_some_and(|block| !block.sample);
        let names_text = args.bitext.data.is_some() || args.bitext.files().next().is_some();
        Ok(args.training.max_steps == Some(0)
            && args.init() == Init::Enc2dec
            && self.wanted.iter().all(is_real)
            && !names_text
            && (self.sources.is_sample
                || (self.sources.corpus(Split::Train, self.languages())?).is_none()))
    }
}
