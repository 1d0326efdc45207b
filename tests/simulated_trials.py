"""Field trials with known effects, as rows of a table."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Plan:
    """A design, and the standard deviation of each of its effects on the linear scale."""

    genotypes: int = 30
    replications: int = 3
    locations: int = 1
    years: int = 1
    block_size: int = 0
    columns: int = 0
    missing: float = 0
    genotype_sd: float = 1
    replication_sd: float = 0.3
    interaction_sd: float = 0.4
    field_sd: float = 0.3


def lay_out(plan, rng):
    """Gives the rows, each row's sum of effects, and each genotype's own effect."""
    own = rng.normal(0, plan.genotype_sd, plan.genotypes)
    drawn, rows, sums = {}, [], []

    def effect(sd, *key):
        if key not in drawn:
            drawn[key] = rng.normal(0, sd)
        return drawn[key]

    for site in np.ndindex(plan.locations, plan.years, plan.replications):
        location, year, replication = site
        for at, genotype in enumerate(rng.permutation(plan.genotypes)):
            row = {"plot": len(rows) + 1, "genotype": f"G{genotype:03}", "rep": replication + 1}
            level = effect(plan.replication_sd, "rep", site)
            total = own[genotype] + level
            if plan.locations > 1:
                row["location"] = f"L{location + 1}"
                total += effect(plan.interaction_sd, "location", genotype, location)
            if plan.years > 1:
                row["year"] = 2024 + year
                total += effect(plan.interaction_sd, "year", genotype, year)
                total += effect(plan.interaction_sd, "both", genotype, location, year)
            if plan.block_size:
                row["block"] = at // plan.block_size + 1
                total += effect(plan.field_sd, "block", site, row["block"])
            if plan.columns:
                in_field = replication * plan.genotypes + at
                row["row"], row["col"] = (n + 1 for n in divmod(in_field, plan.columns))
                total += effect(plan.field_sd, "row", location, year, row["row"])
                total += effect(plan.field_sd, "col", location, year, row["col"])
            rows.append(row)
            sums.append(total)
    levels = np.array([value for key, value in drawn.items() if key[0] == "rep"])
    return rows, np.array(sums), own[:, None] + levels


def with_values(rows, plan, rng, **columns):
    """Adds the columns, with the plan's share of the first one's values missing."""
    for name, values in columns.items():
        for row, value in zip(rows, values.tolist(), strict=True):
            row[name] = value
    for row in rows:
        if rng.random() < plan.missing:
            row[next(iter(columns))] = None
    return rows


def by_genotype(values):
    return {f"G{at:03}": value for at, value in enumerate(values)}


def measured_trial(plan, seed):
    """Rows with a normal `weight`, and each genotype's true mean."""
    rng = np.random.default_rng(seed)
    rows, sums, expected = lay_out(plan, rng)
    weights = 10 + sums + rng.normal(0, 0.5, len(sums))
    return with_values(rows, plan, rng, weight=weights), by_genotype(10 + expected.mean(axis=1))


def negative_binomial(means, rng):
    return rng.poisson(rng.gamma(2, means / 2))


def poisson(means, rng):
    return rng.poisson(means)


def escapes(means, rng, noise=poisson):
    """The insects never find three plots in ten."""
    return noise(means / 0.7, rng) * (rng.random(len(means)) < 0.7)


def patchy(means, rng):
    return escapes(means, rng, negative_binomial)


def clusters(means, rng):
    """Each insect that comes makes one hole or more, three on average."""
    insects = rng.poisson(means / 3)
    return insects + rng.poisson(2 * insects)


def counted_trial(plan, seed, median=1.0, noise=negative_binomial, most_organs=1):
    """Rows with a `count`, and each genotype's true mean count for one organ."""
    rng = np.random.default_rng(seed)
    rows, sums, expected = lay_out(plan, rng)
    organs = rng.integers(1, most_organs + 1, len(rows))
    columns = {"count": noise(median * organs * np.exp(sums), rng)}
    if most_organs > 1:
        columns["organs"] = organs
    variance = plan.interaction_sd**2 * ((plan.locations > 1) + 2 * (plan.years > 1))
    variance += plan.field_sd**2 * (bool(plan.block_size) + 2 * bool(plan.columns))
    true_means = median * np.exp(expected + variance / 2).mean(axis=1)
    return with_values(rows, plan, rng, **columns), by_genotype(true_means)


def coverage(trials, trait):
    """The shares of 95% intervals that hold the truth, and of plots that are 0."""
    from pockmark.trial.statistics import rank, read_table

    covered, zeros = [], []
    for rows, truth in trials:
        zeros += [row[trait] == 0 for row in rows]
        for entry in rank(read_table(rows, trait)).entries:
            covered.append(
                entry.low is not None and entry.low <= truth[entry.genotype] <= entry.high
            )
    return float(np.mean(covered)), float(np.mean(zeros))
