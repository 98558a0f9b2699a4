"""What the commands return."""

from __future__ import annotations

import difflib
import html
import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _core
from ._progress import Progress, warn
from ._saved import SavedAnswer

if TYPE_CHECKING:
    import pandas


def _missing(name: str, names: list[str]) -> AttributeError:
    close = difflib.get_close_matches(name, names, n=1)
    advice = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(names)}."
    return AttributeError(f"this result has no field {name!r}. {advice}")


class Row(dict[str, Any]):
    """A dict whose fields are also attributes."""

    __module__ = "stepcast"

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise _missing(name, list(self))
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def to_dict(self) -> dict[str, Any]:
        """The fields as a plain dict."""
        return dict(self)


class Table(list[Row]):
    """A list of rows, such as a run's stages or a search's layouts."""

    __module__ = "stepcast"

    def to_pandas(self) -> pandas.DataFrame:
        """A data frame with a column for each field."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas() needs pandas: pip install pandas") from error
        return pandas.DataFrame([row.to_dict() for row in self])


def _wrapped(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return Table(map(Row, value))
    return Row(value) if isinstance(value, dict) else value


class Plot:
    """A figure. A notebook shows it."""

    __module__ = "stepcast"

    def __init__(self, figure: _core.Figure) -> None:
        self._figure = figure

    @property
    def svg(self) -> str:
        """The figure as an SVG element."""
        return self._figure.svg()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an SVG file, or with gnuplot a PNG or a PDF."""
        warn(self._figure.save(os.fsencode(path)), stacklevel=2)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<stepcast.Plot: {self._figure.title}>"


class Result:
    """A command's answer. Each field of its JSON is an attribute, such as `step_time_s`."""

    __module__ = "stepcast"

    def __init__(self, answer: _core.Answer | SavedAnswer, command: str) -> None:
        self._answer = answer
        self._command = command

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return {name: _wrapped(value) for name, value in self.to_dict().items()}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # A loop over many calls mostly reads one number of each, which needs no tables.
        if "_fields" not in vars(self) and (one := json.loads(self._answer.field(name))):
            return _wrapped(one[name])
        if name not in self._fields and name in self._answer.extras:
            with Progress() as progress:
                extra = json.loads(self._answer.extra(name, progress))[name]
            self._fields[name] = _wrapped(extra)
        if name not in self._fields:
            raise _missing(name, [*self._fields, *self._answer.extras])
        return self._fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields, *self._answer.extras]

    def __reduce__(self) -> tuple[type[Result], tuple[SavedAnswer, str]]:
        if isinstance(self._answer, SavedAnswer):
            return Result, (self._answer, self._command)
        with Progress() as progress:
            return Result, (SavedAnswer(self._answer, progress), self._command)

    def __copy__(self) -> Result:
        return Result(self._answer, self._command)

    def __deepcopy__(self, memo: object) -> Result:
        return self.__copy__()  # The answer never changes, and each result wraps it anew.

    @property
    def warnings(self) -> list[str]:
        """What the call also gave as Python warnings."""
        return self._answer.warnings

    @property
    def files(self) -> list[Path]:
        """The files that the command has written."""
        return [Path(name) for name in self._answer.files]

    @property
    def failed(self) -> bool:
        """Whether a check, such as `verify`, has failed."""
        return self._answer.failed

    @cached_property
    def text(self) -> str:
        """What the program prints."""
        with Progress() as progress:
            return self._answer.text(progress)

    def to_dict(self) -> dict[str, Any]:
        """What the program prints with `--format json`."""
        fields: dict[str, Any] = json.loads(self._answer.json)
        return fields

    def to_csv(self) -> str:
        """What the program prints with `--format csv`."""
        with Progress() as progress:
            return self._answer.csv(progress)

    def to_pandas(self, table: str | None = None) -> pandas.DataFrame:
        """The table of that name. By default it is `results`, or else the fields as one row."""
        if table is None:
            fields = {
                name: value for name, value in self._fields.items() if type(value) is not Table
            }
            tables = [name for name, value in self._fields.items() if value and name not in fields]
            if "results" not in self._fields and (
                self._command in ("run", "replay", "diagnose") or not tables
            ):
                return Table([Row(fields)]).to_pandas()
            if "results" not in self._fields and len(tables) > 1:
                raise ValueError(f"name one of its tables: {', '.join(tables)}.")
            table = "results" if "results" in self._fields else tables[0]
        rows = getattr(self, table)
        return Table([rows] if isinstance(rows, Row) else rows).to_pandas()

    def plot(
        self, kind: str = "", *, x: str = "", y: str = "", value: str = "", title: str | None = None
    ) -> Plot:
        """Draws the results as `stepcast plot` does, by default in the way that suits them."""
        with Progress() as progress:
            figure = self._answer.draw(kind, [x, y, value], progress)
        if title is not None:
            figure.title = title
        return Plot(figure)

    def __repr__(self) -> str:
        return self.text.rstrip("\n") or f"<stepcast.Result of {self._command}>"

    def _repr_html_(self) -> str:
        if self._command == "plot" and not isinstance(self._answer, SavedAnswer):
            return self.plot().svg
        if self._answer.serves:
            return '<a href="{0}" target="_blank">{0}</a>'.format(html.escape(self.address))
        # The class keeps MathJax from reading prices as formulas.
        return (
            '<pre class="tex2jax_ignore mathjax_ignore" style="white-space: pre; '
            f'overflow-x: auto">{html.escape(repr(self))}</pre>'
        )
