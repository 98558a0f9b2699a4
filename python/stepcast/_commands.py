"""A function for each command in the program's table. _commands.pyi has their types."""

from __future__ import annotations

import inspect
import json
import keyword
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _core
from ._progress import Progress, warn
from ._results import Result

# A page is served for as long as its answer lives.
_pages: list[_core.Answer] = []


def python_name(name: str) -> str:
    if name == "set":
        return "overrides"
    return name.replace("-", "_") + ("_" if keyword.iskeyword(name) else "")


def offered_options(command: _core.Command) -> list[_core.Option]:
    """The operand and the overrides come first. A result has every format."""
    options = [option for option in command["options"] if option["name"] != "format"]
    return sorted(options, key=lambda option: (not option["is_operand"], option["name"] != "set"))


def is_positional(option: _core.Option) -> bool:
    return option["is_operand"] or option["name"] == "set"


def docstring(command: _core.Command) -> str:
    lines = [command["summary"], "", "Args:"]
    for option in offered_options(command):
        text = option["help"]
        if option["name"] == "config":
            text += " It may also be a dict, or a config's text."
        if option["name"] == "set":
            text = 'Keys of the config to override, as in {"parallel.tp": 8}.'
        if option["default"]:
            text += f" The default is {option['default']}."
        lines.append(f"    {python_name(option['name'])}: {text}")
    return "\n".join(lines)


def _plain(value: object) -> object:
    """What `json` can't write itself: paths, NumPy's and pandas's values, and other containers."""
    if isinstance(value, Result):
        raise TypeError("give a result's `config` or `changes`, or call its own plot().")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a config can't hold {value!r}. Use text, numbers, lists and dicts.")


def _text(value: object) -> str:
    if not isinstance(value, (str, int, float, list, dict)):
        value = _plain(value)
    return (
        value if isinstance(value, str) else json.dumps(value, default=_plain, ensure_ascii=False)
    )


def _words(option: _core.Option, value: object) -> list[str]:
    if isinstance(value, bool) and option["is_path"]:
        raise TypeError(f"{python_name(option['name'])} takes a path, and not {value}.")
    if option["repeatable"] and isinstance(value, Mapping):
        return [f"{key}={'' if item is None else _text(item)}" for key, item in value.items()]
    if option["repeatable"] and isinstance(value, Iterable) and not isinstance(value, str):
        return [_text(item) for item in value]
    return [_text(value)]


def _is_content(option: _core.Option, value: object) -> bool:
    """Whether an operand is a file's content, rather than its name."""
    return (option["is_operand"] or option["name"] == "config") and (
        isinstance(value, Mapping) or (isinstance(value, str) and "\n" in value)
    )


def _function(command: _core.Command) -> Callable[..., Result]:
    options = {python_name(option["name"]): option for option in offered_options(command)}
    parameter = inspect.Parameter
    signature = inspect.Signature(
        [
            parameter(
                name,
                parameter.POSITIONAL_OR_KEYWORD
                if is_positional(option)
                else parameter.KEYWORD_ONLY,
                default=parameter.empty if option["required"] else None,
            )
            for name, option in options.items()
        ]
    )

    def call(*arguments: Any, **keywords: Any) -> Result:
        values: dict[str, list[bytes]] = {}
        content = None
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            option = options[name]
            if _is_content(option, value):
                content = _text(value)
            elif value is not None:
                values[option["name"]] = [os.fsencode(word) for word in _words(option, value)]
        with Progress() as progress:
            answer = _core.call(command["name"], values, content, progress)
        if answer.serves:
            _pages.append(answer)
        warn(answer.warnings, stacklevel=2)
        return Result(answer, command["name"])

    call.__name__ = call.__qualname__ = python_name(command["name"])
    call.__module__ = "stepcast"
    call.__doc__ = docstring(command)
    setattr(call, "__signature__", signature)
    return call


_functions = {python_name(command["name"]): _function(command) for command in _core.commands()}
globals().update(_functions)
__all__ = list(_functions)
