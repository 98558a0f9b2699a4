"""Stepcast predicts a distributed training step: its time, bubble and memory.

    step = stepcast.run("llama3-70b", {"parallel.tp": 8, "parallel.pp": 4})
    step.step_time_s, step.stages, step.plot()

There is a function for each command of the program, with the command's options as keywords. The one
for `import` is `import_`.
"""

from ._commands import *  # noqa: F401, F403
from ._core import InputError, version as __version__
from ._progress import StepcastWarning
from ._results import Plot, Result, Row, Table

from . import _commands

__all__ = ["InputError", "Plot", "Result", "Row", "StepcastWarning", "Table", "__version__"]
__all__ += _commands.__all__

InputError.__module__ = __name__
InputError.__doc__ = "Input that has to change. The message gives its place and cause."
