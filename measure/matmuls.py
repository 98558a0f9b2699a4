"""The three matmuls of a linear layer, in bf16 and fp8."""

import functools
import math
from collections.abc import Iterator

import torch

from measure.table import Options, Row
from measure.timing import Work, time_burst, time_once, time_sustained

# Tokens, inputs and outputs.
LAYERS = [
    # Llama 3 8B.
    (8192, 4096, 6144),
    (8192, 4096, 4096),
    (8192, 4096, 28672),
    (8192, 14336, 4096),
    # Llama 3 70B at tp 8.
    (4096, 8192, 1280),
    (4096, 1024, 8192),
    (4096, 8192, 7168),
    (4096, 3584, 8192),
    # Small models, and a small batch.
    (16384, 1024, 3072),
    (16384, 2048, 8192),
    (2048, 2048, 2048),
]
TRIAL_LAYERS = [(512, 256, 1024)]
LOAD_S = 3.0
# Calls are replayed from a graph of about this length, so that the host never holds them back.
GRAPH_S = 2e-3
# Calls take turns on this many sets of operands, so that few of their reads hit the cache.
OPERAND_SETS = 4


def random_matrix(rows: int, columns: int, by_column: bool, dtype: torch.dtype) -> torch.Tensor:
    """Random, since a device draws less power on zeros, and so runs faster."""
    if by_column:
        return random_matrix(columns, rows, False, dtype).t()
    return torch.randn(rows, columns, device="cuda").to(dtype)


def product(m: int, n: int, k: int, role: str, dtype: str) -> Work:
    """Its operands lie in memory as they do in training."""
    result = torch.empty(m, n, device="cuda", dtype=torch.bfloat16)
    if dtype == "bf16":
        left = random_matrix(m, k, role == "wgrad", torch.bfloat16)
        right = random_matrix(k, n, role == "fwd", torch.bfloat16)
        return functools.partial(torch.mm, left, right, out=result)
    # As in Transformer Engine's hybrid recipe: gradients are e5m2, and only forward sums fast.
    left = random_matrix(m, k, False, torch.float8_e4m3fn if role == "fwd" else torch.float8_e5m2)
    right = random_matrix(k, n, True, torch.float8_e4m3fn)
    scale = torch.ones((), device="cuda")
    return lambda: torch._scaled_mm(
        left, right, scale, scale, out_dtype=result.dtype, use_fast_accum=role == "fwd", out=result
    )


def time_product(m: int, n: int, k: int, role: str, dtype: str, seconds: float) -> Iterator[Row]:
    products = [product(m, n, k, role, dtype) for _ in range(OPERAND_SETS)]
    calls = math.ceil(GRAPH_S / time_once(products[0]))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in range(calls):
            products[call % OPERAND_SETS]()
    timings = {"burst": time_burst(graph.replay)}
    timings["sustained"] = time_sustained(graph.replay, seconds)
    for load, timing in timings.items():
        yield {
            "dtype": dtype,
            "role": role,
            "m": m,
            "n": n,
            "k": k,
            "load": load,
            "time_us": timing.seconds / calls * 1e6,
            "clock_mhz": timing.clock_mhz,
            "power_w": timing.power_w,
        }


def rows(options: Options) -> Iterator[Row]:
    has_fp8 = torch.cuda.get_device_capability() >= (8, 9)
    seconds = 0 if options.trial else LOAD_S
    for dtype in ("bf16", "fp8") if has_fp8 else ("bf16",):
        for tokens, inputs, outputs in TRIAL_LAYERS if options.trial else LAYERS:
            shapes = {
                "fwd": (tokens, outputs, inputs),
                "dgrad": (tokens, inputs, outputs),
                "wgrad": (outputs, inputs, tokens),
            }
            for role, shape in shapes.items():
                for row in time_product(*shape, role, dtype, seconds):
                    yield row | {"device": options.device, "source": options.versions}
