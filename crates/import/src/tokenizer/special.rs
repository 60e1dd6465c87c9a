//! Which special tokens stand around a sentence, and what the others are for.

use blocks_manifest::{Role, SpecialIds};
use blocks_text::is_variety_of;
use serde_json::{Map, Value, json};

use super::added::Tokens;
use super::class::Class;
use super::options::Options;
use super::{TOKENIZER_FILE, steps};
use crate::checkpoint::CONFIG_FILE;
use crate::{Checkpoint, Family};

const GENERATION_FILE: &str = "generation_config.json";

/// The ids that transformers puts before and after a sentence's own.
pub(super) struct Frame {
    before: Vec<u32>,
    after: Vec<u32>,
}

impl Frame {
    /// `description` is the contents of `tokenizer.json`.
    pub fn of(
        options: &Options,
        description: &Value,
        tokens: &Tokens,
        language: &str,
    ) -> Result<Self, String> {
        let named = |key| options.token(key).unwrap_or(key);
        let (bos, eos) = (named("bos_token"), named("eos_token"));
        let (before, after) = match options.class {
            Class::Bert | Class::Roberta => (vec![named("cls_token")], vec![named("sep_token")]),
            Class::XlmRoberta | Class::Camembert | Class::Barthez => (vec![bos], vec![eos]),
            Class::T5 | Class::Marian => (vec![], vec![eos]),
            Class::Mbart => (vec![], vec![eos, language_code(options.class, language)?]),
            Class::Mbart50 => (vec![language_code(options.class, language)?], vec![eos]),
            Class::Gpt2 | Class::Generic => described(&description["post_processor"]),
        };
        let id = |token: &str| {
            tokens.id(token).ok_or_else(|| {
                format!(
                    "its tokenizer puts {token:?} in every sentence, but the model has no such token\n\
                     hint: use the tokenizer that the model was trained with"
                )
            })
        };
        Ok(Self {
            before: before.into_iter().map(id).collect::<Result<_, _>>()?,
            after: after.into_iter().map(id).collect::<Result<_, _>>()?,
        })
    }

    /// For other tools. Here the manifest says what stands around a sentence.
    pub fn post_processor(&self, tokens: &Tokens) -> Value {
        let special = |&id: &u32| json!({"SpecialToken": {"id": tokens.text(id), "type_id": 0}});
        let template = |sentences: &[&str]| -> Value {
            let sentences = sentences
                .iter()
                .map(|name| json!({"Sequence": {"id": name, "type_id": 0}}));
            let (before, after) = (self.before.iter(), self.after.iter());
            before
                .map(special)
                .chain(sentences)
                .chain(after.map(special))
                .collect()
        };
        let entry = |&id: &u32| {
            let text = tokens.text(id);
            (
                text.to_owned(),
                json!({"id": text, "ids": [id], "tokens": [text]}),
            )
        };
        json!({
            "type": "TemplateProcessing",
            "single": template(&["A"]),
            "pair": template(&["A", "B"]),
            "special_tokens": self.before.iter().chain(&self.after).map(entry).collect::<Map<_, _>>(),
        })
    }
}

pub(super) fn ids(
    checkpoint: &Checkpoint,
    role: Role,
    options: &Options,
    tokens: &Tokens,
    frame: &Frame,
) -> crate::Result<SpecialIds> {
    let named = |key| options.token(key).and_then(|token| tokens.id(token));
    let configured = |config: &Value, key: &str| {
        let id = config[key].as_u64().and_then(|id| u32::try_from(id).ok());
        id.filter(|&id| tokens.has(id))
    };
    let missing = |key: &str| {
        let problem =
            format_args!("`{key}` is not the id of a token\nhint: set it in a copy of the model");
        checkpoint.fault(CONFIG_FILE, problem)
    };
    let (mut opening, mut closing) = (frame.before.first().copied(), frame.after.get(1).copied());
    let (start, end) = if checkpoint.family == Family::Gpt2 {
        // Many configurations keep English GPT-2's ids, which are ordinary words in their language.
        let choose = |key, of_tokenizer: Option<u32>| {
            let id = configured(&checkpoint.config, key);
            id.filter(|&id| tokens.is_special(id))
                .or(of_tokenizer)
                .or(id)
        };
        let end = choose(
            "eos_token_id",
            named("eos_token").or(frame.after.first().copied()),
        );
        let start = choose(
            "bos_token_id",
            named("bos_token").or(opening.take()).or(end),
        );
        start.zip(end).ok_or_else(|| missing("eos_token_id"))?
    } else {
        let ([] | [_], &[end] | &[end, _]) = (&frame.before[..], &frame.after[..]) else {
            let problem = "its `post_processor` must put one or two tokens after a sentence, and \
                           at most one before it\n\
                           hint: in a copy of the model, set the one that it was trained with";
            return Err(checkpoint.fault(TOKENIZER_FILE, problem));
        };
        let key = "decoder_start_token_id";
        let start = match (role, checkpoint.family) {
            (Role::Encoder, _) => opening.or(Some(end)),
            // mBART's decoder starts from the last token of its labels.
            (_, Family::Mbart) => closing.or(Some(end)),
            _ if !checkpoint.config[key].is_null() => configured(&checkpoint.config, key),
            (_, Family::Bart) => Some(end),
            _ if checkpoint.has(GENERATION_FILE) => {
                configured(&checkpoint.json(GENERATION_FILE)?, key).or(named("pad_token"))
            }
            _ => named("pad_token"),
        };
        (start.ok_or_else(|| missing(key))?, end)
    };
    closing.take_if(|_| role != Role::Encoder);
    // GPT-2 calls its end token unknown too, but no text is unknown to it.
    let nominal_unknown = named("unk_token").filter(|&id| id != start && id != end);
    Ok(SpecialIds {
        start,
        end,
        opening,
        closing,
        mask: named("mask_token"),
        unknown: tokens.model.unknown().or(nominal_unknown),
        pad: named("pad_token"),
        markers: None,
    })
}

fn language_code(class: Class, language: &str) -> Result<&'static str, String> {
    let codes = class.language_codes();
    let code = codes
        .iter()
        .find(|code| is_variety_of(language, &code[..2]));
    code.copied().ok_or_else(|| {
        format!(
            "its tokenizer has no code for the language `{language}`\nthe codes are {}\n\
             hint: give the first two letters of one, as in `--lang de`",
            codes.join(", ")
        )
    })
}

/// The tokens that a `post_processor` puts before and after a sentence.
fn described(processor: &Value) -> (Vec<&str>, Vec<&str>) {
    let find = |kind| steps::find(processor, kind);
    if let Some(step) = find("BertProcessing").or(find("RobertaProcessing")) {
        let token = |key| Vec::from_iter(step[key][0].as_str());
        return (token("cls"), token("sep"));
    }
    let step = find("TemplateProcessing").unwrap_or(&Value::Null);
    let parts = step["single"].as_array().map_or(&[][..], Vec::as_slice);
    let mut sides = parts
        .split(|part| part["SpecialToken"].is_null())
        .map(|side| {
            let names = side
                .iter()
                .filter_map(|part| part["SpecialToken"]["id"].as_str());
            let tokens = names.filter_map(|name| step["special_tokens"][name]["tokens"].as_array());
            tokens.flatten().filter_map(Value::as_str).collect()
        });
    (
        sides.next().unwrap_or_default(),
        sides.next().unwrap_or_default(),
    )
}
