"""The options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, Token, convert, validators


def _any_case(kind: Any, tokens: Sequence[Token]) -> Any:
    return convert(kind, [token.evolve(value=token.value.lower()) for token in tokens])


def between(low: float, high: float) -> Parameter:
    return Parameter(validator=validators.Number(gte=low, lte=high))


def listed(*texts: str | None) -> list[str]:
    """Splits lists such as `A,B`."""
    return [word.strip() for text in texts for word in (text or "").split(",") if word.strip()]


ANY_CASE = Parameter(converter=_any_case)

# Listed here too, since `--help` must not wait for the assays to load.
AssayName = Literal["holes", "lesions", "defoliation", "canopy", "plot-score"]

_MODEL = "leaf-spot, leaf-eaten, weevil-synthetic, canopy-synthetic, or a bundle's folder."
Model = Annotated[str, Parameter(help=_MODEL)]
Models = Annotated[tuple[str, ...], Parameter(help=f"{_MODEL} Repeatable.")]
Server = Annotated[
    str | None,
    Parameter(help="Scan through Triton at HOST:PORT, or a gateway at https://HOST:PORT."),
]
Jsonl = Annotated[bool, Parameter(help="Print JSON Lines, not a table.")]
Port = Annotated[int, between(0, 65535)]
Scale = Annotated[float | None, between(1e-4, 1e3)]
StoreFolder = Annotated[Path, Parameter(help="The store's folder.")]


@Parameter(name="*")
@dataclass(frozen=True)
class Scanning:
    server: Server = None
    device: Literal["cpu", "cuda"] | None = None
    "Where to scan in this process. The default is cpu."
    confidence: float | None = None
    "Count marks from here up. The default is the bundle's."


@Parameter(name="*", group="Samples, which `pockmark web` keeps in the store")
@dataclass(frozen=True)
class Samples:
    samples: Path | None = None
    "A CSV or XLSX sheet: plot, genotype, replication, trial."
    id_column: str | None = None
    "The sheet's column of plot ids, if it has its own name."
    sections: str | None = None
    "Such as A,B,C,D? which is the default for holes; or `any`."
    mm_per_px: Scale = None
    "For photos with no scale."
