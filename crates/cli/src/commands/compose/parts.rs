//! The two halves and the text that a `compose` is to use, before any of them is read.

use anyhow::{Result, ensure};
use blocks_corpus::Split;
use blocks_manifest::fit::{self, Report, Request};
use blocks_manifest::{Init, Role};

use super::wanted::Wanted;
use super::{Args, COMMAND};
use crate::Global;
use crate::data::Sources;
use crate::reference::Reference;
use crate::resolve::{self, Found};
use crate::training::Checkpoints;
use crate::workspace::Workspace;

pub struct Parts {
    pub wanted: [Wanted; 2],
    pub sources: Sources,
    /// The translator that `--like` names.
    pub original: Option<Found>,
}

impl Parts {
    /// With `--like`, this fills in `args`.
    pub fn find(args: &mut Args, workspace: &Workspace, global: &Global) -> Result<Self> {
        let sources = args.sources(workspace)?;
        let find = |like: &String| resolve::find(like, Some(Role::Translator), global);
        let original = args.like.as_ref().map(find).transpose()?;
        if let Some(model) = original.as_ref().map(|found| found.manifest()) {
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
        ensure!(
            !(args.baseline && args.init() == Init::Rnd2rnd),
            "`--init rnd2rnd` is the baseline, so `--baseline` has nothing to compare it with"
        );
        args.check_frozen_parts()?;
        let half = |role| match &original {
            Some(model) => Wanted::as_in(workspace, model, role, args.init()),
            None => Wanted::resolve(workspace, args, role, &sources),
        };
        let mut wanted = [half(Role::Encoder)?, half(Role::Decoder)?];
        let name = args.name(wanted.each_ref().map(|half| half.language.as_str()))?;
        let own = Checkpoints::saved_by(workspace, [COMMAND, &name]);
        for half in &mut wanted {
            // What this command pre-trained before it was stopped is resumed with the rest, and so
            // is checked against the settings and the text too.
            let is_language = matches!(
                args.reference(half.role).parse(),
                Ok(Reference::Language(_))
            );
            half.found.take_if(|found| {
                is_language && !args.check && own.contains(&found.manifest().digest())
            });
            half.announce();
            half.mention_passed_over(workspace)?;
        }
        ensure!(
            !args.reverse || wanted.iter().any(Wanted::is_joint),
            "`--reverse` is for a pair's joint blocks, and neither half is one\nhint: swap `--src` and `--tgt`"
        );
        let language = &wanted[0].language;
        ensure!(
            !wanted.iter().any(Wanted::is_joint) || *language != wanted[1].language,
            "these blocks would translate `{language}` into itself\nhint: of A+B, the encoder reads A and the decoder writes B; `--reverse` swaps the two"
        );
        Ok(Self {
            wanted,
            sources,
            original,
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
            origin: args.origin(),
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
            && args.origin() == Init::Enc2dec.into()
            && !args.baseline
            && !args.bridge.is_wanted()
            && self.wanted.iter().all(is_real)
            && !names_text
            && (self.sources.is_sample
                || (self.sources.corpus(Split::Train, self.languages())?).is_none()))
    }
}
