//! Each family's `config.json`, as the architecture table. Defaults are those of transformers.

use blocks_manifest::{
    Activation, Architecture, Decoding, Distances, NormKind, NormPlace, Positions, Role,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::checkpoint::CONFIG_FILE;
use crate::{Checkpoint, Family, Result};

impl Checkpoint {
    /// The blocks that it yields.
    pub fn roles(&self) -> &'static [Role] {
        match self.family {
            Family::Bert | Family::Roberta | Family::XlmRoberta | Family::Camembert => {
                &[Role::Encoder]
            }
            Family::T5 if self.config["architectures"][0] == "T5EncoderModel" => &[Role::Encoder],
            Family::Gpt2 => &[Role::Decoder],
            Family::Bart | Family::Mbart | Family::Marian | Family::T5 => {
                &[Role::Encoder, Role::Decoder]
            }
        }
    }

    pub(crate) fn architecture(&self, role: Role) -> Result<Architecture> {
        self.only("quantization_config", Value::Null)?;
        if !self.config["auto_map"].is_null() {
            return Err(self.fault(
                CONFIG_FILE,
                "`auto_map` says that the model needs code of its own\nhint: choose a model that transformers runs without `trust_remote_code`",
            ));
        }
        let mut stack = match self.family {
            Family::Bert | Family::Roberta | Family::XlmRoberta | Family::Camembert => self.bert(),
            Family::Gpt2 => self.gpt2(),
            Family::Bart | Family::Mbart | Family::Marian => self.bart(role),
            Family::T5 => self.t5(role),
        }?;
        stack.decoding.take_if(|_| role == Role::Encoder);
        Ok(stack)
    }

    fn bert(&self) -> Result<Architecture> {
        self.only("position_embedding_type", json!("absolute"))?;
        self.only("is_decoder", json!(false))?;
        let position_offset = match self.family {
            Family::Bert => 0,
            _ => self.setting("pad_token_id", 1usize)?.saturating_add(1),
        };
        let positions: usize = self.setting("max_position_embeddings", 512)?;
        Ok(Architecture {
            layers: self.setting("num_hidden_layers", 12)?,
            filter: self.setting("intermediate_size", 3072)?,
            activation: self.activation("hidden_act", "gelu")?,
            norm_epsilon: self.setting("layer_norm_eps", 1e-12)?,
            embedding_norm: true,
            position_offset,
            max_tokens: positions.saturating_sub(position_offset),
            ..self.common(("hidden_size", 768), ("num_attention_heads", 12))?
        })
    }

    fn gpt2(&self) -> Result<Architecture> {
        self.only("scale_attn_by_inverse_layer_idx", json!(false))?;
        let common = self.common(("n_embd", 768), ("n_head", 12))?;
        Ok(Architecture {
            layers: self.setting("n_layer", 12)?,
            filter: self.setting("n_inner", common.hidden.saturating_mul(4))?,
            activation: self.activation("activation_function", "gelu_new")?,
            norm_place: NormPlace::Pre,
            norm_epsilon: self.setting("layer_norm_epsilon", 1e-5)?,
            closing_norm: true,
            scaled_attention: self.setting("scale_attn_weights", true)?,
            max_tokens: self.setting("n_positions", 1024)?,
            ..common
        })
    }

    fn bart(&self, role: Role) -> Result<Architecture> {
        let heads = format!("{role}_attention_heads");
        let common = self.common(("d_model", 1024), (&heads, 16))?;
        let (is_mbart, is_marian) = (self.family == Family::Mbart, self.family == Family::Marian);
        let (positions, position_offset) = match is_marian {
            true => (Positions::SinusoidSplit, 0),
            false => (Positions::Learned, 2),
        };
        Ok(Architecture {
            layers: self.setting(&format!("{role}_layers"), 12)?,
            filter: self.setting(&format!("{role}_ffn_dim"), 4096)?,
            activation: self.activation("activation_function", "gelu")?,
            norm_place: match is_mbart {
                true => NormPlace::Pre,
                false => NormPlace::Post,
            },
            embedding_norm: !is_marian,
            closing_norm: is_mbart,
            positions,
            position_offset,
            embedding_scale: match self.setting("scale_embedding", false)? {
                true => (common.hidden as f64).sqrt(),
                false => 1.0,
            },
            max_tokens: self.setting("max_position_embeddings", 1024)?,
            decoding: common.decoding.clone().map(|decoding| Decoding {
                output_bias: true,
                ..decoding
            }),
            ..common
        })
    }

    fn t5(&self, role: Role) -> Result<Architecture> {
        let (hidden, layers) = (
            self.setting("d_model", 512)?,
            self.setting("num_layers", 6)?,
        );
        let feed_forward = self.setting("feed_forward_proj", "relu".to_owned())?;
        let activation = match feed_forward.as_str() {
            "gated-gelu" => "gelu_new",
            other => other.trim_start_matches("gated-"),
        };
        // T5 1.0 ties and scales its output, and 1.1 does neither. Which key tells them apart
        // depends on the release of transformers that saved the model.
        let is_original = self.setting("tie_word_embeddings", true)?
            && self.setting("scale_decoder_outputs", true)?;
        Ok(Architecture {
            hidden,
            layers: match role {
                Role::Encoder => layers,
                _ => self.setting("num_decoder_layers", layers)?,
            },
            heads: self.setting("num_heads", 8)?,
            head_width: self.setting("d_kv", 64)?,
            filter: self.setting("d_ff", 2048)?,
            activation: self.activation("dense_act_fn", activation)?,
            gated: feed_forward.starts_with("gated-"),
            norm: NormKind::Rms,
            norm_place: NormPlace::Pre,
            norm_epsilon: self.setting("layer_norm_epsilon", 1e-6)?,
            embedding_norm: false,
            closing_norm: true,
            positions: Positions::Relative,
            position_offset: 0,
            attention_bias: false,
            filter_bias: false,
            scaled_attention: false,
            embedding_scale: 1.0,
            max_tokens: self.setting("n_positions", 512)?,
            distances: Some(Distances {
                buckets: self.setting("relative_attention_num_buckets", 32)?,
                farthest: self.setting("relative_attention_max_distance", 128)?,
            }),
            decoding: Some(Decoding {
                cross_width: hidden,
                tied_output: is_original,
                output_bias: false,
                output_scale: is_original.then(|| (hidden as f64).sqrt().recip()),
                shared_embeddings: false,
            }),
        })
    }

    /// What all but T5 start from. The caller sets `layers`, `filter` and `max_tokens`.
    fn common(&self, width: (&str, usize), heads: (&str, usize)) -> Result<Architecture> {
        let (hidden, count) = (
            self.setting(width.0, width.1)?,
            self.setting(heads.0, heads.1)?,
        );
        if count == 0 || hidden % count != 0 {
            let (width, heads) = (width.0, heads.0);
            let problem = format!("`{width}`, {hidden}, is not a multiple of `{heads}`, {count}");
            return Err(self.fault(CONFIG_FILE, problem));
        }
        Ok(Architecture {
            hidden,
            layers: 0,
            heads: count,
            head_width: hidden / count,
            filter: 0,
            activation: Activation::Gelu,
            gated: false,
            norm: NormKind::Layer,
            norm_place: NormPlace::Post,
            norm_epsilon: 1e-5,
            embedding_norm: false,
            closing_norm: false,
            positions: Positions::Learned,
            position_offset: 0,
            attention_bias: true,
            filter_bias: true,
            scaled_attention: true,
            embedding_scale: 1.0,
            max_tokens: 0,
            distances: None,
            decoding: Some(Decoding {
                cross_width: hidden,
                tied_output: self.setting("tie_word_embeddings", true)?,
                output_bias: false,
                output_scale: None,
                shared_embeddings: false,
            }),
        })
    }

    fn activation(&self, key: &str, default: &str) -> Result<Activation> {
        match self.setting(key, default.to_owned())?.as_str() {
            "relu" => Ok(Activation::Relu),
            "gelu" | "gelu_python" => Ok(Activation::Gelu),
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" => Ok(Activation::GeluTanh),
            "silu" | "swish" => Ok(Activation::Silu),
            other => Err(self.fault(
                CONFIG_FILE,
                format_args!("`{key}` is `{other}`; blocks runs relu, gelu, gelu_new and silu"),
            )),
        }
    }

    pub(crate) fn setting<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        match &self.config[key] {
            Value::Null => Ok(default),
            value => T::deserialize(value)
                .map_err(|cause| self.fault(CONFIG_FILE, format_args!("`{key}`: {cause}"))),
        }
    }

    /// Refuses a variant that would load, and then compute something else.
    fn only(&self, key: &str, supported: Value) -> Result<()> {
        let value = &self.config[key];
        if value.is_null() || *value == supported {
            return Ok(());
        }
        Err(self.fault(
            CONFIG_FILE,
            format_args!(
                "`{key}` is {value}, a variant that blocks cannot run\nhint: choose a model without that setting"
            ),
        ))
    }
}
