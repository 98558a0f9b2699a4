"""Times work on the device, in a short burst or under a steady load."""

import importlib.util
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

Work = Callable[[], object]

# The host reads the sensors once a slice, while the next one runs.
SLICE_S = 0.1
# Before a burst, for the device to leave its power limit.
REST_S = 0.3
BURSTS = 3
HAS_SENSORS = importlib.util.find_spec("pynvml") is not None


@dataclass(frozen=True)
class Timing:
    seconds: float
    clock_mhz: int | None = None
    power_w: int | None = None


def describe_machine() -> tuple[str, str]:
    """The device's name, and the versions of the software with today's date."""
    versions = [f"PyTorch {torch.__version__}", f"cuDNN {torch.backends.cudnn.version()}"]
    if HAS_SENSORS:
        import pynvml

        pynvml.nvmlInit()
        versions.append(f"driver {pynvml.nvmlSystemGetDriverVersion()}")
    return torch.cuda.get_device_name(), "; ".join([*versions, time.strftime("%Y-%m-%d")])


def mark() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def seconds_between(start: torch.cuda.Event, end: torch.cuda.Event) -> float:
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def time_once(work: Work) -> float:
    """Behind another call, which hides the launch."""
    work()
    start = mark()
    work()
    return seconds_between(start, mark())


def time_burst(work: Work) -> Timing:
    """A burst is over before the sensors show it."""
    samples = []
    for _ in range(BURSTS):
        time.sleep(REST_S)
        samples.append(time_once(work))
    return Timing(statistics.median(samples))


def time_sustained(work: Work, seconds: float) -> Timing:
    """Keeps the device busy for so long, and takes the mean of the second half."""
    once = time_once(work)
    calls = math.ceil(SLICE_S / once)
    half = max(2, round(seconds / 2 / (calls * once)))
    marks = [mark()]
    clocks, milliwatts = [], []
    for _ in range(2 * half):
        for _ in range(calls):
            work()
        marks.append(mark())
        marks[-2].synchronize()
        if HAS_SENSORS:
            clocks.append(torch.cuda.clock_rate())
            milliwatts.append(torch.cuda.power_draw())
    each = seconds_between(marks[half], marks[-1]) / (half * calls)
    if not HAS_SENSORS:
        return Timing(each)
    # The driver's figure for power is a mean over the last second.
    return Timing(each, round(statistics.mean(clocks[half:])), round(milliwatts[-1] / 1e3))
