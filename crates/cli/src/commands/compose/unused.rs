//! Flags that have no effect on the blocks at hand.

use std::collections::BTreeSet;

use anyhow::Result;
use blocks_manifest::{Role, same_language};

use super::Args;
use super::wanted::{Wanted, side_for};
use crate::ui;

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
