"""A sample sheet: which plots a trial has, and which of them a photo's name means."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from pockmark.assays.sections import SectionPlan
from pockmark.errors import SheetError, UsageError
from pockmark.inputs.sheet import Row, heading_key, parse_sheet
from pockmark.schema.names import PLOT_HEADINGS, Name, name_key

_GENOTYPE = (
    *("genotype", "accession name", "accession", "germplasm name", "germplasm", "variety"),
    *("cultivar", "clone", "line", "entry", "genotype name", "geno", "seed name"),
)
_OTHERS = {
    "genotype": _GENOTYPE,
    "replication": (
        "replication",
        "rep",
        "replicate",
        "rep number",
        "rep no",
        "block",
        "block number",
    ),
    "trial": ("trial", "trial name", "study name", "study", "experiment"),
    "sections": ("sections",),
}
_ANY_SECTIONS = SectionPlan()


@dataclass(frozen=True, eq=False)
class Plot:
    trial: str  # "" where there is only one
    plot: str
    genotype: str
    replication: str
    sections: SectionPlan = _ANY_SECTIONS  # those that this root has, if the sheet says
    line: int = 0
    cells: dict[str, str] = field(default_factory=dict)
    other_ids: tuple[str, ...] = ()


class SampleSheet:
    def __init__(self, data: bytes, file_name: str, id_column: str | None = None) -> None:
        wanted = (id_column,) if id_column else PLOT_HEADINGS
        sheet = parse_sheet(data, file_name, {"plot": wanted}, _OTHERS)
        self.file_name, self.headings, self.columns = file_name, sheet.headings, sheet.columns
        # A database's layout has several names for a plot, and a label may carry any.
        aliases = [
            heading
            for heading in sheet.headings
            if heading_key(heading) in map(heading_key, PLOT_HEADINGS)
            and heading not in sheet.columns.values()
        ]
        self.problems = [f"line {row.line} has no plot id" for row in sheet.rows if not row["plot"]]
        self.trials: dict[str, list[Plot]] = {}
        spelling: dict[str, str] = {}
        self._by_name: list[dict[str, list[Plot]]] = [
            defaultdict(list) for _ in range(2 + len(aliases))
        ]
        for row in filter(lambda row: row["plot"], sheet.rows):
            trial = spelling.setdefault(name_key(row["trial"]), row["trial"])
            plot = _plot(row, trial, aliases)
            self.trials.setdefault(trial, []).append(plot)
            for index, name in zip(self._by_name, names_of(plot), strict=True):
                index[name_key(name)].append(plot)
        if not self.trials:
            raise SheetError(f"{file_name} lists no plot")
        self._trial_keys = spelling
        self.duplicates = self._find_duplicates()
        self.trial_of = lru_cache(maxsize=None)(self._trial_of)

    def _find_duplicates(self) -> set[Plot]:
        duplicates = set()
        for plots in (plots for plots in self._by_name[0].values() if len(plots) > 1):
            by_trial = defaultdict(list)
            for plot in plots:
                by_trial[plot.trial].append(plot)
            for twins in (twins for twins in by_trial.values() if len(twins) > 1):
                lines = " and ".join(str(twin.line) for twin in twins)
                self.problems.append(f"duplicate plot id {twins[0].plot!r}, on lines {lines}")
                duplicates |= set(twins)
        return duplicates

    def _trial_of(self, photo_trial: str | None) -> str | None:
        """The sheet's trial that a photo's trial, or one of its folders, names."""
        names = [photo_trial, *reversed(photo_trial.split("/"))] if photo_trial else []
        return next(filter(None, (self._trial_keys.get(name_key(name)) for name in names)), None)

    def plots_meant(
        self, sample_key: str, replication: str | None, trial: str | None
    ) -> list[Plot]:
        """By plot id, or else by genotype. More than one means that the name is not enough."""
        for index in self._by_name:
            plots = [plot for plot in index.get(sample_key, []) if trial in (None, plot.trial)]
            if plots:
                # A photo in the folder of another replication is misfiled or mislabelled.
                own = name_key(replication or "")
                return [p for p in plots if not own or name_key(p.replication) in ("", own)]
        return []


def names_of(plot: Plot) -> tuple[str, ...]:
    return (plot.plot, *plot.other_ids, plot.genotype)


def _plot(row: Row, trial: str, aliases: list[str]) -> Plot:
    return Plot(
        trial=trial,
        plot=row["plot"],
        genotype=" ".join(row["genotype"].split()),
        replication=Name.tidy(replication=row["replication"].removesuffix(".0")).replication or "",
        sections=_sections(row),
        line=row.line,
        cells=row.cells,
        other_ids=tuple(row.cells[heading] for heading in aliases),
    )


def _sections(row: Row) -> SectionPlan:
    """Reads a list of sections, or how many there are."""
    text = row["sections"].removesuffix(".0")
    if text in ("1", "2", "3", "4"):
        return SectionPlan(tuple("ABCD"[: int(text)]))
    try:
        return SectionPlan.parse(text) if any(map(str.isalnum, text)) else _ANY_SECTIONS
    except UsageError as error:
        raise SheetError(f"line {row.line} of the sheet: {error}") from error
