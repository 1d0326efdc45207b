"""A table that is printed row by row, as results come."""

from rich.cells import cell_len

from pockmark.result import ModelInfo, Organ, Result

_NOTES = {"no_organ": "no root or leaf found"}


def printable(text: str) -> str:
    """Escapes what would steer a terminal, or could not be encoded."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Table:
    def __init__(self, model: ModelInfo, sources: list[str]) -> None:
        self._classes = model["classes"]
        self._graded = model["assay"] == "lesions"
        self._width = min(60, max(10, *(cell_len(printable(source)) for source in sources)))
        self._headings = ["organs", *map(printable, self._classes)]
        self._headings += ["total"] * (len(self._classes) > 1)
        self._headings += ["severity %", "level"] * self._graded

    def header(self) -> str:
        return self._line("photo", "status", self._headings)

    def rows(self, result: Result) -> list[str]:
        """The photo, and below it each organ if there are several."""
        source, status, organs = printable(result["source"]), result["status"], result["organs"]
        if status != "ok":
            return [self._line(source, status, [], printable(result["error"] or _NOTES[status]))]
        note = "cut off by the photo's edge" * any(organ["cut_off"] for organ in organs)
        rows = [self._line(source, status, [str(len(organs)), *self._figures(result)], note)]
        for index, organ in enumerate(organs if len(organs) > 1 else []):
            rows.append(self._line(f"  organ {index}", "", ["", *self._figures(organ)]))
        return rows

    def _figures(self, of: Result | Organ) -> list[str]:
        counts = [(of["counts"] or {})[name] for name in self._classes]
        cells = [*map(str, counts), *[str(sum(counts))] * (len(counts) > 1)]
        return [*cells, f"{of['severity_pct']:.2f}", of["level"] or ""] if self._graded else cells

    def _line(self, name: str, status: str, cells: list[str], note: str = "") -> str:
        figures = [
            cell.rjust(len(title)) for cell, title in zip(cells, self._headings, strict=False)
        ]
        padded = name + " " * (self._width - cell_len(name))
        return "  ".join([padded, status.ljust(8), *figures, note]).rstrip()
