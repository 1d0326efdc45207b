"""Counts pest damage on roots and leaves from photos."""

from typing import TYPE_CHECKING, Any

from pockmark.errors import AccessError, BundleError, PockmarkError, ServerError, UsageError
from pockmark.result import Result
from pockmark.version import __version__

if TYPE_CHECKING:
    from pockmark.scanner import Scanner, scan

__all__ = [
    "AccessError",
    "BundleError",
    "PockmarkError",
    "Result",
    "Scanner",
    "ServerError",
    "UsageError",
    "__version__",
    "scan",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pockmark --help` does not wait for numpy.
    if name in ("Scanner", "scan"):
        from pockmark import scanner

        return getattr(scanner, name)
    raise AttributeError(f"module 'pockmark' has no attribute {name!r}")
