"""Reads single cells as people type them, and finds those that do not fit their column."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from pockmark.errors import SheetError
from pockmark.inputs.sheet import number
from pockmark.schema.names import name_key

_NOTHING = {"", "na", "n/a", "#n/a", "nan", "<na>", "nat", "none", "null", ".", "-"}
_CHECK_WORDS = {
    **dict.fromkeys(["1", "yes", "y", "true", "x", "check", "control", "chk", "c"], True),
    **dict.fromkeys(["0", "no", "n", "false", "test", "entry", "new", "line", "t"], False),
}
_LABELLED_NUMBER = re.compile(
    r"(?:rep|replicate|replication|block|row|col|column|[rbc])[ .]?(\d+)", re.IGNORECASE
)
_NUMBERED_ROLES = ("replication", "block", "row", "column")
_ROLES_OF_MANY_PLOTS = ("trial", "location", "year", "replication")


def text_of(cell: object) -> str:
    """A cell of a file or a DataFrame as text, with 7.0 as 7 and NaN as nothing."""
    text = "" if cell is None else " ".join(str(cell).split())
    if not isinstance(cell, str) and is_nothing(text):
        return ""
    return text.removesuffix(".0") if not isinstance(cell, str) else text


def is_nothing(text: str) -> bool:
    return text.casefold() in _NOTHING


def number_in(text: str) -> float | None:
    try:
        return number(text.removesuffix("%"))
    except ValueError:
        return None


def level_of(role: str, text: str) -> str:
    """The same for each spelling of one level: `Rep 01` is 1."""
    if role in _NUMBERED_ROLES and (labelled := _LABELLED_NUMBER.fullmatch(text)):
        text = labelled[1]
    return "" if is_nothing(text) else text if re.fullmatch(r"-\d+", text) else name_key(text)


def marks_a_check(text: str) -> bool | None:
    """None for a cell that says neither."""
    if is_nothing(text):
        return False
    if re.search(r"^(?!non?\b).*\b(?:check|control)$", name_key(text)):  # `resistant check`
        return True
    return _CHECK_WORDS.get(name_key(text))


def date_in(text: str, line: int) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(text).date()
    except ValueError:
        raise SheetError(f"row {line}: write the date {text!r} as YYYY-MM-DD") from None


def odd_levels(role: str, levels: Sequence[str], dates: int) -> set[str]:
    """The levels of a design column that are most likely slips of the keyboard."""
    rows = Counter(filter(None, levels))
    # A question mark, or a spreadsheet's `#REF!`.
    odd = {level for level in rows if re.fullmatch(r"\W+|#\D+[!?]|#div.*", level)}
    numbers = {level for level in rows if re.fullmatch(r"-?\d+", level)}
    if role in _NUMBERED_ROLES and sum(rows[level] for level in numbers) > 0.9 * rows.total():
        odd |= rows.keys() - numbers
    if role in _ROLES_OF_MANY_PLOTS and rows:
        usual = median(rows[level] for level in levels if level)
        odd |= {level for level, count in rows.items() if count <= dates and usual >= 4 * dates}
    return odd
