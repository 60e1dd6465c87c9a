"""Small random models of every family, written by transformers."""

from pathlib import Path

import small_tokenizers
import torch
import transformers as tf

BERT = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "max_position_embeddings": 200,
}
GPT2 = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 200}
BART = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 40,
    "max_position_embeddings": 200,
}
MBART = BART | {"scale_embedding": True, "activation_function": "relu"}
MARIAN = BART | {"scale_embedding": True, "activation_function": "swish"}
T5 = {"d_model": 32, "d_kv": 6, "d_ff": 48, "num_layers": 2, "num_decoder_layers": 3}
T5_1_1 = T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}

# Each has the family of its tokenizer, its class, and its settings.
MODELS = {
    "bert": ("bert", tf.BertForMaskedLM, BERT),
    "bert-headless": ("bert", tf.BertModel, BERT | {"hidden_act": "relu"}),
    "roberta": ("roberta", tf.RobertaForMaskedLM, BERT),
    "xlm-roberta": ("xlm-roberta", tf.XLMRobertaForMaskedLM, BERT),
    "camembert": ("camembert", tf.CamembertForMaskedLM, BERT),
    "gpt2": ("gpt2", tf.GPT2LMHeadModel, GPT2),
    "gpt2-untied": ("gpt2", tf.GPT2LMHeadModel, GPT2 | {"tie_word_embeddings": False}),
    "bart": ("bart", tf.BartForConditionalGeneration, BART),
    "mbart": ("mbart", tf.MBartForConditionalGeneration, MBART),
    "mbart50": ("mbart50", tf.MBartForConditionalGeneration, MBART),
    "marian": ("marian", tf.MarianMTModel, MARIAN),
    "t5": ("t5", tf.T5ForConditionalGeneration, T5),
    "t5-1.1": ("t5", tf.T5ForConditionalGeneration, T5_1_1),
    "t5-encoder": ("t5", tf.T5EncoderModel, T5),
}


def write(name: str, folder: Path, dtype=torch.float32, shard_size="1GB", **changes):
    """Returns the model, in f32 but with the rounding of `dtype`, and its tokenizer."""
    family, kind, settings = MODELS[name]
    small_tokenizers.write(family, folder)
    tokenizer = tf.AutoTokenizer.from_pretrained(folder)
    ids = {f"{part}_token_id": getattr(tokenizer, f"{part}_token_id") for part in ("pad", "eos")}
    if family in ("marian", "t5"):
        ids["decoder_start_token_id"] = tokenizer.pad_token_id
    if family == "gpt2":
        ids["bos_token_id"] = tokenizer.bos_token_id
    # Real tables are often longer than their vocabulary.
    config = kind.config_class(vocab_size=len(tokenizer) + 3, **(settings | ids | changes))
    torch.manual_seed(1)
    model = kind(config).eval()
    with torch.no_grad():
        # New biases are zero and new gains one, which would hide two that were swapped.
        for weights in model.parameters():
            if weights.requires_grad:
                weights += 0.1 * torch.randn_like(weights)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_()
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    return model.float(), tokenizer
