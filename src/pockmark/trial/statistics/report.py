"""A trial's report: parts of HTML that any page can hold, and one page that holds them all."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from pockmark.trial.statistics import charts, summary
from pockmark.trial.statistics.analysis import Analysis
from pockmark.trial.statistics.kinds import FAMILIES
from pockmark.trial.statistics.progress import progress_curves
from pockmark.trial.statistics.wording import amount

# Further out than this, a residual comes by chance in one plot of 2,000.
_FAR_RESIDUAL, _MOST_FAR_PLOTS = 3.5, 20


@dataclass(frozen=True)
class ReportParts:
    """Each method gives HTML with no script and no outside file, or "" if there is nothing to show.

    A page includes `style` once. `link` gives the address that a genotype's name leads to.
    """

    analysis: Analysis
    link: Callable[[str], str] | None = None

    def style(self) -> Markup:
        return self._render("style")

    def ranking(self) -> Markup:
        entries = self.analysis.ranking.entries
        ends = [end for e in entries for end in (e.mean, e.low, e.high) if end is not None]
        left = min([0, *ends])
        # One wild interval must not squeeze all the others against the edge.
        farthest_mean = max((entry.mean - left for entry in entries), default=0)
        width = min(max(ends, default=0) - left, 2 * farthest_mean) or 1
        return self._render("ranking", link=self.link, left=left, width=width, power=self._power)

    def model(self) -> Markup:
        return self._render("model", scale=FAMILIES[self.analysis.ranking.kind].scale)

    def field(self) -> Markup:
        plots = self.analysis.ranked.plots
        values = [plot.per_organ for plot in plots if plot.per_organ is not None]
        if not values:
            return Markup()
        residuals = {fitted.plot: fitted.residual for fitted in self.analysis.fitted}
        title, limits = summary.title_of(self.analysis.ranking), (min(values), max(values))
        maps = {}
        for name, own in charts.fields_of(plots).items():
            shown = [plot.per_organ for plot in own]
            maps[f"{name or 'The field'}: values"] = charts.heat_map_svg(
                own, shown, title, limits, "YlOrBr", self._power
            )
            if residuals:
                maps[f"{name or 'The field'}: residuals"] = charts.heat_map_svg(
                    own, list(map(residuals.get, own)), "standardised residual", (-3, 3), "RdBu_r"
                )
        return self._render("field", charts=maps, has_positions=charts.has_positions(plots))

    def residuals(self) -> Markup:
        if not (fitted := self.analysis.fitted):
            return Markup()
        far = [plot for plot in fitted if abs(plot.residual) > _FAR_RESIDUAL]
        far.sort(key=lambda plot: -abs(plot.residual))
        drawn = {
            "Against the fitted values": charts.residuals_svg(fitted, is_skewed=self._power < 1),
            "Against a normal distribution": charts.quantiles_svg(fitted),
        }
        return self._render("residuals", charts=drawn, far=far[:_MOST_FAR_PLOTS])

    def progress(self) -> Markup:
        if not self.analysis.by_date:
            return Markup()
        table, named = self.analysis.table, charts.named_curves(self.analysis.ranking)
        sites = progress_curves(table)
        top = max(max(curve.values()) for own in sites.values() for curve in own.values())
        label = table.trait + " per organ" * ("organs" in table.columns)
        drawn = {
            site or "The field": charts.progress_svg(curves, named, label, top)
            for site, curves in sites.items()
        }
        places = {
            date: {entry.genotype: (at, entry) for at, entry in enumerate(ranking.entries, 1)}
            for date, ranking in self.analysis.by_date.items()
        }
        return self._render("progress", charts=drawn, places=places)

    def methods(self) -> Markup:
        return self._render("methods")

    @property
    def _power(self) -> float:
        """Counts are drawn by their square root, or the worst plot would hide all the rest."""
        return 0.5 if self.analysis.ranking.kind in ("count", "amount") else 1

    def _render(self, part: str, **shown: Any) -> Markup:
        template = _templates().get_template(f"{part}.html")
        html = template.render(analysis=self.analysis, ranking=self.analysis.ranking, **shown)
        return Markup(html.strip())


def html_report(analysis: Analysis, title: str = "Trial", notice: str = "") -> str:
    """The whole report, as one page that needs nothing else."""
    page = _templates().get_template("page.html")
    parts = ReportParts(analysis)
    return page.render(parts=parts, ranking=analysis.ranking, title=title, notice=notice)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.globals["summary"] = summary
    templates.filters["amount"] = lambda value: "" if value is None else amount(value)
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return templates
