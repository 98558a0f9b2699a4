"""The training runs to measure, as a table of runs."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from measure.fused import check_against_pytorch
from measure.table import Options, Row
from measure.training import Figures, Job, train
from measure.transformer import Model

Result = TypeVar("Result")

MODELS = {
    "llama-370m": Model("llama", 24, 1024, 2816, 16, 16, 32000, False),
    "llama-1.2b": Model("llama", 16, 2048, 8192, 32, 8, 128256, True),
    "llama-1.3b": Model("llama", 24, 2048, 5504, 16, 16, 32000, False),
    "llama-2b": Model("llama", 8, 4096, 14336, 32, 8, 32000, False),
    "gpt-350m": Model("gpt", 24, 1024, 4096, 16, 16, 50304, True, dropout=True),
    "gpt-1.3b": Model("gpt", 24, 2048, 8192, 16, 16, 50304, True),
    "gpt-2.1b": Model("gpt", 6, 5120, 20480, 40, 40, 50304, True),
    "gpt-2.7b": Model("gpt", 32, 2560, 10240, 32, 32, 50304, True),
    "llama-tiny": Model("llama", 2, 256, 512, 4, 2, 1024, False),
    "gpt-tiny": Model("gpt", 2, 256, 1024, 4, 4, 1024, True, dropout=True),
}
# The model, sequence length, micro-batch, micro-batches in a step, and full recomputation.
Case = tuple[str, int, int, int, bool]
# These run in both set-ups.
SHARED_CASES: list[Case] = [
    ("llama-1.2b", 4096, 2, 4, False),
    ("llama-1.3b", 2048, 8, 1, False),
    ("llama-2b", 8192, 2, 2, True),
    ("gpt-1.3b", 2048, 8, 2, False),
    ("gpt-2.7b", 2048, 8, 1, True),
]
CASES: list[Case] = SHARED_CASES + [
    ("llama-370m", 2048, 8, 4, False),
    ("llama-370m", 1024, 1, 16, False),
    ("llama-370m", 32768, 1, 1, True),
    ("llama-1.2b", 8192, 2, 1, True),
    ("llama-1.3b", 4096, 1, 8, False),
    ("llama-1.3b", 16384, 1, 1, False),
    ("llama-2b", 4096, 1, 1, False),
    ("llama-2b", 4096, 4, 2, False),
    ("gpt-350m", 1024, 16, 4, False),
    ("gpt-350m", 1024, 32, 1, True),
    ("gpt-1.3b", 512, 4, 8, False),
    ("gpt-1.3b", 8192, 4, 1, False),
    ("gpt-1.3b", 8192, 5, 1, False),
    ("gpt-2.1b", 2048, 4, 4, False),
    ("gpt-2.1b", 4096, 8, 1, True),
    ("gpt-2.7b", 2048, 4, 2, False),
]
TRIAL_CASES: list[Case] = [("llama-tiny", 256, 2, 2, True), ("gpt-tiny", 256, 2, 1, False)]


def in_new_process(function: Callable[..., Result], *arguments: object) -> Result:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch.distributed.fsdp", "torch._dynamo"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def row_of(name: str, job: Job, figures: Figures | None) -> Row:
    suite = "stock" if job.stock else "profile"
    batch = f"{job.seq_len}x{job.micro_batch}x{job.micro_batches}"
    measured = figures._asdict() if figures else dict.fromkeys(Figures._fields)
    return {
        "id": f"{suite}-{name}-{batch}" + ("-full" if job.recompute else ""),
        "suite": suite,
        "name": name,
        **{f"model.{key}": value for key, value in job.model._asdict().items()},
        "cluster.devices": 1,
        "training.seq_len": job.seq_len,
        "training.micro_batch": job.micro_batch,
        "training.global_batch": job.micro_batch * job.micro_batches,
        "training.recompute": "full" if job.recompute else "none",
        "software.base": "fsdp",
        "software.attention": "flash",
        "software.loss": "unfused" if job.stock else None,
        **{f"measured.{key}": value for key, value in measured.items()},
        "measured.fits": figures is not None,
    }


def rows(options: Options) -> Iterator[Row]:
    in_new_process(check_against_pytorch)
    for stock, cases in ((False, CASES), (True, SHARED_CASES)):
        for name, seq_len, batch, batches, recompute in TRIAL_CASES if options.trial else cases:
            job = Job(MODELS[name], seq_len, batch, batches, recompute, stock)
            row = row_of(name, job, in_new_process(train, job))
            yield row | {"source": f"{options.device}; {options.versions}"}
