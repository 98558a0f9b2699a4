"""The two kernels that the `fsdp` profile describes and PyTorch lacks: a cross-entropy that reads
16-bit logits once, and an Adam that updates fp32 master weights from 16-bit gradients."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# Elements that a program handles at a time.
BLOCK = 4096
# PyTorch's defaults for Adam, with a rate that leaves the weights much as they start.
BETAS = (0.9, 0.999)
EPSILON = 1e-8
LEARNING_RATE = 1e-5


@triton.jit
def log_sum_kernel(
    logits: tl.tensor, log_sums: tl.tensor, vocab: tl.tensor, block: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64)
    most = -float("inf")
    total = 0.0
    for start in range(0, vocab, block):
        at = start + tl.arange(0, block)
        x = tl.load(logits + row * vocab + at, at < vocab, -float("inf")).to(tl.float32)
        new_most = tl.maximum(most, tl.max(x, 0))
        total = total * tl.exp(most - new_most) + tl.sum(tl.exp(x - new_most), 0)
        most = new_most
    tl.store(log_sums + row, most + tl.log(total))


@triton.jit
def loss_gradient_kernel(
    logits: tl.tensor,
    log_sums: tl.tensor,
    labels: tl.tensor,
    scale: tl.tensor,
    gradient: tl.tensor,
    vocab: tl.tensor,
    block: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    at = tl.program_id(1) * block + tl.arange(0, block)
    x = tl.load(logits + row * vocab + at, at < vocab).to(tl.float32)
    slope = tl.exp(x - tl.load(log_sums + row)) - tl.where(at == tl.load(labels + row), 1.0, 0.0)
    tl.store(gradient + row * vocab + at, slope * tl.load(scale), at < vocab)


class CrossEntropy(torch.autograd.Function):
    """The mean over the rows of the logits."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor) -> Tensor:
        rows, vocab = logits.shape
        log_sums = logits.new_empty(rows, dtype=torch.float32)
        log_sum_kernel[(rows,)](logits, log_sums, vocab, BLOCK)
        context.save_for_backward(logits, log_sums, labels)
        return (log_sums - logits.gather(1, labels[:, None])[:, 0]).mean()

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:
        logits, log_sums, labels = context.saved_tensors
        rows, vocab = logits.shape
        gradient = torch.empty_like(logits)
        loss_gradient_kernel[(rows, triton.cdiv(vocab, BLOCK))](
            logits, log_sums, labels, slope / rows, gradient, vocab, BLOCK
        )
        return gradient, None


@triton.jit
def adam_kernel(
    weights: tl.tensor,
    gradients: tl.tensor,
    masters: tl.tensor,
    means: tl.tensor,
    squares: tl.tensor,
    count: tl.tensor,
    rate: tl.tensor,
    square_correction: tl.tensor,
    beta1: tl.constexpr,
    beta2: tl.constexpr,
    epsilon: tl.constexpr,
    block: tl.constexpr,
) -> None:
    at = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inside = at < count
    gradient = tl.load(gradients + at, inside).to(tl.float32)
    mean = beta1 * tl.load(means + at, inside) + (1 - beta1) * gradient
    square = beta2 * tl.load(squares + at, inside) + (1 - beta2) * gradient * gradient
    change = rate * mean / (tl.sqrt(square / square_correction) + epsilon)
    master = tl.load(masters + at, inside) - change
    tl.store(means + at, mean, inside)
    tl.store(squares + at, square, inside)
    tl.store(masters + at, master, inside)
    tl.store(weights + at, master, inside)


class MasterAdam:
    """Turns fp32 parameters into views of one bf16 buffer, and gives them gradients in another."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.masters = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self.weights = self.masters.bfloat16()
        self.gradients = torch.zeros_like(self.weights)
        sizes = [parameter.numel() for parameter in parameters]
        parts = zip(parameters, self.weights.split(sizes), self.gradients.split(sizes))
        for parameter, weight, gradient in parts:
            parameter.data = weight.view(parameter.shape)
            parameter.grad = gradient.view(parameter.shape)
        # Or these would be cut from what the fp32 parameters have left in the allocator's cache.
        torch.cuda.empty_cache()
        self.moments = torch.zeros_like(self.masters), torch.zeros_like(self.masters)
        self.steps = 0

    def step(self) -> None:
        self.steps += 1
        count = self.masters.numel()
        corrections = [1 - beta**self.steps for beta in BETAS]
        buffers = (self.weights, self.gradients, self.masters, *self.moments)
        adam_kernel[(triton.cdiv(count, BLOCK),)](
            *buffers, count, LEARNING_RATE / corrections[0], corrections[1], *BETAS, EPSILON, BLOCK,
            num_warps=16,
        )

    def zero_grad(self) -> None:
        self.gradients.zero_()


def check_against_pytorch() -> None:
    """A kernel that skipped some of its work would pass for a fast one."""
    logits = torch.randn(64, BLOCK + 100, device="cuda").bfloat16().requires_grad_()
    labels = torch.randint(logits.shape[1], (64,), device="cuda")
    losses = [
        CrossEntropy.apply(logits, labels),
        torch.nn.functional.cross_entropy(logits.float(), labels),
    ]
    torch.testing.assert_close(*losses)
    slopes = [torch.autograd.grad(loss, logits)[0] for loss in losses]
    torch.testing.assert_close(*slopes, rtol=0.02, atol=0)

    ours, theirs = (torch.nn.Parameter(torch.zeros(BLOCK + 100, device="cuda")) for _ in range(2))
    adam = MasterAdam([ours])
    reference = torch.optim.Adam([theirs], LEARNING_RATE, BETAS, EPSILON)
    for _ in range(2):
        theirs.grad = ours.grad.normal_().float()
        adam.step()
        reference.step()
    torch.testing.assert_close(adam.masters, theirs.data, rtol=0, atol=LEARNING_RATE / 1000)
    torch.testing.assert_close(ours.data, adam.masters.bfloat16())
