//! Reading a vocabulary from whichever files a checkpoint has.

use blocks_manifest::{Role, VocabularyKind};
use serde_json::{Value, json};

use super::class::Class;
use super::model::Model;
use super::options::Options;
use super::sentencepiece::SentencePiece;
use super::{TOKENIZER_FILE, marian, steps};
use crate::{Checkpoint, Result};

pub(super) struct Source {
    /// The file that holds the vocabulary.
    pub file: &'static str,
    pub model: Model,
    /// The other keys of a `tokenizer.json`.
    pub description: Value,
}

impl Source {
    pub fn kind(&self) -> std::result::Result<VocabularyKind, String> {
        let (model, description) = (&self.model, &self.description);
        let marks_spaces = ["normalizer", "pre_tokenizer"]
            .iter()
            .any(|stage| description[stage].to_string().contains('▁'));
        if model.is("WordPiece") && model.settings["continuing_subword_prefix"] == "##" {
            Ok(VocabularyKind::WordPiece)
        } else if model.is("BPE") && self.is_byte_level() {
            Ok(VocabularyKind::Bpe)
        } else if (model.is("BPE") || model.is("Unigram")) && marks_spaces {
            Ok(VocabularyKind::SentencePiece)
        } else {
            Err(
                "its vocabulary is not WordPiece, byte-level BPE or SentencePiece\n\
                 hint: choose another model"
                    .to_owned(),
            )
        }
    }

    fn is_byte_level(&self) -> bool {
        steps::find(&self.description["pre_tokenizer"], "ByteLevel").is_some()
    }
}

pub(super) fn read(checkpoint: &Checkpoint, options: &Options, role: Role) -> Result<Source> {
    let class = options.class;
    if class != Class::Marian && checkpoint.has(TOKENIZER_FILE) {
        return from_description(checkpoint, options);
    }
    let files = class.files();
    if !files.iter().all(|file| checkpoint.has(file)) {
        let either = match class {
            Class::Marian | Class::Generic => String::new(),
            _ => format!("{TOKENIZER_FILE}, or else "),
        };
        return Err(checkpoint.refusal(format_args!(
            "it has no tokenizer: that takes {either}{}\n\
             hint: put the model in a folder with the tokenizer files of the model that it was \
             trained from, and import that folder",
            files.join(" and ")
        )));
    }
    let file = files[0];
    let (model, description) = match class {
        Class::Marian => return marian::read(checkpoint, options, role),
        Class::Bert => (
            word_piece(read_lines(checkpoint, file)?, options),
            steps::bert(options),
        ),
        Class::Roberta | Class::Gpt2 => {
            let merges = read_merges(checkpoint, files[1])?;
            let table = read_table(checkpoint, file)?;
            check_merges_suffice(checkpoint, files, table.tokens.len(), &merges)?;
            (byte_level(table, merges), steps::byte_level(options))
        }
        _ => {
            let pieces = SentencePiece::read(checkpoint, file)?;
            let steps =
                steps::sentencepiece(options, pieces.charsmap(), pieces.isolating_symbols());
            (pieces.layout(options), steps)
        }
    };
    Ok(Source {
        file,
        model,
        description,
    })
}

/// A class puts its own steps around the file's vocabulary. If that is not of the class's kind,
/// they would make nonsense of it, so the file's steps stay.
fn from_description(checkpoint: &Checkpoint, options: &Options) -> Result<Source> {
    let file = TOKENIZER_FILE;
    let mut description = checkpoint.json(file)?;
    let model = description
        .get_mut("model")
        .map(Value::take)
        .unwrap_or_default();
    let model = Model::from_json(model).map_err(|problem| checkpoint.fault(file, problem))?;
    let mut source = Source {
        file,
        model,
        description,
    };
    let own_steps = match options.class {
        Class::Bert if source.model.is("WordPiece") => {
            source.model = word_piece(source.model, options);
            steps::bert(options)
        }
        Class::Roberta | Class::Gpt2 if source.model.is("BPE") && source.is_byte_level() => {
            let merges = source.model.settings["merges"].take();
            source.model = byte_level(source.model, merges);
            steps::byte_level(options)
        }
        Class::Bert | Class::Roberta | Class::Gpt2 | Class::Generic => return Ok(source),
        _ if source.model.is("Unigram") && !source.is_byte_level() => {
            let unknown = options
                .token("unk_token")
                .and_then(|token| source.model.position(token));
            if let Some(id) = unknown {
                source.model.settings["unk_id"] = json!(id);
            }
            let charsmap = steps::find(&source.description["normalizer"], "Precompiled");
            steps::sentencepiece(options, charsmap.cloned(), None)
        }
        _ => return Ok(source),
    };
    for stage in ["normalizer", "pre_tokenizer", "decoder"] {
        source.description[stage] = own_steps[stage].clone();
    }
    Ok(source)
}

fn word_piece(model: Model, options: &Options) -> Model {
    let settings = json!({
        "type": "WordPiece",
        "unk_token": options.token("unk_token"),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    });
    Model { settings, ..model }
}

fn byte_level(model: Model, merges: Value) -> Model {
    let mut settings = json!({"type": "BPE"});
    settings["merges"] = merges;
    Model { settings, ..model }
}

pub(super) fn read_table(checkpoint: &Checkpoint, file: &str) -> Result<Model> {
    Model::from_table(&checkpoint.json(file)?).map_err(|problem| checkpoint.fault(file, problem))
}

/// A token's id is the number of its line; of its last one, if it is repeated.
fn read_lines(checkpoint: &Checkpoint, file: &str) -> Result<Model> {
    let table = checkpoint
        .text(file)?
        .trim_end()
        .lines()
        .map(str::trim_end)
        .zip(0u32..)
        .collect();
    Model::from_table(&table).map_err(|problem| checkpoint.fault(file, problem))
}

/// Each token but the bytes and a few special ones is made by a merge. With merges missing, text
/// would still be encoded, into other ids than the model knows.
fn check_merges_suffice(
    checkpoint: &Checkpoint,
    files: &[&str],
    tokens: usize,
    merges: &Value,
) -> Result<()> {
    let merges = merges.as_array().map_or(0, Vec::len);
    if merges >= tokens.saturating_sub(256) * 3 / 4 {
        return Ok(());
    }
    let problem = format!(
        "it has {merges} merges, too few for the {tokens} tokens of {}\nhint: it may be cut short; copy it again",
        files[0]
    );
    Err(checkpoint.fault(files[1], problem))
}

fn read_merges(checkpoint: &Checkpoint, file: &str) -> Result<Value> {
    let merge = |(line, number): (&str, usize)| match line.split(' ').collect::<Vec<_>>()[..] {
        [left, right] => Ok(json!([left, right])),
        _ => Err(checkpoint.fault(
            file,
            format_args!("line {number} is not two tokens and a space"),
        )),
    };
    let text = checkpoint.text(file)?;
    let lines = text.lines().zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with("#version"))
        .map(merge)
        .collect()
}
