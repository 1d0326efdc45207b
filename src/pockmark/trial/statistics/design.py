"""The model that a trial's design calls for, less what its plots cannot support."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np
from scipy import sparse

from pockmark.pipeline.interfaces import Array
from pockmark.trial.statistics.model import PLOT, Model, Terms, count_of
from pockmark.trial.statistics.table import DESIGN_ROLES, SITE_ROLES, PlotValue
from pockmark.trial.statistics.wording import listed, rows_named

# The equations hold a square matrix of the first, and a block of the second for each genotype.
MAX_FIELD_EFFECTS, MAX_INTERACTION_LEVELS = 3000, 100

_LEAST_DF_FOR_PLOTS = 10
_FIELD_ROLES = ("block", "row", "column")


class Unsupported(Exception):
    """No model can be fitted. The message says why."""


@dataclass
class Design:
    """The terms to fit, and what was given up on the way."""

    plots: Sequence[PlotValue]
    genotypes: list[str]
    terms: Terms
    fixed_roles: list[str]  # whose combinations are the fixed effects, beside genotype
    notes: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # why a role calls for no term
    roles_of: dict[str, list[str]] = field(default_factory=dict)  # each random term
    given_up: dict[str, str] = field(default_factory=dict)  # why each dropped term was dropped

    @property
    def used_roles(self) -> set[str]:
        in_random = (role for name in self.terms.random for role in self.roles_of[name])
        return {*self.fixed_roles, *in_random}

    def simplify(self, reason: str) -> None:
        """Moves to the next simpler model: the last random term goes, and then a fixed one."""
        if self.terms.random:
            self.drop_random(self.terms.random[-1], reason)
        else:
            self.drop_fixed(reason)

    def drop_random(self, name: str, reason: str) -> None:
        self.terms = self.terms.without(name)
        self._gave_up(name, reason)

    def drop_fixed(self, reason: str) -> None:
        if not self.fixed_roles:
            raise Unsupported(reason)
        role = self.fixed_roles.pop()
        replication, shares = _replications(self.plots, self.fixed_roles)
        self.terms = replace(self.terms, replication=replication, replication_shares=shares)
        self._gave_up(role, reason)
        if role in SITE_ROLES:
            self.notes.append(f"So a genotype's mean also holds the effect of its {role}.")

    def _gave_up(self, name: str, reason: str) -> None:
        self.given_up[name] = reason
        self.notes.append(f"A simpler model is fitted, without {name}: {reason}.")


def design_of(layout: Sequence[PlotValue]) -> Design:
    """The fullest model that the columns call for, of the plots that have a value.

    The others still show how the trial is laid out, as when it is only half photographed.
    """
    plots = [plot for plot in layout if plot.value is not None]
    varying = [role for role in DESIGN_ROLES if len({getattr(p, role) for p in plots}) > 1]
    sites = [role for role in SITE_ROLES if role in varying]
    fixed, in_field = list(sites), [role for role in _FIELD_ROLES if role in varying]
    notes = []
    if "replication" in varying:
        fixed.append("replication")
    elif "block" in varying and _blocks_are_complete(layout):
        fixed.append("block")
        in_field.remove("block")
        notes.append("The blocks are complete, so they are taken as the replications.")
    if "trial" in varying:
        notes.append("The table holds several trials, which are ranked together.")
    crossed = [[role] for role in sites] + ([sites] if len(sites) > 1 else [])
    roles_of = {" by ".join(["genotype", *roles]): roles for roles in crossed}
    interactions = {name: _levels(plots, roles) for name, roles in roles_of.items()}
    rows_start_again = positions_start_again(layout)
    field_effects = {}
    for role in in_field:
        within = fixed if role == "block" or rows_start_again else sites
        field_effects[role], roles_of[role] = _levels(plots, [*within, role]), [role]
    if "row" in varying and "column" in varying:
        notes += _shared_positions(layout)
    genotypes = sorted({plot.genotype for plot in plots})
    place_of = {name: place for place, name in enumerate(genotypes)}
    terms = Terms(
        np.array([place_of[plot.genotype] for plot in plots]),
        *_replications(plots, fixed),
        interactions,
        field_effects,
    )
    reasons = {role: "it has one value" for role in DESIGN_ROLES if role not in varying}
    return Design(plots, genotypes, terms, fixed, notes, reasons, roles_of)


def make_estimable(design: Design) -> None:
    """Drops each term that these plots could not determine, whatever their values."""
    while not _is_connected(design.terms):
        design.drop_fixed(f"some {design.fixed_roles[-1]}s share no genotypes with the others")
    if len(design.genotypes) == len(design.plots):
        raise Unsupported("no genotype is replicated, so the error cannot be measured")
    while design.terms.residual_df < 1:
        design.drop_fixed("too few genotypes are replicated to measure the error")
    for name, levels in design.terms.interactions.items():
        if count_of(levels) > MAX_INTERACTION_LEVELS:
            design.drop_random(name, f"it takes up to {MAX_INTERACTION_LEVELS} environments")
    while sum(map(count_of, design.terms.field_effects.values())) > MAX_FIELD_EFFECTS:
        design.simplify(f"it takes up to {MAX_FIELD_EFFECTS} blocks, rows and columns in all")
    for name in _confounded(design.terms):
        design.drop_random(name, _why_confounded(design.terms, name))


def add_plot_effects(design: Design, is_telling: Array) -> None:
    """Gives each plot a random effect, where there are enough to tell it from the dispersion."""
    seen, places = Counter[str](), []
    for plot in design.plots:
        places.append(seen[plot.genotype])
        seen[plot.genotype] += 1
    repeats = is_telling.sum() - len(set(design.terms.genotype[is_telling]))
    if (
        min(design.terms.residual_df, repeats) >= _LEAST_DF_FOR_PLOTS
        and max(places) < MAX_INTERACTION_LEVELS
    ):
        interactions = design.terms.interactions | {PLOT: np.array(places)}
        design.terms, design.roles_of[PLOT] = replace(design.terms, interactions=interactions), []


def positions_start_again(plots: Sequence[PlotValue]) -> bool:
    """Whether each replication numbers its own rows and columns, and not the whole field."""
    placed = [plot for plot in plots if plot.row and plot.column]
    in_field = {(plot.site, plot.row, plot.column) for plot in placed}
    return len(in_field) < 0.75 * len(placed)


def _shared_positions(plots: Sequence[PlotValue]) -> list[str]:
    start_again, lines = positions_start_again(plots), defaultdict(list)
    for plot in plots:
        if plot.row and plot.column:
            within = (plot.replication or plot.block) if start_again else ""
            lines[plot.site, within, plot.row, plot.column].append(plot.line)
    shared = [f"({rows_named(own)})" for own in lines.values() if len(own) > 1]
    return [f"Some plots have the same row and column: {listed(shared)}."] if shared else []


def _numbered(keys: Iterable[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _levels(plots: Sequence[PlotValue], roles: Sequence[str]) -> Array:
    return _numbered(tuple(getattr(plot, role) for role in roles) for plot in plots)


def _replications(plots: Sequence[PlotValue], roles: Sequence[str]) -> tuple[Array, Array]:
    """Each plot's fixed level, and the levels' shares, in which each site counts the same."""
    replication = _levels(plots, roles)
    site = _levels(plots, [role for role in roles if role in SITE_ROLES])
    site_of_replication = site[np.unique(replication, return_index=True)[1]]
    return replication, 1 / np.bincount(site_of_replication)[site_of_replication] / count_of(site)


def _blocks_are_complete(plots: Sequence[PlotValue]) -> bool:
    """Whether a usual block has most of its site's genotypes. Seed may have run short."""
    entries = {(plot.site, plot.block, plot.genotype) for plot in plots}
    in_block = Counter((site, block) for site, block, _ in entries)
    in_site = Counter(site for site, _ in {(plot.site, plot.genotype) for plot in plots})
    return median(count / in_site[site] for (site, _), count in in_block.items()) > 0.7


def _is_connected(terms: Terms) -> bool:
    links = sparse.coo_matrix((np.ones(len(terms.genotype)), (terms.genotype, terms.replication)))
    return bool(sparse.csgraph.connected_components(links.T @ links)[0] == 1)


def _confounded(terms: Terms) -> list[str]:
    """The random terms that tell nothing beyond the error, the fixed terms and those before them.

    With arbitrary plot values, such a term adds nothing to the information matrix's rank.
    """
    if not terms.random:
        return []
    model, ones = Model(terms.without(*terms.random), genotype_is_random=False), np.ones(1)
    equations = model.equations(np.ones(len(terms.genotype)), model.precisions({}, 1e6))
    noise = np.random.default_rng(0).normal(size=(len(terms.genotype), 1))
    information = Model(terms, genotype_is_random=False).information(
        equations, equations.unexplained(noise)[:, 0], ones, terms.random
    )
    kept, confounded = [0], []
    for at, name in enumerate(terms.random, 1):
        shared = information[kept, at]
        new = information[at, at] - shared @ np.linalg.solve(
            information[np.ix_(kept, kept)], shared
        )
        if new > 1e-7 * (information[at, at] + information[0, 0]):
            kept.append(at)
        else:
            confounded.append(name)
    return confounded


def _why_confounded(terms: Terms, name: str) -> str:
    if name in terms.interactions:
        levels = _numbered(zip(terms.genotype, terms.interactions[name], strict=True))
    else:
        levels = terms.field_effects[name]
    if count_of(levels) == len(levels):
        return "each has one plot, so it is part of the error"
    with_replication = _numbered(zip(levels, terms.replication, strict=True))
    if count_of(with_replication) == count_of(terms.replication):
        return "it repeats the replications"
    return "these plots cannot tell it from the rest of the design"
