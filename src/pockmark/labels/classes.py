"""Which classes a set has, whatever their spelling, and which of them outlines the organ."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pockmark.assays import Assay
from pockmark.labels.entries import Label

ORGAN = "organ"

_ORGAN_NAMES = re.compile(
    r"(?:organ|root|tuber|leaf|section(?:_[a-d])?|region|roi|(?:sweet_?)?potato)s?|leaves"
)


def class_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip(" .").casefold())


def names_an_organ(name: str) -> bool:
    return bool(_ORGAN_NAMES.fullmatch(class_key(name)))


@dataclass(frozen=True)
class Classes:
    """Gives each label its place: the organ, a class of mark, or unknown."""

    names: list[str]
    _places: dict[str, int]
    _organs: set[str]

    @classmethod
    def of(
        cls, labels: Iterable[Label], assay: Assay, given: Sequence[str], organ_class: str | None
    ) -> "Classes":
        spellings = Counter(label.name.strip() for label in labels if label.declared)
        counts, spelt = Counter[str](), dict[str, str]()
        for name, count in spellings.most_common():
            counts[class_key(name)] += count
            spelt.setdefault(class_key(name), name)
        wanted = [class_key(name) for name in given]
        if organ_class:
            organs = {class_key(organ_class), ORGAN}
        else:  # in a canopy a leaf is a mark
            organs = {key for key in counts if names_an_organ(key) and assay.organ_noun} | {ORGAN}
            organs -= set(wanted) - {ORGAN}
        found = [key for key, _ in counts.most_common() if key not in organs]
        if given:
            return cls(list(given), _places_among(found, wanted), organs)
        usual = assay.usual_classes if assay.has_marks else ()
        usual_count = sum(counts[key] for key in usual)
        if len(usual) > 1 and 2 * usual_count > sum(
            counts[key] for key in found
        ):  # others are slips
            keys = [key for key in usual if key in found]
        else:
            keys = sorted(key for key in found if key or len(found) == 1)
        names = [key if key in usual else spelt[key] or assay.unnamed_class for key in keys]
        return cls(names, {key: place for place, key in enumerate(keys)}, organs)

    def is_organ(self, label: Label) -> bool:
        return class_key(label.name) in self._organs

    def place_of(self, label: Label) -> int | None:
        return self._places.get(class_key(label.name)) if label.declared else None


def _places_among(found: list[str], wanted: list[str]) -> dict[str, int]:
    """Bare numbers count through the list. One class is the same class by any name."""
    if len(found) == len(wanted) == 1:
        return {found[0]: 0}
    if all(key.isdecimal() for key in found) and not any(key.isdecimal() for key in wanted):
        return {str(place): place for place in range(len(wanted))}
    return {key: place for place, key in enumerate(wanted)}
