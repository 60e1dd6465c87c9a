//! What each family calls the modules of a stack.

use blocks_manifest::Role;

use crate::Family;

/// In their names, `{stack}` is `encoder` or `decoder`.
pub(crate) struct Names {
    /// What precedes a layer's number.
    pub layers: &'static str,
    /// Our modules in a layer, each with those of theirs that lie side by side in it.
    pub in_layer: &'static [(&'static str, &'static [&'static str])],
    /// Our modules outside the layers.
    pub outside: &'static [(&'static str, &'static str)],
    /// The token table has the first of these names that is there: tied tensors are saved once.
    pub tokens: &'static [&'static str],
    /// Whether weights are `[outputs, inputs]`, as in PyTorch's linear layers.
    pub turned: bool,
}

/// What a model with a head puts before the names of the model without one.
pub(crate) const WRAPPERS: [&str; 4] = ["bert.", "roberta.", "transformer.", "model."];
pub(crate) const TOKEN_TYPES: &str = "embeddings.token_type_embeddings.weight";
pub(crate) const OUTPUT_TOKENS: &str = "lm_head.weight";
pub(crate) const OUTPUT_BIAS: &str = "final_logits_bias";
/// Saved in layers, and never read: GPT-2's masks, and a table that early T5s had to spare.
pub(crate) const UNUSED: [&str; 5] = [
    ".attn.bias",
    ".attn.masked_bias",
    ".crossattention.bias",
    ".crossattention.masked_bias",
    ".EncDecAttention.relative_attention_bias.weight",
];

impl Names {
    pub fn of(family: Family, role: Role) -> &'static Self {
        match (family, role) {
            (Family::Bert | Family::Roberta | Family::XlmRoberta | Family::Camembert, _) => &BERT,
            (Family::Gpt2, _) => &GPT2,
            (Family::Bart | Family::Mbart | Family::Marian, _) => &BART,
            (Family::T5, Role::Encoder) => &T5_ENCODER,
            (Family::T5, _) => &T5_DECODER,
        }
    }
}

#[rustfmt::skip]
const BERT: Names = Names {
    layers: "encoder.layer.",
    in_layer: &[
        ("self_attention.qkv", &["attention.self.query", "attention.self.key", "attention.self.value"]),
        ("self_attention.output", &["attention.output.dense"]),
        ("self_attention.norm", &["attention.output.LayerNorm"]),
        ("feed_forward.input", &["intermediate.dense"]),
        ("feed_forward.output", &["output.dense"]),
        ("feed_forward.norm", &["output.LayerNorm"]),
    ],
    outside: &[
        ("embedding.positions", "embeddings.position_embeddings"),
        ("embedding.norm", "embeddings.LayerNorm"),
    ],
    tokens: &["embeddings.word_embeddings.weight", "cls.predictions.decoder.weight", "lm_head.decoder.weight"],
    turned: true,
};

const GPT2: Names = Names {
    layers: "h.",
    in_layer: &[
        ("self_attention.qkv", &["attn.c_attn"]),
        ("self_attention.output", &["attn.c_proj"]),
        ("self_attention.norm", &["ln_1"]),
        ("cross_attention.q", &["crossattention.q_attn"]),
        ("cross_attention.kv", &["crossattention.c_attn"]),
        ("cross_attention.output", &["crossattention.c_proj"]),
        ("cross_attention.norm", &["ln_cross_attn"]),
        ("feed_forward.input", &["mlp.c_fc"]),
        ("feed_forward.output", &["mlp.c_proj"]),
        ("feed_forward.norm", &["ln_2"]),
    ],
    outside: &[("embedding.positions", "wpe"), ("norm", "ln_f")],
    tokens: &["wte.weight", OUTPUT_TOKENS],
    turned: false,
};

const SHARED_TOKENS: &[&str] = &[
    "{stack}.embed_tokens.weight",
    "shared.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    OUTPUT_TOKENS,
];

#[rustfmt::skip]
const BART: Names = Names {
    layers: "{stack}.layers.",
    in_layer: &[
        ("self_attention.qkv", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
        ("self_attention.output", &["self_attn.out_proj"]),
        ("self_attention.norm", &["self_attn_layer_norm"]),
        ("cross_attention.q", &["encoder_attn.q_proj"]),
        ("cross_attention.kv", &["encoder_attn.k_proj", "encoder_attn.v_proj"]),
        ("cross_attention.output", &["encoder_attn.out_proj"]),
        ("cross_attention.norm", &["encoder_attn_layer_norm"]),
        ("feed_forward.input", &["fc1"]),
        ("feed_forward.output", &["fc2"]),
        ("feed_forward.norm", &["final_layer_norm"]),
    ],
    outside: &[
        ("embedding.positions", "{stack}.embed_positions"),
        ("embedding.norm", "{stack}.layernorm_embedding"),
        ("norm", "{stack}.layer_norm"),
    ],
    tokens: SHARED_TOKENS,
    turned: true,
};

#[rustfmt::skip]
const T5_ENCODER: Names = Names {
    layers: "{stack}.block.",
    in_layer: &[
        ("self_attention.qkv", &["layer.0.SelfAttention.q", "layer.0.SelfAttention.k", "layer.0.SelfAttention.v"]),
        ("self_attention.output", &["layer.0.SelfAttention.o"]),
        ("self_attention.norm", &["layer.0.layer_norm"]),
        ("feed_forward.input", &["layer.1.DenseReluDense.wi"]),
        ("feed_forward.output", &["layer.1.DenseReluDense.wo"]),
        ("feed_forward.norm", &["layer.1.layer_norm"]),
    ],
    outside: &[
        ("position_bias", "{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"),
        ("norm", "{stack}.final_layer_norm"),
    ],
    tokens: SHARED_TOKENS,
    turned: true,
};

#[rustfmt::skip]
const T5_DECODER: Names = Names {
    in_layer: &[
        T5_ENCODER.in_layer[0],
        T5_ENCODER.in_layer[1],
        T5_ENCODER.in_layer[2],
        ("cross_attention.q", &["layer.1.EncDecAttention.q"]),
        ("cross_attention.kv", &["layer.1.EncDecAttention.k", "layer.1.EncDecAttention.v"]),
        ("cross_attention.output", &["layer.1.EncDecAttention.o"]),
        ("cross_attention.norm", &["layer.1.layer_norm"]),
        ("feed_forward.input", &["layer.2.DenseReluDense.wi"]),
        ("feed_forward.output", &["layer.2.DenseReluDense.wo"]),
        ("feed_forward.norm", &["layer.2.layer_norm"]),
    ],
    ..T5_ENCODER
};
