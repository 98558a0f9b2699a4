"""What a call tells its user besides the result."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable


class StepcastWarning(UserWarning):
    """Something that is allowed, but that may make the prediction less useful."""

    __module__ = "stepcast"


def warn(messages: Iterable[str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, StepcastWarning, stacklevel + 1)


class Progress:
    """Shows one line on standard error while a call lasts, from its first second on."""

    def __init__(self) -> None:
        self._width = 0
        self._next_line_at = 1.0

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        self._erase()

    def __call__(self, seconds: float, line: str, notes: list[str]) -> None:
        for note in notes:
            self._erase()
            print(note, file=sys.stderr)
        if seconds < self._next_line_at or not line or sys.stderr is None:
            return
        # A notebook redraws a line as a terminal does. A log gets few, and keeps them.
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            print("\r" + line[:79].ljust(self._width), end="", file=sys.stderr, flush=True)
            self._width = min(len(line), 79)
            self._next_line_at = seconds + 0.2
        else:
            print(line, file=sys.stderr, flush=True)
            self._next_line_at = seconds + 10

    def _erase(self) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0
