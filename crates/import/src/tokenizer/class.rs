//! The tokenizer classes of transformers that can be reproduced.

use strum::{EnumString, VariantNames};

use crate::Family;

/// mBART-25 has the first 25, and mBART-50 all. Their ids are in this order.
const LANGUAGE_CODES: [&str; 52] = [
    "ar_AR", "cs_CZ", "de_DE", "en_XX", "es_XX", "et_EE", "fi_FI", "fr_XX", "gu_IN", "hi_IN",
    "it_IT", "ja_XX", "kk_KZ", "ko_KR", "lt_LT", "lv_LV", "my_MM", "ne_NP", "nl_XX", "ro_RO",
    "ru_RU", "si_LK", "tr_TR", "vi_VN", "zh_CN", "af_ZA", "az_AZ", "bn_IN", "fa_IR", "he_IL",
    "hr_HR", "id_ID", "ka_GE", "km_KH", "mk_MK", "ml_IN", "mn_MN", "mr_IN", "pl_PL", "ps_AF",
    "pt_XX", "sv_SE", "sw_KE", "ta_IN", "te_IN", "th_TH", "tl_XX", "uk_UA", "ur_PK", "xh_ZA",
    "gl_ES", "sl_SI",
];

/// The keys that name a special token, in the order in which new ones are given ids.
pub(super) const TOKEN_KEYS: [&str; 7] = [
    "bos_token",
    "eos_token",
    "unk_token",
    "sep_token",
    "pad_token",
    "cls_token",
    "mask_token",
];

/// Parsed from `tokenizer_class` without `Fast`. Further names are aliases in transformers too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
pub(super) enum Class {
    #[strum(
        to_string = "BertTokenizer",
        serialize = "ConvBertTokenizer",
        serialize = "DistilBertTokenizer",
        serialize = "ElectraTokenizer"
    )]
    Bert,
    #[strum(
        to_string = "RobertaTokenizer",
        serialize = "BartTokenizer",
        serialize = "LongformerTokenizer"
    )]
    Roberta,
    #[strum(to_string = "GPT2Tokenizer")]
    Gpt2,
    #[strum(to_string = "XLMRobertaTokenizer")]
    XlmRoberta,
    #[strum(to_string = "CamembertTokenizer")]
    Camembert,
    #[strum(to_string = "BarthezTokenizer")]
    Barthez,
    #[strum(to_string = "MBartTokenizer")]
    Mbart,
    #[strum(to_string = "MBart50Tokenizer")]
    Mbart50,
    #[strum(to_string = "MarianTokenizer")]
    Marian,
    #[strum(to_string = "T5Tokenizer", serialize = "MT5Tokenizer")]
    T5,
    /// Whatever `tokenizer.json` says.
    #[strum(to_string = "TokenizersBackend", serialize = "PreTrainedTokenizer")]
    Generic,
}

impl Class {
    pub fn usual_for(family: Family) -> Self {
        match family {
            Family::Bert => Self::Bert,
            Family::Roberta | Family::Bart => Self::Roberta,
            Family::XlmRoberta => Self::XlmRoberta,
            Family::Camembert => Self::Camembert,
            Family::Gpt2 => Self::Gpt2,
            Family::Mbart => Self::Mbart,
            Family::Marian => Self::Marian,
            Family::T5 => Self::T5,
        }
    }

    /// The files that serve where there is no `tokenizer.json`.
    pub fn files(self) -> &'static [&'static str] {
        match self {
            Self::Bert => &["vocab.txt"],
            Self::Roberta | Self::Gpt2 => &["vocab.json", "merges.txt"],
            Self::T5 => &["spiece.model"],
            Self::Marian => &["source.spm", "target.spm", "vocab.json"],
            Self::Generic => &[super::TOKENIZER_FILE],
            _ => &["sentencepiece.bpe.model"],
        }
    }

    /// The token for one of [`TOKEN_KEYS`] that the checkpoint does not set.
    pub fn default_token(self, key: &str) -> Option<&'static str> {
        Some(match (self, key) {
            (Self::Bert, "unk_token") => "[UNK]",
            (Self::Bert, "sep_token") => "[SEP]",
            (Self::Bert, "pad_token") => "[PAD]",
            (Self::Bert, "cls_token") => "[CLS]",
            (Self::Bert, "mask_token") => "[MASK]",
            (Self::Gpt2, "bos_token" | "eos_token" | "unk_token") => "<|endoftext|>",
            (Self::Bert | Self::Gpt2 | Self::Generic, _) => return None,
            (_, "eos_token") => "</s>",
            (_, "unk_token") => "<unk>",
            (_, "pad_token") => "<pad>",
            (Self::T5 | Self::Marian, _) => return None,
            (_, "bos_token" | "cls_token") => "<s>",
            (_, "sep_token") => "</s>",
            _ => "<mask>",
        })
    }

    pub fn language_codes(self) -> &'static [&'static str] {
        match self {
            Self::Mbart => &LANGUAGE_CODES[..25],
            Self::Mbart50 => &LANGUAGE_CODES,
            _ => &[],
        }
    }
}
