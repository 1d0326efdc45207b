"""Lists and counts, as the notes and the methods word them."""

from collections.abc import Iterable

_MOST_LISTED = 20


def listed(items: Iterable[object]) -> str:
    """`a, b and c`, cut short if there are very many."""
    texts = [str(item) for item in items]
    if len(texts) > _MOST_LISTED:
        texts[_MOST_LISTED:] = [f"{len(texts) - _MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def rows_named(lines: Iterable[int]) -> str:
    """`row 4`, or `rows 4 and 9`."""
    ordered = sorted(set(lines))
    return f"{'row' if len(ordered) == 1 else 'rows'} {listed(ordered)}"


def amount(value: float) -> str:
    """Three digits, but never an exponent for a value of a usual size."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{round(value, 4) + 0:.3g}"
