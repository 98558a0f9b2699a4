"""What every part is given, and how its rows are saved."""

import csv
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

Row = dict[str, object]


@dataclass(frozen=True)
class Options:
    trial: bool
    device: str
    versions: str


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def write_table(path: Path, rows: Iterable[Row]) -> None:
    """Saves each row as it comes, so that an interrupted run keeps what it has measured."""
    for number, row in enumerate(rows, start=1):
        with path.open("x" if number == 1 else "a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            if number == 1:
                writer.writerow(row)
            writer.writerow(map(cell, row.values()))
        if sys.stderr.isatty():
            print(f"\r{path}: {number} rows", end="", file=sys.stderr)
    print(f"\r{path}: finished  ", file=sys.stderr)
