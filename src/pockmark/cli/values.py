"""Argument types and help that commands share."""

import argparse
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)

ASSAYS = ["holes", "lesions", "canopy", "plot-score"]
SERVER_HELP = "scan through Triton at HOST:PORT, or a gateway at https://HOST:PORT"
MODEL_HELP = "leaf-spot, weevil-synthetic, canopy-synthetic, or a bundle's folder"


def between(low: Number, high: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(low)(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return value

    return number


def listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def add_engine(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--server", metavar="ADDRESS", help=SERVER_HELP)
    add("--device", choices=["cpu", "cuda"], help="where to scan in this process (default: cpu)")
    add(
        "--confidence",
        type=float,
        metavar="X",
        help="count marks from here up (default: the bundle's)",
    )
