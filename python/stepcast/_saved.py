"""What is left of an answer after pickling."""

from __future__ import annotations

from collections.abc import Sequence

from . import _core


class SavedAnswer:
    """Has the members of `_core.Answer`, with everything but the plots worked out beforehand."""

    serves = False

    def __init__(self, answer: _core.Answer, listener: _core.Listener) -> None:
        self.json = answer.json
        self.warnings = answer.warnings
        self.files = answer.files
        self.failed = answer.failed
        self.extras = answer.extras
        self._extras = {name: answer.extra(name, listener) for name in answer.extras}
        self._text = answer.text(listener)
        self._csv = answer.csv(listener)

    def field(self, name: str) -> str:
        return "{}"

    def text(self, listener: _core.Listener) -> str:
        return self._text

    def csv(self, listener: _core.Listener) -> str:
        return self._csv

    def extra(self, name: str, listener: _core.Listener) -> str:
        return self._extras[name]

    def draw(self, kind: str, x_y_value: Sequence[str], listener: _core.Listener) -> _core.Figure:
        raise _core.InputError(
            "a result that was pickled has no plots. Save them in the process that made it."
        )
