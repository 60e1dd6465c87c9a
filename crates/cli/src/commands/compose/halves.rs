//! Where each half of a translator comes from: a block, pre-training now, or random weights.

use anyhow::{Result, ensure};
use blocks_corpus::Pairs;
use blocks_kernels::Device;
use blocks_manifest::fit::{Finding, Severity};
use blocks_manifest::{
    Init, Part, SOURCE_TOKENIZER_FILE, Side, TARGET_TOKENIZER_FILE, TOKENIZER_FILE,
};
use blocks_model::Blueprint;
use blocks_text::Tokenizer;

use super::Args;
use super::wanted::{Wanted, side_for};
use crate::data::{Bitext, Sources};
use crate::recipe::{Recipe, VOCABULARY_TEXT};
use crate::resolve::{Found, Resolved};
use crate::training::Pretraining;
use crate::translator::open_tokenizer;
use crate::ui;
use crate::workspace::Workspace;

impl Wanted {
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
        let text = (self.all_text(workspace, args, (sources, bitext))?, sources);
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
        let text = match args.bridge.is_wanted() {
            true => self.all_text(workspace, args, (sources, bitext))?.text,
            false => self.text(&bitext.train).clone(),
        };
        let tokenizer =
            recipe.learn_tokenizer(&[&self.language], training, &text.spread(VOCABULARY_TEXT))?;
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
    pub fn judge_vocabulary(&self, half: &Half, pairs: &Pairs) -> Option<Finding> {
        const ENOUGH_BYTES: usize = 150_000;
        let (label, language) = (
            self.manifest().filter(|_| !pairs.is_empty())?.label(),
            &self.language,
        );
        let fit = half.tokenizer.fit(&self.text(pairs).spread(ENOUGH_BYTES));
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
