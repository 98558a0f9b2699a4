"""Stepcast's `gpt` and `llama` families, in eager PyTorch."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

# GPT-2's deviation of the first weights and rate of dropout, and Llama 2's base of rotation.
WEIGHT_DEVIATION = 0.02
DROPOUT = 0.1
ROPE_BASE = 10000.0


class Model(NamedTuple):
    """The fields are the keys of a config's `model`."""

    family: str
    layers: int
    hidden: int
    ffn_hidden: int
    heads: int
    kv_heads: int
    vocab: int
    tied_embeddings: bool
    dropout: bool = False


def make_norm(model: Model) -> nn.Module:
    return nn.LayerNorm(model.hidden) if model.family == "gpt" else nn.RMSNorm(model.hidden, 1e-5)


def rotation(seq_len: int, head_dim: int) -> Tensor:
    """RoPE's cosines and sines, for a tensor of batch x tokens x heads x head_dim."""
    rates = ROPE_BASE ** -(torch.arange(0, head_dim, 2) / head_dim)
    angles = torch.outer(torch.arange(seq_len), rates).repeat(1, 2)[:, None]
    return torch.stack([angles.cos(), angles.sin()]).bfloat16()


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * turns[0] + torch.cat([-second, first], dim=-1) * turns[1]


class Layer(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.is_gpt = model.family == "gpt"
        self.head_dim = model.hidden // model.heads
        self.head_counts = [model.heads, model.kv_heads, model.kv_heads]
        self.dropout = nn.Dropout(DROPOUT if model.dropout else 0)
        self.norm1, self.norm2 = make_norm(model), make_norm(model)
        self.qkv = nn.Linear(model.hidden, sum(self.head_counts) * self.head_dim, self.is_gpt)
        self.out = nn.Linear(model.hidden, model.hidden, self.is_gpt)
        self.up = nn.Linear(model.hidden, model.ffn_hidden * (1 if self.is_gpt else 2), self.is_gpt)
        self.down = nn.Linear(model.ffn_hidden, model.hidden, self.is_gpt)

    def attend(self, x: Tensor, turns: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (-1, self.head_dim)).split(self.head_counts, dim=2)
        if not self.is_gpt:
            # As a view, v would keep the unrotated q and k alive until backward.
            q, k, v = rotate(q, turns), rotate(k, turns), v.contiguous()
        context = functional.scaled_dot_product_attention(
            *(part.transpose(1, 2) for part in (q, k, v)),
            dropout_p=self.dropout.p,
            is_causal=True,
            enable_gqa=k.shape != q.shape,
        )
        return self.out(context.transpose(1, 2).flatten(2))

    def mlp(self, x: Tensor) -> Tensor:
        if self.is_gpt:
            return self.down(functional.gelu(self.up(x)))
        gate, up = self.up(x).chunk(2, dim=-1)
        return self.down(functional.silu(gate) * up)

    def forward(self, x: Tensor, turns: Tensor) -> Tensor:
        x = x + self.dropout(self.attend(self.norm1(x), turns))
        return x + self.dropout(self.mlp(self.norm2(x)))


class Transformer(nn.Module):
    """From tokens to logits. `checkpoint`, if given, runs each layer."""

    def __init__(
        self, model: Model, seq_len: int, checkpoint: Callable[..., Tensor] | None
    ) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        self.embedding = nn.Embedding(model.vocab, model.hidden)
        self.places = nn.Embedding(seq_len, model.hidden) if model.family == "gpt" else None
        self.turns = rotation(seq_len, model.hidden // model.heads)
        self.dropout = nn.Dropout(DROPOUT if model.dropout else 0)
        self.layers = nn.ModuleList(Layer(model) for _ in range(model.layers))
        self.norm = make_norm(model)
        self.head = nn.Linear(model.hidden, model.vocab, bias=False)
        if model.tied_embeddings:
            self.head.weight = self.embedding.weight
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=WEIGHT_DEVIATION)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        if self.places is not None:
            x = x + self.places(torch.arange(tokens.shape[1], device=tokens.device))
        x = self.dropout(x)
        for layer in self.layers:
            x = self.checkpoint(layer, x, self.turns) if self.checkpoint else layer(x, self.turns)
        return self.head(self.norm(x))
