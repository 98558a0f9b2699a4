"""Trains one model for a few steps, in one of the two set-ups of docs/guides/measure.md."""

import functools
import math
import statistics
import time
from typing import NamedTuple

import torch
from torch import Tensor, distributed
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from measure.fused import LEARNING_RATE, CrossEntropy, MasterAdam
from measure.transformer import Model, Transformer

# The first steps compile kernels, fill the allocator's cache, and bring the device to its limit.
WARM_UP_STEPS = 3
WARM_UP_S = 1.5
TIMED_STEPS = 5
GIB = 2**30


class Job(NamedTuple):
    model: Model
    seq_len: int
    micro_batch: int
    micro_batches: int
    recompute: bool = False
    # PyTorch's own FSDP, optimizer, loss and checkpoints, in place of what the profile describes.
    stock: bool = False


class Figures(NamedTuple):
    step_time_s: float
    peak_allocated_gib: float
    peak_reserved_gib: float


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job = job
        # The reentrant kind repeats the whole layer. The other stops at the last saved tensor.
        repeat = functools.partial(checkpoint, use_reentrant=not job.stock)
        with torch.device("cuda"):
            self.network = Transformer(job.model, job.seq_len, repeat if job.recompute else None)
        if job.stock:
            distributed.init_process_group(
                "nccl", store=distributed.HashStore(), rank=0, world_size=1
            )
            policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16)
            for module in (*self.network.layers, self.network):
                fully_shard(module, mp_policy=policy)
            self.optimizer = torch.optim.Adam(self.network.parameters(), LEARNING_RATE, fused=True)
        else:
            self.optimizer = MasterAdam(list(self.network.parameters()))

    def loss(self) -> Tensor:
        size = (2, self.job.micro_batch, self.job.seq_len)
        tokens, labels = torch.randint(self.job.model.vocab, size, device="cuda")
        logits = self.network(tokens).flatten(0, 1)
        if self.job.stock:
            return torch.nn.functional.cross_entropy(logits.float(), labels.flatten())
        return CrossEntropy.apply(logits, labels.flatten())

    def step(self) -> float:
        """Returns its seconds. As a loop that logs does, it waits for the loss at the end."""
        start = time.perf_counter()
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            for _ in range(self.job.micro_batches):
                loss = self.loss() / self.job.micro_batches
                loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        if not math.isfinite(loss.item()):
            raise ArithmeticError(f"the loss of {self.job} is {loss.item()}")
        return time.perf_counter() - start


def train(job: Job) -> Figures | None:
    """None if it runs out of memory. It needs a process of its own, for a fresh allocator."""
    torch.manual_seed(0)
    torch.cuda.set_device(0)
    try:
        trainer = Trainer(job)
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        warm_up = [trainer.step() for _ in range(WARM_UP_STEPS)]
        while sum(warm_up[1:]) < WARM_UP_S:
            warm_up.append(trainer.step())
        seconds = statistics.median(trainer.step() for _ in range(TIMED_STEPS))
    except torch.OutOfMemoryError:
        return None
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
    peaks = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    return Figures(seconds, peaks[0] / GIB, peaks[1] / GIB)
