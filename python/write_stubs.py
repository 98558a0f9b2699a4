"""Prints stepcast/_commands.pyi, from the table of commands. `./dev examples` runs it."""

from __future__ import annotations

import importlib
import textwrap

from stepcast import _core

# The module itself, whose helpers its stub leaves out.
commands = importlib.import_module("stepcast._commands")

HEADER = """\
# Generated from the table of commands by `./dev examples`.

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal

from ._results import Result

_Path = str | PathLike[str]
_Value = str | float
"""


def type_of(option: _core.Option) -> str:
    if option["name"] in ("set", "env"):
        return "Mapping[str, Any] | Iterable[str]"
    if option["name"] in ("config", "file") and not option["repeatable"]:
        return "_Path | Mapping[str, Any]"
    if option["repeatable"]:
        return "_Path | Iterable[_Path]"
    if option["choices"]:
        return "Literal[" + ", ".join(f'"{choice}"' for choice in option["choices"]) + "]"
    if option["is_switch"]:
        return "bool"
    if option["is_count"]:
        return "int"
    return "_Path" if option["is_path"] else "_Value"


def stub_of(command: _core.Command) -> str:
    lines = [f"def {commands.python_name(command['name'])}("]
    for option in commands.offered_options(command):
        if not commands.is_positional(option) and "    *," not in lines:
            lines.append("    *,")
        default = "" if option["required"] else " | None = None"
        lines.append(f"    {commands.python_name(option['name'])}: {type_of(option)}{default},")
    lines.append(") -> Result:")
    for line in f'"""{commands.docstring(command)}\n"""'.splitlines():
        hanging = "            " if line.startswith(" ") else "    "
        lines.append(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent=hanging))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    names = "".join(f'    "{name}",\n' for name in commands.__all__)
    print(HEADER, f"__all__ = [\n{names}]\n", *map(stub_of, _core.commands()), sep="\n", end="")
