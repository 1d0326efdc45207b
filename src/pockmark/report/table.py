"""A table that is printed row by row, as results come."""

from rich.cells import cell_len

from pockmark.assays import assay_named, unmeasured
from pockmark.schema.result import ModelInfo, Organ, Result
from pockmark.system.text import printable

_NOTES = {"no_organ": "no root or leaf found"}


def aligned(rows: list[list[str]]) -> str:
    """Names on the left, and figures on the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    )


class Table:
    def __init__(self, model: ModelInfo, sources: list[str]) -> None:
        self._classes, self._assay = model.classes, assay_named(model.assay)
        self._width = min(60, max(10, *(cell_len(printable(source)) for source in sources)))
        blank = self._assay.printed(self._classes, unmeasured(model, "ok", None))
        self._headings = [printable(heading) for heading, _ in blank]

    def header(self) -> str:
        return self._line("photo", "status", self._headings)

    def rows(self, result: Result) -> list[str]:
        """Returns the photo's row, and below it each organ's if there are several."""
        source, status, organs = printable(result.source), result.status, result.organs
        if status != "ok":
            return [self._line(source, status, [], printable(result.error or _NOTES[status]))]
        note = "cut off by the photo's edge" if any(organ.cut_off for organ in organs) else ""
        note = "; ".join(filter(None, [note, result.caveat]))
        rows = [self._line(source, status, self._figures(result), note)]
        if len(organs) > 1 and self._assay.has_marks:
            for index, organ in enumerate(organs):
                rows.append(self._line(f"  organ {index}", "", self._figures(organ)))
        return rows

    def _figures(self, of: Result | Organ) -> list[str]:
        return [cell for _, cell in self._assay.printed(self._classes, of)]

    def _line(self, name: str, status: str, cells: list[str], note: str = "") -> str:
        figures = [
            cell.rjust(len(title)) for cell, title in zip(cells, self._headings, strict=False)
        ]
        padded = name + " " * (self._width - cell_len(name))
        return "  ".join([padded, status.ljust(8), *figures, note]).rstrip()
