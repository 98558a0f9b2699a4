"""The command line. It loads PyTorch late, so that --help and errors need none."""

import argparse
import importlib
import importlib.util
import sys
from pathlib import Path

from measure.table import Options, write_table

PARTS = ("steps", "matmuls", "attention")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m measure",
        description="Time training steps, matmuls and attention on one NVIDIA GPU. "
        "See docs/guides/measure.md.",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the tables")
    parser.add_argument("--only", choices=PARTS, action="append", help="take only this part")
    parser.add_argument(
        "--trial", action="store_true", help="a few tiny cases, to see that everything runs"
    )
    return parser.parse_args()


def check_machine() -> None:
    for package in ("torch", "triton"):
        if importlib.util.find_spec(package) is None:
            sys.exit(f"measure: Python package {package} is missing. See docs/guides/measure.md.")
    import torch

    if not torch.cuda.is_available():
        sys.exit("measure: PyTorch finds no CUDA device.")
    if torch.cuda.get_device_capability() < (8, 0):
        sys.exit("measure: bf16 and flash attention need a GPU of the A100's generation or later.")


def main() -> None:
    arguments = parse_arguments()
    paths = {part: arguments.out / f"{part}.csv" for part in arguments.only or PARTS}
    for path in paths.values():
        if path.exists():
            sys.exit(f"measure: {path} exists. Remove it, or give another --out.")
    check_machine()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"measure: can't make the folder {arguments.out}: {error.strerror}.")
    from measure.timing import describe_machine

    options = Options(arguments.trial, *describe_machine())
    for part, path in paths.items():
        write_table(path, importlib.import_module(f"measure.{part}").rows(options))


if __name__ == "__main__":
    main()
