//! Where each half of a translator comes from: a block, pre-training now, or random weights.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{Finding, Severity};
use blocks_manifest::{
    Init, Part, Role, SOURCE_TOKENIZER_FILE, Side, TARGET_TOKENIZER_FILE, TOKENIZER_FILE,
    same_language,
};
use blocks_model::Blueprint;
use blocks_text::{Pair, Tokenizer, resemblance};

use super::Args;
use super::wanted::{Wanted, side_for, side_of};
use crate::data::{Bitext, Sources};
use crate::recipe::Recipe;
use crate::resolve::{Found, Resolved};
use crate::training::{Pretraining, PretrainingText, read_text};
use crate::translator::open_tokenizer;
use crate::ui;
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

    pub fn prepare_pretraining(
        &self,
        workspace: &Workspace,
        args: &Args,
        (sources, bitext): (&Sources, &Bitext),
        device: &Device,
    ) -> Result<Pretraining> {
        let (language, role) = (&self.language, self.block_role());
        let recipe = Recipe::read(workspace, language, &args.training.preset)?;
        let files = self.monolingual_files(workspace, args, sources)?;
        let mut shown = Vec::from_iter(files.iter().map(|file| workspace.display(file)));
        shown.extend((!bitext.train.is_empty()).then(|| "the training pairs".to_owned()));
        ensure!(
            !shown.is_empty(),
            "`{language}` has no block, and no text to pre-train one on\nhint: pass `--mono {language} FILE`"
        );
        ui::status(
            "Missing",
            format_args!(
                "{language}-{role}: it will be pre-trained on {}",
                shown.join(" and ")
            ),
        );
        if files.is_empty() {
            ui::note(format_args!(
                "more text makes a better block: pass `--mono {language} FILE`"
            ));
        }
        let text = self.all_text(&files, sources, bitext)?;
        Pretraining::prepare(language, recipe, text, &args.training, device)
    }

    /// A half for random weights, with a vocabulary from the training pairs, or from the bridge's text.
    pub fn learn(
        &self,
        workspace: &Workspace,
        args: &Args,
        (sources, bitext): (&Sources, &Bitext),
    ) -> Result<Half> {
        let training = &args.training;
        let recipe = Recipe::read(workspace, &self.language, &training.preset)?;
        let lines = match args.bridge.is_wanted() {
            true => {
                self.all_text(
                    &self.monolingual_files(workspace, args, sources)?,
                    sources,
                    bitext,
                )?
                .lines
            }
            false => self
                .text(&bitext.train)
                .into_iter()
                .map(str::to_owned)
                .collect(),
        };
        let tokenizer = recipe.learn_tokenizer(&[&self.language], training, &lines)?;
        Ok(Half {
            side: recipe.side(
                &self.language,
                self.role,
                training,
                tokenizer.vocabulary(TOKENIZER_FILE),
            ),
            tokenizer,
        })
    }

    /// A finding, if the block's vocabulary suits the training pairs badly.
    pub fn judge_vocabulary(&self, half: &Half, pairs: &[Pair]) -> Option<Finding> {
        const ENOUGH_LINES: usize = 2000;
        let (label, language) = (
            self.manifest().filter(|_| !pairs.is_empty())?.label(),
            &self.language,
        );
        let lines = self
            .text(pairs)
            .into_iter()
            .step_by(pairs.len().div_ceil(ENOUGH_LINES));
        let fit = half.tokenizer.fit(&lines.collect::<Vec<_>>());
        fit.is_poor().then(|| Finding {
            severity: Severity::Unwise,
            subject: "vocabulary".to_owned(),
            detail: format!(
                "{label} fits the training pairs badly: {:.1} tokens a word, {:.1} bytes a token, {:.0}% of them unknown",
                fit.tokens_per_word,
                fit.bytes_per_token,
                100.0 * fit.unknown_share
            ),
            fix: format!("check that this side is in `{language}`; if it is, run `blocks pretrain {language} --text FILE` on text like it"),
        })
    }
}

pub struct Half {
    pub side: Side,
    pub tokenizer: Tokenizer,
}

impl Half {
    /// Checks the files of a block that is here, since hours of training may rest on them.
    pub fn open(found: &Found, wanted: &Wanted) -> Result<Self> {
        let mut side = side_for(found.manifest(), wanted.role).clone();
        if side.pair.iter().flatten().any(|it| *it == wanted.language) {
            side.language.clone_from(&wanted.language);
        }
        let tokenizer = match found {
            Found::Here(Resolved { block, .. }) => {
                block.verify()?;
                blocks_model::check_tensors(block)?;
                open_tokenizer(block, &side)?
            }
            Found::Offered(offer) => offer.tokenizer(&side)?,
        };
        Ok(Self { side, tokenizer })
    }
}

pub fn assemble(
    [source, target]: [Half; 2],
    args: &Args,
    wanted: &[Wanted; 2],
) -> (Blueprint, [Tokenizer; 2]) {
    let (origin, layer) = (args.origin(), args.layer());
    let mut blueprint = Blueprint {
        decoder: origin.decoder(&target.side, &source.side, layer),
        encoder: source.side,
        intermediate: layer,
    };
    let shares = blueprint.decoder.shares_embeddings()
        && blueprint.decoder.can_share_embeddings(&blueprint.encoder)
        && start_and_train_alike(args, wanted);
    blueprint.decoder.share_embeddings(shares);
    blueprint.encoder.vocabulary.file = SOURCE_TOKENIZER_FILE.to_owned();
    blueprint.decoder.vocabulary.file = TARGET_TOKENIZER_FILE.to_owned();
    (blueprint, [source.tokenizer, target.tokenizer])
}

/// Whether the two halves' embeddings would, so that one table can serve both.
fn start_and_train_alike(args: &Args, wanted: &[Wanted; 2]) -> bool {
    let freezes_a_half = args
        .freeze
        .iter()
        .any(|part| matches!(part, Part::Encoder | Part::Decoder));
    match (args.init(), wanted.each_ref().map(Wanted::manifest)) {
        (Init::Rnd2rnd, _) => true,
        (Init::Enc2dec, [Some(encoder), Some(decoder)]) => {
            encoder.is_twin_of(decoder) && !freezes_a_half
        }
        _ => false,
    }
}

/// Refuses `--mono` text of a third language, and warns of flags that existing blocks override.
pub fn check_unused_flags(args: &Args, wanted: &[Wanted; 2]) -> Result<()> {
    args.mono
        .check(wanted.each_ref().map(|half| half.language.as_str()))?;
    // The bridge reads the text of both languages.
    for language in BTreeSet::from_iter(
        wanted
            .iter()
            .filter(|_| !args.bridge.is_wanted())
            .map(|half| &half.language),
    ) {
        let halves = || {
            wanted
                .iter()
                .filter(|half| same_language(&half.language, language))
        };
        for file in args.mono.of(language)? {
            if !halves().any(Wanted::takes_weights) {
                ui::warn(format_args!(
                    "{} is not used: `--init {}` never pre-trains `{language}`",
                    file.display(),
                    args.init()
                ));
            } else if halves().all(|half| half.found.is_some()) {
                ui::warn(format_args!(
                    "{0} is not read, since `{language}` already has a block; `blocks pretrain {language} --text {0}` makes a new one",
                    file.display()
                ));
            }
        }
    }
    if args.random_cross_attention && !args.origin().random_cross_attention {
        ui::note(format_args!(
            "with `--init {}`, cross-attention is random anyway",
            args.init()
        ));
    }
    let training = &args.training;
    if let Some(size) = training.size.or(training.preset.size) {
        let flag = match (training.size, &training.preset_name) {
            (None, Some(preset)) => format!("the size `{size}` of `--preset {preset}`"),
            _ => format!("`--size {size}`"),
        };
        for block in wanted.iter().filter_map(Wanted::manifest) {
            let mut side = side_for(block, Role::Encoder).clone();
            side.share_embeddings(false);
            if ![size.encoder(), size.decoder()].contains(&side.architecture) {
                ui::warn(format_args!(
                    "{flag} is for new blocks; {} keeps its own shape",
                    block.label()
                ));
            }
        }
    }
    Ok(())
}
