"""A translator's folder, opened with Python's own libraries and PyTorch's own Transformer layers."""

import tomllib

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn


class TorchTranslator:
    def __init__(self, folder):
        self.manifest = tomllib.loads((folder / "block.toml").read_text())
        self.weights = load_file(folder / "model.safetensors")
        self.source, self.target = (
            Tokenizer.from_file(str(folder / self.manifest[role]["vocabulary"]["file"]))
            for role in ("encoder", "decoder")
        )
        self.special = self.manifest["decoder"]["vocabulary"]["special"]

    def _affine(self, ours, theirs):
        return {
            f"{theirs}.weight": self.weights[f"{ours}.norm.gain"],
            f"{theirs}.bias": self.weights[f"{ours}.norm.shift"],
        }

    def _attention(self, ours, theirs, parts):
        fused = torch.cat([self.weights[f"{ours}.{part}.weight"] for part in parts], 1).T
        return {
            f"{theirs}.in_proj_weight": fused,
            f"{theirs}.in_proj_bias": torch.zeros(len(fused)),
            f"{theirs}.out_proj.weight": self.weights[f"{ours}.output.weight"].T,
            f"{theirs}.out_proj.bias": torch.zeros(len(fused) // 3),
        }

    def _layer(self, role, name):
        """The intermediate layer is read as one more encoder layer, whose attention adds nothing."""
        shape = self.manifest[role]["architecture"]
        kind = nn.TransformerEncoderLayer if role == "encoder" else nn.TransformerDecoderLayer
        width = len(self.weights[f"{name}.feed_forward.input.bias"])
        layer = kind(
            shape["hidden"],
            shape["heads"],
            width,
            layer_norm_eps=shape["norm_epsilon"],
            norm_first=True,
        )
        state = {key: torch.zeros_like(value) for key, value in layer.state_dict().items()}
        for ours, theirs in (("input", "linear1"), ("output", "linear2")):
            state[f"{theirs}.weight"] = self.weights[f"{name}.feed_forward.{ours}.weight"].T
            state[f"{theirs}.bias"] = self.weights[f"{name}.feed_forward.{ours}.bias"]
        state |= self._affine(f"{name}.feed_forward", "norm2" if role == "encoder" else "norm3")
        if name.startswith(role):
            state |= self._attention(f"{name}.self_attention", "self_attn", ["qkv"])
            state |= self._affine(f"{name}.self_attention", "norm1")
        if role == "decoder":
            state |= self._attention(f"{name}.cross_attention", "multihead_attn", ["q", "kv"])
            state |= self._affine(f"{name}.cross_attention", "norm2")
        layer.load_state_dict(state)
        return layer.eval()

    def _stack(self, role, ids, *memory, **options):
        shape = self.manifest[role]["architecture"]
        angles = torch.arange(len(ids))[:, None] * torch.logspace(0, -4, shape["hidden"] // 2)
        x = self.weights[f"{role}.embedding.tokens"][ids] * shape["embedding_scale"]
        x = x + torch.cat([angles.sin(), angles.cos()], 1)
        names = [f"{role}.layers.{number}" for number in range(shape["layers"])]
        if role == "encoder" and self.manifest["intermediate"] != "none":
            names.append("intermediate.layers.0")
        for name in names:
            x = self._layer(role, name)(x, *memory, **options)
        gain, shift = self._affine(role, "norm").values()
        return nn.functional.layer_norm(x, gain.shape, gain, shift, shape["norm_epsilon"])

    @torch.no_grad()
    def logits(self, source, target):
        end = self.manifest["encoder"]["vocabulary"]["special"]["end"]
        memory = self._stack("encoder", [*source, end])
        future = nn.Transformer.generate_square_subsequent_mask(len(target) + 1)
        hidden = self._stack("decoder", [self.special["start"], *target], memory, tgt_mask=future)
        return hidden @ self.weights["decoder.embedding.tokens"].T

    def greedy(self, line):
        source, target = self.source.encode(line).ids, []
        while len(target) < len(source) + 50:
            token = int(self.logits(source, target)[-1].argmax())
            if token == self.special["end"]:
                break
            target.append(token)
        return self.target.decode(target).strip()
