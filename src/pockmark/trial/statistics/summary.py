"""A ranking in words and as rows: its verdict, its columns, and the methods for a paper."""

from typing import Any

from pockmark.trial.statistics.analysis import Analysis
from pockmark.trial.statistics.kinds import DESCRIPTIONS, FAMILIES
from pockmark.trial.statistics.progress import AUDPC, RELATIVE_AUDPC
from pockmark.trial.statistics.ranking import PLAIN_MEANS, Ranking
from pockmark.trial.statistics.table import DESIGN_ROLES, SITE_ROLES
from pockmark.trial.statistics.wording import counted, listed
from pockmark.version import __version__

# The columns of `ranking.csv`. Programs may read them by position, so new ones go last.
CSV_HEADINGS = [
    *("rank", "genotype", "mean", "low", "high", "plots", "notice"),
    *("blup", "blup_low", "blup_high", "check", "vs_checks", "vs_checks_low", "vs_checks_high"),
]


def ranking_rows(
    ranking: Ranking, headings: list[str] = CSV_HEADINGS, notice: str = ""
) -> list[list[Any]]:
    """A row for each genotype, with figures rounded, and None where it has none."""
    rows = []
    for place, entry in enumerate(ranking.entries, 1):
        cells = vars(entry) | {"rank": place, "notice": notice, "check": "yes" * entry.check}
        rows.append([_rounded(cells[heading]) for heading in headings])
    return rows


def _rounded(cell: Any) -> Any:
    """To three decimals, or to four digits if that keeps more."""
    if not isinstance(cell, float):
        return cell
    return round(cell, 3) if abs(cell) >= 1 else round(float(f"{cell:.4g}"), 9) + 0


def title_of(ranking: Ranking) -> str:
    per_organ, on_date = " per organ" * ranking.per_organ, f" on {ranking.date}"
    return f"{ranking.trait}{per_organ}{on_date if ranking.date else ''}"


def chance(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def verdict(ranking: Ranking) -> str:
    """The heritability, the test and the model. Plain means have none."""
    if ranking.heritability is None or ranking.p_value is None:
        return ""
    terms = [*ranking.fixed, *(name for name in ranking.random if name in DESIGN_ROLES)]
    source = f"are adjusted for {listed(terms)} by" if terms else "are from"
    return (
        f"Heritability {ranking.heritability:.2f}; genotypes differ at {chance(ranking.p_value)}. "
        f"Means {source} {ranking.method}, with 95% intervals."
    )


def columns_note(ranking: Ranking) -> str:
    """Which of the table's columns were used, and which were not."""
    if not ranking.columns_used:
        return ""
    used = [
        heading if heading.casefold() == role else f"{heading} as {role}"
        for heading, role in ranking.columns_used.items()
    ]
    unused = [f"{name} ({why})" if why else name for name, why in ranking.columns_not_used.items()]
    return f"Columns used: {', '.join(used)}. Not used: {', '.join(unused) or 'none'}."


def methods(analysis: Analysis) -> str:
    """One paragraph that says what was done to this trial, for a paper."""
    ranking = analysis.ranking
    sentences = [_material(analysis), _over_time(analysis)]
    if ranking.method == PLAIN_MEANS:
        sentences.append("Genotypes were ranked by their plain means; no model was fitted.")
    else:
        sentences += [*_model(ranking), *_estimates(ranking)]
    sentences.append(f"The analysis was made with pockmark {__version__}.")
    return " ".join(filter(None, sentences))


def trait_note(ranking: Ranking) -> str:
    return f"{ranking.trait} is taken as {DESCRIPTIONS[ranking.kind]}."


def _material(analysis: Analysis) -> str:
    plots = [plot for plot in analysis.ranked.plots if plot.value is not None]
    genotypes = counted(len({plot.genotype for plot in plots}), "genotype")
    if checks := sorted(entry.genotype for entry in analysis.ranking.entries if entry.check):
        genotypes += f" (with {listed(checks)} as {'checks' if checks[1:] else 'the check'})"
    sites = [(len({getattr(plot, role) for plot in plots}), role) for role in SITE_ROLES]
    where = listed(counted(count, role) for count, role in sites if count > 1)
    trait = analysis.table.trait
    return (
        f"The trait {trait} was recorded for {genotypes} in {counted(len(plots), 'plot')}"
        f"{f', over {where}' if where else ''}."
    )


def _over_time(analysis: Analysis) -> str:
    table, ranking = analysis.table, analysis.ranking
    if ranking.date:
        return f"The values of {ranking.date} were analysed."
    if not analysis.by_date:
        return ""
    values = "values per organ" if "organs" in table.columns else "values"
    divisor = "100 times the days" if table.kind == "share" else "the days"
    form = {AUDPC: "", RELATIVE_AUDPC: f", and divided by {divisor} that it spans"}[ranking.trait]
    return (
        f"Each plot's {values} on its dates between {table.dates[0]} and {table.dates[-1]} were "
        "summed into the area under the disease progress curve (AUDPC) by the trapezoidal rule, "
        f"with time in days{form}."
    )


def _model(ranking: Ranking) -> list[str]:
    is_linear = not FAMILIES[ranking.kind].ends
    how = "restricted maximum likelihood (REML)"
    if not is_linear:
        how = "Laplace-approximate restricted maximum likelihood"
    if ranking.kind in ("amount", "share"):
        how = "Laplace-approximate restricted extended quasi-likelihood"
    link = "" if is_linear else f" with a {FAMILIES[ranking.kind].scale} link"
    is_offset = ranking.per_organ and ranking.trait not in (AUDPC, RELATIVE_AUDPC)
    offset = " and the log of the number of organs as an offset" * is_offset
    sites = [role for role in ranking.fixed if role in SITE_ROLES]
    fixed = [" by ".join(sites)] if sites else []
    for role in ranking.fixed[len(sites) :]:
        fixed.append(f"{role} within {listed(sites)}" if sites else role)
    sentences = [f"A{ranking.method[1:]}{link}{offset} was fitted by {how}."]
    for terms, how_taken in ((fixed, "fixed"), (ranking.random, "random")):
        if terms:
            sentences.append(f"Effects of {listed(terms)} were {how_taken}.")
    return sentences


def _estimates(ranking: Ranking) -> list[str]:
    family = FAMILIES[ranking.kind]
    intervals, test, scale = "t intervals", "an F test", ""
    if family.ends:
        intervals = "Jeffreys-type intervals, from the model's variance of each mean and"
        test, scale = (
            "a score test referred to the F distribution",
            f", on the {family.scale} scale",
        )
    sentences = [
        "Genotype was fixed for the adjusted means, and random for the best linear unbiased "
        "predictions (BLUPs) and the variance components.",
        "Means and BLUPs were transformed back and averaged over the replications."
        * bool(family.ends),
        f"The means have 95% {intervals} with Satterthwaite's degrees of freedom, and genotypes "
        f"were compared by {test}.",
        f"Broad-sense heritability followed Cullis, Smith and Coombes (2006){scale}.",
    ]
    if any(entry.check for entry in ranking.entries):
        sentences.append(
            "Each genotype was set against the average of the checks, with no correction for "
            "the number of comparisons."
        )
    return sentences
