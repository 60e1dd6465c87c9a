//! What `--src` or `--tgt` asks for, and the block that it means.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use blocks_corpus::Pairs;
use blocks_manifest::{Init, Manifest, Role, Side, same_language};
use blocks_text::Text;

use super::Args;
use crate::data::{Monolingual, Sources};
use crate::reference::{Reference, languages_of};
use crate::resolve::{Found, listing};
use crate::ui;
use crate::workspace::Workspace;

pub struct Wanted {
    /// The half of the translator.
    pub role: Role,
    init: Init,
    pub language: String,
    /// `None` if the language has no block yet.
    pub found: Option<Found>,
    /// What the block must turn out to have, once it is pulled.
    pub digest: Option<String>,
    /// Its language's text, once that has been read.
    pub monolingual: OnceCell<Monolingual>,
}

impl Wanted {
    pub fn resolve(
        workspace: &Workspace,
        args: &Args,
        role: Role,
        sources: &Sources,
    ) -> Result<Self> {
        let (text, init) = (args.reference(role), args.init());
        let text = &match languages_of(text).as_deref() {
            Ok([first, second]) => format!("{first}+{second}-{}", init.block_role(role)),
            _ => text.to_owned(),
        };
        // Where there is a translator `it-de`, that is not Italian as spoken in Germany.
        let reference = match text.contains('-') && workspace.has_real_block(text)? {
            true => Reference::of_block(text)?,
            false => text.parse()?,
        };
        let found = workspace.resolve(&reference, init.block_role(role), sources.is_sample)?;
        let language = match (reference, &found) {
            (Reference::Language(language), _) => language,
            (_, Some(found)) => match side_for(found.manifest(), role) {
                Side {
                    pair: Some(pair), ..
                } => pair[usize::from((role == Role::Decoder) != args.reverse)].clone(),
                side => side.language.clone(),
            },
            (_, None) => unreachable!("only a language resolves to no block"),
        };
        Ok(Self {
            role,
            init,
            language,
            found,
            digest: None,
            monolingual: OnceCell::new(),
        })
    }

    /// The parent that a translator has for this half, if it has one.
    pub fn as_in(workspace: &Workspace, model: &Found, role: Role, init: Init) -> Result<Self> {
        let manifest = model.manifest();
        let parent = manifest.parents.iter().find(|parent| parent.role == role);
        ensure!(
            parent.is_some() || init.parent_role(role).is_none(),
            "the {role} of {} came from no block, and `--init {init}` needs one\nhint: use `--src` and `--tgt`",
            manifest.label()
        );
        Ok(Self {
            role,
            init,
            language: side_for(manifest, role).language.clone(),
            found: parent
                .map(|parent| workspace.find_parent(parent, model))
                .transpose()?,
            digest: parent.map(|parent| parent.digest.clone()),
            monolingual: OnceCell::new(),
        })
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.found.as_ref().map(Found::manifest)
    }

    pub fn is_joint(&self) -> bool {
        self.manifest()
            .is_some_and(|block| side_for(block, self.role).pair.is_some())
    }

    /// Refuses the pairs that a joint block was pre-trained on, if they are given the other way round.
    /// `hashes` are those of the training pairs' sides.
    pub fn check_direction(&self, hashes: &BTreeMap<String, String>) -> Result<()> {
        let Some(block) = self.manifest() else {
            return Ok(());
        };
        let (Some(pair), Some(run)) = (&side_for(block, self.role).pair, &block.training) else {
            return Ok(());
        };
        let key = |is_first| if is_first { "source" } else { "target" };
        let (given, other) = (
            hashes.get(key(self.role == Role::Encoder)),
            run.data.get(key(self.language != pair[0])),
        );
        ensure!(
            given.is_none() || given != other,
            "the training pairs' text for `{}` is what {} learned as its other language\nhint: give the source file or column first; `--reverse` translates `{}` into `{}`",
            self.language,
            block.label(),
            pair[1],
            pair[0]
        );
        Ok(())
    }

    pub fn block_role(&self) -> Role {
        self.init.block_role(self.role)
    }

    /// Otherwise it takes only a shape and a vocabulary.
    pub fn takes_weights(&self) -> bool {
        self.init.parent_role(self.role).is_some()
    }

    /// Whether it needs this language to be pre-trained.
    pub fn awaits(&self, language: &str) -> bool {
        self.found.is_none() && self.takes_weights() && self.language == language
    }

    /// Says which block was taken, and why.
    pub fn announce(&self) {
        let Some(found) = &self.found else { return };
        let part = if self.takes_weights() {
            ""
        } else {
            "the shape and vocabulary of "
        };
        let place = if self.block_role() == self.role {
            ""
        } else {
            " as the decoder"
        };
        let (label, why) = (found.manifest().label(), found.why());
        ui::status("Using", format_args!("{part}{label}{place}, {why}"));
        if let Found::Here(resolved) = found {
            resolved.release.iter().for_each(ui::warn_if_yanked);
        }
    }

    /// A language never means a pulled block, which a user who has just pulled one may expect.
    pub fn mention_passed_over(&self, workspace: &Workspace) -> Result<()> {
        if self.found.is_some() || !self.takes_weights() {
            return Ok(());
        }
        let index = workspace.registry().index()?;
        let suiting = index.releases().iter().filter(|release| {
            let languages = &release.languages;
            release.role == self.block_role()
                && !(release.yanked || release.sample)
                && languages.iter().any(|it| same_language(it, &self.language))
        });
        let names: BTreeSet<_> = suiting.map(|release| release.name.clone()).collect();
        if !names.is_empty() {
            ui::note(format_args!(
                "`{}` does not mean these, which can be given by name: {}",
                self.language,
                listing(names)
            ));
        }
        Ok(())
    }

    /// Its side of some pairs.
    pub fn text<'a>(&self, pairs: &'a Pairs) -> &'a Text {
        &pairs.0[usize::from(self.role != Role::Encoder)]
    }

    /// What tells its block from any other. A checkpoint has no digest until it is imported, and
    /// its commit says as much.
    pub fn identity(&self) -> Option<String> {
        let found = self.found.as_ref()?;
        Some((found.source()).map_or_else(|| found.manifest().digest(), str::to_owned))
    }
}

/// A translator's side for this half, or a block's only one.
pub fn side_for(manifest: &Manifest, half: Role) -> &Side {
    let sides = manifest.sides().min_by_key(|&(role, _)| role != half);
    sides.expect("a block has a side").1
}
