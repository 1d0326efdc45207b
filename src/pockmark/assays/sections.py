"""Which photos make a sample."""

import re
from dataclasses import dataclass

from pockmark.errors import UsageError

_WORD = re.compile(r"VIEW ?\d\??|[^\s,;/+&]+")
_RANGE = re.compile(r"(?<![\w-])([A-Z]|\d)\s*(?:[-\u2013]|\.\.|\sTO\s)\s*([A-Z]|\d)(?![\w-])(\??)")
# Sections that are run together, as in ABCD? or A-B-C.
_LETTERS = re.compile(r"(?:[A-D]\??-?)+|(?:ABCDE\??)(?:F\??)?(?:G\??)?(?:H\??)?")


@dataclass(frozen=True)
class SectionPlan:
    """Without `required` ones, a sample is whichever sections there are."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()

    @property
    def every(self) -> tuple[str, ...]:
        return self.required + self.optional

    @classmethod
    def parse(cls, text: str) -> "SectionPlan":
        """Reads `A,B,C,D?`, `A-D` or `top bottom`, where `?` marks an optional one; or `any`."""
        if text.strip().lower() in ("any", "none"):
            return cls()
        words: list[str] = []
        for word in _WORD.findall(_RANGE.sub(_spelled_out, text.upper())):
            words += re.findall(r"\w\??", word) if _LETTERS.fullmatch(word) else [word]
        names = [word for word in dict.fromkeys(words) if word != "AND"]
        required = tuple(name for name in names if not name.endswith("?"))
        if not required or not all(name[0].isalnum() for name in names):
            raise UsageError(f"sections are written as A,B,C,D? or as `any`, not as {text!r}")
        return cls(required, tuple(name[:-1] for name in names if name.endswith("?")))


def _spelled_out(found: re.Match[str]) -> str:
    first, last = sorted(found.group(1, 2))
    if first.isdigit() != last.isdigit():
        return found[0]
    return ",".join(chr(code) + found[3] for code in range(ord(first), ord(last) + 1))
