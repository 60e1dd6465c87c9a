//! Marian cuts text with one side's SentencePiece model, and then looks each piece up in a
//! vocabulary that may serve both sides.

use std::collections::{BTreeSet, HashSet};

use blocks_manifest::Role;
use blocks_text::isolate;
use serde_json::{Value, json};

use super::model::Model;
use super::options::Options;
use super::sentencepiece::SentencePiece;
use super::sources::{Source, read_table};
use super::steps::{any_of, escape, metaspace, replace, sequence};
use crate::{Checkpoint, Result};

/// Unicode promises that this is never a character, so no vocabulary has it.
const NO_CHARACTER: &str = "\u{10ffff}";

pub(super) fn read(checkpoint: &Checkpoint, options: &Options, role: Role) -> Result<Source> {
    let (pieces_file, file) = match (role, options.flag("separate_vocabs")) {
        (Role::Decoder, Some(true)) => ("target.spm", "target_vocab.json"),
        (Role::Decoder, _) => ("target.spm", "vocab.json"),
        _ => ("source.spm", "vocab.json"),
    };
    let pieces = SentencePiece::read(checkpoint, pieces_file)?;
    let unknown = options.token("unk_token").unwrap_or_default();
    let mut model = pieces.cutting_shared(read_table(checkpoint, file)?, unknown);
    let is_language = |token: &&String| token.starts_with(">>") && token.ends_with("<<");
    model.whole = model.tokens.iter().filter(is_language).cloned().collect();

    let has_inner_space = pieces
        .text_pieces()
        .any(|piece| piece.chars().skip(1).any(|c| c == '▁'));
    let mut normalizers = normalizers(&pieces);
    let mut pre_tokenizers = vec![metaspace(false)];
    pre_tokenizers[0]["split"] = json!(!has_inner_space);
    match pieces.isolating_symbols() {
        None if !pieces.trainer.byte_fallback => {
            let [to_unknown, isolating] = foreign_runs(&pieces, &model);
            normalizers.push(to_unknown);
            pre_tokenizers.push(isolating);
        }
        isolating if options.flag("separate_vocabs") == Some(true) => {
            pre_tokenizers.extend(isolating)
        }
        _ => {
            let problem = "byte fallback, or BPE with user-defined symbols, cannot be reproduced \
                           with a vocabulary that both sides share\nhint: choose another model";
            return Err(checkpoint.fault(pieces_file, problem));
        }
    }
    let trim = replace(r"\A\s+|\s+\z", "");
    let description = json!({
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", pre_tokenizers),
        "decoder": sequence("decoders", [metaspace(true), json!({"type": "Fuse"}), trim]),
    });
    Ok(Source {
        file,
        model,
        description,
    })
}

fn normalizers(pieces: &SentencePiece) -> Vec<Value> {
    let settings = &pieces.normalizer;
    // `tokenizers` applies the table only to short runs, and so would leave some accents apart.
    let composing = settings
        .name
        .contains("nfkc")
        .then(|| json!({"type": "NFC"}));
    let mut steps: Vec<Value> = composing.into_iter().chain(pieces.charsmap()).collect();
    if settings.remove_extra_whitespaces() {
        steps.extend([replace(r"\A +| +\z", ""), replace(" {2,}", " ")]);
    }
    if settings.add_dummy_prefix() {
        steps.push(json!({"type": "Prepend", "prepend": " "}));
    }
    steps
}

/// SentencePiece makes one piece of a run of characters that it lacks, which the vocabulary then
/// knows or not. The first step makes an unknown run one character; the second sets runs apart.
fn foreign_runs(pieces: &SentencePiece, model: &Model) -> [Value; 2] {
    let own: HashSet<char> = pieces
        .text_pieces()
        .flat_map(str::chars)
        .chain([' ', '▁'])
        .collect();
    let alphabet: String = BTreeSet::from_iter(&own).into_iter().collect();
    let foreign = format!("[^{}]", escape(&alphabet));
    let is_run = |token: &&str| token.chars().count() > 1 && !token.contains(|c| own.contains(&c));
    let known = model.tokens.iter().map(String::as_str).filter(is_run);
    let known = any_of(known.chain([NO_CHARACTER]).collect());
    let unknown_run =
        format!("(?<!{foreign})(?={foreign}{{2}})(?!(?:{known})(?!{foreign})){foreign}+");
    [
        replace(&unknown_run, NO_CHARACTER),
        isolate(&format!("{foreign}+")),
    ]
}
