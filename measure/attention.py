"""PyTorch's attention, forward and backward, with each of its fused kernels."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from measure.table import Options, Row
from measure.timing import Timing, time_sustained


class Shape(NamedTuple):
    batch: int
    seq: int
    heads: int
    kv_heads: int
    head_dim: int
    causal: int = 1


BACKENDS = {
    "flash_attention_2": SDPBackend.FLASH_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "memory_efficient": SDPBackend.EFFICIENT_ATTENTION,
}
TOKENS = 32768
SHAPES = [
    Shape(TOKENS // seq, seq, *heads)
    for heads in [(16, 16, 128), (32, 8, 128), (32, 32, 64), (8, 8, 256)]
    for seq in (512, 2048, 8192, 32768)
] + [Shape(1, 8192, 8, 1, 128), Shape(16, 2048, 16, 16, 128, 0), Shape(4, 8192, 32, 32, 64, 0)]
TRIAL_SHAPES = [Shape(1, 256, 4, 4, 64), Shape(1, 256, 4, 2, 128)]
LOAD_S = 1.5


def time_passes(shape: Shape, seconds: float) -> dict[str, Timing]:
    def operand(heads: int) -> torch.Tensor:
        # Token by token in memory, as a projection leaves it.
        size = (shape.batch, shape.seq, heads, shape.head_dim)
        return torch.randn(size, device="cuda", dtype=torch.bfloat16).transpose(1, 2)

    qkv = [operand(n).requires_grad_() for n in (shape.heads, shape.kv_heads, shape.kv_heads)]

    def forward() -> torch.Tensor:
        return scaled_dot_product_attention(
            *qkv, is_causal=bool(shape.causal), enable_gqa=shape.kv_heads < shape.heads
        )

    context, gradient = forward(), operand(shape.heads)

    def backward() -> object:
        return torch.autograd.grad(context, qkv, gradient, retain_graph=True)

    return {"fwd": time_sustained(forward, seconds), "bwd": time_sustained(backward, seconds)}


def rows(options: Options) -> Iterator[Row]:
    for kernel, backend in BACKENDS.items():
        for shape in TRIAL_SHAPES if options.trial else SHAPES:
            try:
                with sdpa_kernel(backend):
                    timings = time_passes(shape, 0 if options.trial else LOAD_S)
            except RuntimeError as error:
                if "No available kernel" not in str(error):
                    raise
                print(f"measure: {kernel} can't run {shape}.", file=sys.stderr)
                continue
            for name, timing in timings.items():
                yield {
                    "kernel": kernel,
                    "pass": name,
                    **shape._asdict(),
                    "time_us": timing.seconds * 1e6,
                    "clock_mhz": timing.clock_mhz,
                    "power_w": timing.power_w,
                    "device": options.device,
                    "source": options.versions,
                }
