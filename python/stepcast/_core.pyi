from collections.abc import Callable, Sequence
from typing import TypedDict

version: str

# Receives the seconds so far, a line of progress, and any lines that the command had to say.
Listener = Callable[[float, str, list[str]], None]

class InputError(ValueError): ...

class Option(TypedDict):
    name: str
    help: str
    default: str
    required: bool
    repeatable: bool
    is_operand: bool
    is_switch: bool
    is_count: bool
    is_path: bool
    choices: list[str]

class Command(TypedDict):
    name: str
    summary: str
    options: list[Option]

class Figure:
    title: str
    def svg(self) -> str: ...
    def save(self, path: bytes, /) -> list[str]:
        """Returns warnings."""

class Answer:
    json: str
    warnings: list[str]
    files: list[str]
    failed: bool
    serves: bool
    extras: list[str]
    def field(self, name: str, /) -> str:
        """A JSON object with that one field, which is empty unless it is a plain value."""
    def text(self, listener: Listener, /) -> str: ...
    def csv(self, listener: Listener, /) -> str: ...
    def extra(self, name: str, listener: Listener, /) -> str:
        """A JSON object with that one field."""
    def draw(self, kind: str, x_y_value: Sequence[str], listener: Listener, /) -> Figure: ...

def commands() -> list[Command]: ...
def call(
    name: str, values: dict[str, list[bytes]], text: str | None, listener: Listener, /
) -> Answer: ...
def main(words: list[bytes], /) -> int: ...
