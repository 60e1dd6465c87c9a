//! Where each half of a translator comes from: a block, pre-training now, or random weights.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use blocks_kernels::Device;
use blocks_manifest::fit::{Finding, Severity};
use blocks_manifest::{
    Intermediate, Origin, Role, SOURCE_TOKENIZER_FILE, Side, TARGET_TOKENIZER_FILE, TOKENIZER_FILE,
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

    /// On its monolingual text, and on its side of the training pairs.
    pub fn prepare_pretraining(
        &self,
        workspace: &Workspace,
        args: &Args,
        (sources, bitext): (&Sources, &Bitext),
        device: &Device,
    ) -> Result<Pretraining> {
        let (language, role) = (&self.language, self.block_role());
        let recipe = Recipe::read(workspace, language, &args.training.preset)?;
        let named = args
            .mono()?
            .into_iter()
            .filter(|(of, _)| same_language(of, language));
        let mut files: Vec<PathBuf> = named.map(|(_, file)| file.to_owned()).collect();
        if files.is_empty() && sources.admit(workspace, &recipe.text) {
            files.clone_from(&recipe.text);
        }
        if files.is_empty() {
            files = sources.mono(language)?;
        }
        let shown = files.iter().map(|file| workspace.display(file) + " and ");
        ui::status(
            "Missing",
            format_args!(
                "{language}-{role}: it will be pre-trained on {}the training pairs",
                shown.collect::<String>()
            ),
        );
        if files.is_empty() {
            ui::note(format_args!(
                "more text makes a better block: pass `--mono {language} FILE`"
            ));
        }
        let mut held_out = sources.held_out(language)?;
        held_out.extend(bitext.held_out());
        let mut lines = read_text(&files)?;
        self.check_not_swapped(&lines, &bitext.train)?;
        lines.extend(self.text(&bitext.train).into_iter().map(str::to_owned));
        let text = PretrainingText::new(lines, &held_out, sources.is_sample);
        Pretraining::prepare(language, recipe, text, &args.training, device)
    }

    /// A half for random weights, with a vocabulary from the training pairs.
    pub fn learn(&self, workspace: &Workspace, args: &Args, bitext: &Bitext) -> Result<Half> {
        let training = &args.training;
        let recipe = Recipe::read(workspace, &self.language, &training.preset)?;
        let lines: Vec<String> = self
            .text(&bitext.train)
            .into_iter()
            .map(str::to_owned)
            .collect();
        let tokenizer = recipe.learn_tokenizer(&self.language, training, &lines)?;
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
        let (label, language) = (self.manifest()?.label(), &self.language);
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
    pub fn open(found: &Found, half: Role) -> Result<Self> {
        let side = side_for(found.manifest(), half).clone();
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
    origin: Origin,
    layer: Intermediate,
) -> (Blueprint, [Tokenizer; 2]) {
    let mut blueprint = Blueprint {
        decoder: origin.decoder(&target.side, &source.side, layer),
        encoder: source.side,
        intermediate: layer,
    };
    blueprint.encoder.vocabulary.file = SOURCE_TOKENIZER_FILE.to_owned();
    blueprint.decoder.vocabulary.file = TARGET_TOKENIZER_FILE.to_owned();
    (blueprint, [source.tokenizer, target.tokenizer])
}

/// Refuses `--mono` text of a third language, and warns of flags that existing blocks override.
pub fn check_unused_flags(args: &Args, wanted: &[Wanted; 2]) -> Result<()> {
    for (language, file) in args.mono()? {
        let mut halves = wanted
            .iter()
            .filter(|half| same_language(&half.language, &language))
            .peekable();
        let [source, target] = wanted.each_ref().map(|half| &half.language);
        ensure!(
            halves.peek().is_some(),
            "`--mono {language}` names neither `{source}` nor `{target}`"
        );
        if !halves.clone().any(Wanted::takes_weights) {
            ui::warn(format_args!(
                "{} is not used: `--init {}` never pre-trains `{language}`",
                file.display(),
                args.init()
            ));
        } else if halves.all(|half| half.found.is_some()) {
            ui::warn(format_args!(
                "{0} is not read, since `{language}` already has a block; `blocks pretrain {language} --text {0}` makes a new one",
                file.display()
            ));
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
            if ![size.encoder(), size.decoder()]
                .contains(&side_for(block, Role::Encoder).architecture)
            {
                ui::warn(format_args!(
                    "{flag} is for new blocks; {} keeps its own shape",
                    block.label()
                ));
            }
        }
    }
    Ok(())
}
