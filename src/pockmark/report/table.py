"""A table that is printed row by row, as results come."""

from rich.cells import cell_len

from pockmark.schema.result import ModelInfo, Organ, Result, damaged_pct

_NOTES = {"no_organ": "no root or leaf found"}


def printable(text: str) -> str:
    """Escapes what would steer a terminal, or could not be encoded."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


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
        self._classes, self._assay = model["classes"], model["assay"]
        self._width = min(60, max(10, *(cell_len(printable(source)) for source in sources)))
        self._headings = ["organs", *map(printable, self._classes)]
        self._headings += ["total"] * (len(self._classes) > 1)
        self._headings += ["severity %", "level"] * (self._assay == "lesions")
        self._headings += ["damaged %"] * (self._assay == "canopy")
        if self._assay == "plot-score":
            self._headings = ["views", "score", *(f"P({score})" for score in self._classes)]

    def header(self) -> str:
        return self._line("photo", "status", self._headings)

    def rows(self, result: Result) -> list[str]:
        """The photo, and below it each organ if there are several."""
        source, status, organs = printable(result["source"]), result["status"], result["organs"]
        if status != "ok":
            return [self._line(source, status, [], printable(result["error"] or _NOTES[status]))]
        if probabilities := result.get("probabilities"):
            chances = [f"{chance:.2f}" for chance in probabilities.values()]
            return [
                self._line(source, status, [str(result["views"]), str(result["score"]), *chances])
            ]
        note = "cut off by the photo's edge" * any(organ["cut_off"] for organ in organs)
        rows = [self._line(source, status, [str(len(organs)), *self._figures(result)], note)]
        for index, organ in enumerate(organs if len(organs) > 1 else []):
            rows.append(self._line(f"  organ {index}", "", ["", *self._figures(organ)]))
        return rows

    def _figures(self, of: Result | Organ) -> list[str]:
        counts = [(of["counts"] or {})[name] for name in self._classes]
        cells = [*map(str, counts), *[str(sum(counts))] * (len(counts) > 1)]
        if self._assay == "lesions":
            return [*cells, f"{of['severity_pct']:.2f}", of["level"] or ""]
        damaged = damaged_pct(of["counts"] or {}) if self._assay == "canopy" else None
        return cells if damaged is None else [*cells, f"{damaged:.1f}"]

    def _line(self, name: str, status: str, cells: list[str], note: str = "") -> str:
        figures = [
            cell.rjust(len(title)) for cell, title in zip(cells, self._headings, strict=False)
        ]
        padded = name + " " * (self._width - cell_len(name))
        return "  ".join([padded, status.ljust(8), *figures, note]).rstrip()
