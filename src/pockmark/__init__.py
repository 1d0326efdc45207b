"""Counts pest damage on roots and leaves from photos."""

from typing import TYPE_CHECKING, Any, TypeAlias

from pockmark.errors import AccessError, BundleError, PockmarkError, ServerError, UsageError
from pockmark.version import __version__

if TYPE_CHECKING:
    from pockmark.scanner.api import Scanner, scan

Result: TypeAlias = dict[str, Any]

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
        from pockmark.scanner import api

        return getattr(api, name)
    raise AttributeError(f"module 'pockmark' has no attribute {name!r}")
