//! A checkpoint's tokenizer, as one `tokenizer.json` that gives the ids that transformers gives.
//!
//! Like transformers, this takes the vocabulary from the files and the steps around it from the
//! tokenizer's class.

mod added;
mod class;
mod marian;
mod model;
mod options;
mod sentencepiece;
mod sources;
mod special;
mod steps;

use blocks_manifest::Role;
use blocks_text::Tokenizer;
use serde_json::json;

use crate::{Checkpoint, Result};
use added::Tokens;
use options::Options;
use special::Frame;

const TOKENIZER_FILE: &str = "tokenizer.json";

/// The tokenizer of a checkpoint's encoder or decoder, for a BCP 47 `language`.
///
/// The same files give the same bytes. Ids are dense from 0.
pub fn import_tokenizer(checkpoint: &Checkpoint, role: Role, language: &str) -> Result<Tokenizer> {
    let options = Options::read(checkpoint)?;
    let source = sources::read(checkpoint, &options, role)?;
    let fault = |problem| checkpoint.fault(source.file, problem);
    let kind = source.kind().map_err(fault)?;
    let decoder = steps::decoder(&source, kind, &options, language);

    let added = options.added_tokens(checkpoint, &source.description)?;
    let rows = embedding_rows(checkpoint, role);
    let tokens = Tokens::new(source.model, added, &options, rows).map_err(fault)?;
    let frame = Frame::of(&options, &source.description, &tokens, language);
    let frame = frame.map_err(|problem| checkpoint.refusal(problem))?;
    let special = special::ids(checkpoint, role, &options, &tokens, &frame)?;

    let mut description = json!({
        "version": "1.0",
        "truncation": null,
        "padding": null,
        "normalizer": source.description["normalizer"],
        "pre_tokenizer": source.description["pre_tokenizer"],
        "post_processor": frame.post_processor(&tokens),
        "decoder": decoder,
        "added_tokens": tokens.added_json(),
    });
    description["model"] = tokens.model.into_json();
    // Any crate in the build could switch serde_json to keeping the order of insertion.
    description.sort_all_objects();
    Tokenizer::imported(description.to_string(), source.file, kind, special)
        .map_err(|cause| checkpoint.refusal(cause))
}

pub(crate) fn embedding_rows(checkpoint: &Checkpoint, role: Role) -> Option<usize> {
    let config = &checkpoint.config;
    let has_own = role == Role::Decoder && config["share_encoder_decoder_embeddings"] == false;
    let own = config["decoder_vocab_size"].as_u64().filter(|_| has_own);
    usize::try_from(own.or(config["vocab_size"].as_u64())?).ok()
}
