"""The models, held to R's: lme4 for linear ones, and mgcv for counts, which it fits by REML."""

import csv
import subprocess
from collections import defaultdict

import pytest

from simulated_trials import Plan, counted_trial, measured_trial
from support import missing, need, program

BLOCKS = "(1|location:rep:block)"
ROWS_AND_COLUMNS = "(1|location:row) + (1|location:col)"
CHECKS = ["G000", "G001", "G002"]


def augmented():
    """Each block has the checks, and ten genotypes of its own."""
    rows, _ = measured_trial(Plan(63, 6, replication_sd=0.8), seed=6)
    for row in rows:
        row["block"] = row.pop("rep")
    return [
        r for r in rows if r["genotype"] in CHECKS or int(r["genotype"][1:]) % 6 == r["block"] - 1
    ]


def measured(plan, seed):
    return measured_trial(plan, seed)[0]


# Each trial's rows, and its random terms as R writes them.
LINEAR = {
    "complete blocks": (measured(Plan(20, 3), 1), ""),
    "alpha lattice": (measured(Plan(30, 3, block_size=5), 2), BLOCKS),
    "rows and columns": (measured(Plan(36, 2, columns=9), 3), ROWS_AND_COLUMNS),
    "two locations": (measured(Plan(20, 2, locations=2), 4), "(1|genotype:location)"),
    "missing plots": (
        measured(Plan(30, 3, locations=2, block_size=5, columns=10, missing=0.15), 5),
        f"(1|genotype:location) + {BLOCKS} + {ROWS_AND_COLUMNS}",
    ),
    "two years": (
        measured(Plan(20, 2, locations=2, years=2, missing=0.1), 7),
        "(1|genotype:location) + (1|genotype:year) + (1|genotype:location:year)",
    ),
    "augmented": (augmented(), BLOCKS),
}
COUNTS = counted_trial(Plan(30, 3, block_size=5, field_sd=0.6), 8, median=4, most_organs=5)[0]
TERMS = {
    "genotype": "genotype",
    "genotype:location": "genotype by location",
    "genotype:year": "genotype by year",
    "genotype:location:year": "genotype by location by year",
    "location:rep:block": "block",
    "location:row": "row",
    "location:col": "column",
    "Residual": "residual",
}

SCRIPT = r"""
suppressMessages({library(lme4); library(mgcv)})
say <- function(trial, figure, names, values)
  cat(sprintf("%s\t%s\t%s\t%.10g\n", trial, figure, names, values), sep = "")
read <- function(trial) {
  d <- read.csv(paste0(trial, ".csv"))
  for (name in c("location", "year", "rep")) if (is.null(d[[name]])) d[[name]] <- 1
  for (name in setdiff(names(d), c("weight", "count", "organs"))) d[[name]] <- factor(d[[name]])
  d$replication <- interaction(d$location, d$year, d$rep, drop = TRUE)
  droplevels(na.omit(d))
}
linear <- function(trial, random) {
  d <- read(trial)
  genotypes <- levels(d$genotype); g <- seq_along(genotypes)
  contrast <- NULL
  if (nlevels(d$replication) > 1) contrast <- list(replication = "contr.sum")
  formula_of <- function(first) as.formula(paste(
    c(first, names(contrast), random[nzchar(random)]), collapse = " + "))
  exact <- lmerControl(optimizer = "bobyqa", check.conv.singular = "ignore")
  fixed <- formula_of("weight ~ 0 + genotype")
  if (nzchar(random)) {
    fit <- lmer(fixed, d, contrasts = contrast, control = exact); means <- fixef(fit)[g]
  } else {
    fit <- lm(fixed, d, contrasts = contrast); means <- coef(fit)[g]
    say(trial, "low", genotypes, confint(fit)[g, 1])
    say(trial, "p", "p", drop1(lm(weight ~ genotype + replication, d), test = "F")[2, "Pr(>F)"])
  }
  say(trial, "mean", genotypes, means)
  covariance <- as.matrix(vcov(fit))[g, g]
  against <- diag(length(g)); against[, 1:3] <- against[, 1:3] - 1 / 3
  say(trial, "error ratio", genotypes,
      sqrt(diag(against %*% covariance %*% t(against)) / diag(covariance)))

  fit <- lmer(formula_of("weight ~ (1|genotype)"), d, contrasts = contrast, control = exact)
  say(trial, "blup", genotypes, fixef(fit)[1] + ranef(fit)$genotype[genotypes, 1])
  components <- as.data.frame(VarCorr(fit))
  say(trial, "variance", components$grp, components$vcov)
  # Cullis's heritability, from the prediction error variance G - G Z' P Z G.
  X <- getME(fit, "X"); ZL <- as.matrix(getME(fit, "Z") %*% getME(fit, "Lambda"))
  W <- solve(sigma(fit)^2 * (tcrossprod(ZL) + diag(nrow(d))))
  P <- W - W %*% X %*% solve(t(X) %*% W %*% X, t(X) %*% W)
  Z <- model.matrix(~ 0 + genotype, d); genetic <- components$vcov[components$grp == "genotype"]
  errors <- genetic * diag(length(g)) - genetic^2 * t(Z) %*% P %*% Z
  differences <- outer(diag(errors), diag(errors), "+") - 2 * errors
  say(trial, "heritability", "h", 1 - mean(differences[upper.tri(errors)]) / (2 * genetic))
}
counts <- function(trial) {
  d <- read(trial); d$block <- interaction(d$rep, d$block)
  genotypes <- levels(d$genotype); g <- seq_along(genotypes)
  fit <- gam(count ~ 0 + genotype + rep + s(block, bs = "re") + offset(log(organs)),
             nb(), d, method = "REML")
  say(trial, "mean", genotypes, exp(coef(fit)[g]))
  say(trial, "dispersion", "k", 1 / fit$family$getTheta(TRUE))
  fit <- gam(count ~ rep + s(genotype, bs = "re") + s(block, bs = "re") + offset(log(organs)),
             nb(), d, method = "REML")
  say(trial, "blup", genotypes, exp(coef(fit)[nlevels(d$rep) + g]))
  say(trial, "variance", c("genotype", "block", "residual"),
      1 / c(fit$sp, fit$family$getTheta(TRUE)))
}
"""


@pytest.fixture(scope="module")
def in_r(tmp_path_factory):
    """R's figures for every trial, from one run."""
    need("scipy")
    folder = tmp_path_factory.mktemp("r")
    for name, (rows, _) in (LINEAR | {"counts": (COUNTS, "")}).items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    calls = [f'linear("{name}", "{random}")' for name, (_, random) in LINEAR.items()]
    (folder / "fit.R").write_text("\n".join([SCRIPT, *calls, 'counts("counts")']))
    command = [program("Rscript", "R, from Debian's r-cran-lme4"), "fit.R"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "there is no package called" in done.stderr:
        missing("Debian's r-cran-lme4 and r-cran-mgcv")
    assert done.returncode == 0, done.stderr
    figures = defaultdict(dict)
    for trial, figure, name, value in (line.split("\t") for line in done.stdout.splitlines()):
        figures[trial, figure][name] = float(value)
    return dict(figures)


def ranked(rows, trait, **options):
    from pockmark.trial.statistics import rank, read_table

    return rank(read_table(rows, trait, **options))


def column(ranking, name):
    return {entry.genotype: getattr(entry, name) for entry in ranking.entries}


@pytest.mark.parametrize("trial", LINEAR)
def test_a_linear_model_agrees_with_lme4(in_r, trial):
    ranking = ranked(LINEAR[trial][0], "weight")
    # Means are near 10 and differ by about 1, so this is 0.1% of their differences.
    assert column(ranking, "mean") == pytest.approx(in_r[trial, "mean"], abs=1e-3)
    assert column(ranking, "blup") == pytest.approx(in_r[trial, "blup"], abs=1e-3)
    variances = {TERMS[name]: value for name, value in in_r[trial, "variance"].items()}
    assert ranking.variances == pytest.approx(variances, rel=0.01, abs=1e-6)
    assert ranking.heritability == pytest.approx(in_r[trial, "heritability"]["h"], rel=0.001)


def test_complete_blocks_give_the_intervals_and_the_f_test_of_anova(in_r):
    ranking = ranked(LINEAR["complete blocks"][0], "weight")
    assert column(ranking, "low") == pytest.approx(in_r["complete blocks", "low"], abs=1e-3)
    assert ranking.p_value == pytest.approx(in_r["complete blocks", "p"]["p"], rel=0.01, abs=0)


@pytest.mark.parametrize("trial", ["complete blocks", "alpha lattice"])
def test_a_difference_from_the_checks_has_the_error_of_lme4s_contrast(in_r, trial):
    entries = ranked(LINEAR[trial][0], "weight", checks=CHECKS).entries
    ratios = {e.genotype: (e.vs_checks_high - e.vs_checks) / (e.high - e.mean) for e in entries}
    assert ratios == pytest.approx(in_r[trial, "error ratio"], rel=0.01)


def test_the_model_of_counts_agrees_with_mgcv(in_r):
    def relative(values):
        return {name: value / sum(values.values()) for name, value in values.items()}

    ranking = ranked(COUNTS, "count")
    for figure in ("mean", "blup"):
        expected = relative(in_r["counts", figure])
        assert relative(column(ranking, figure)) == pytest.approx(expected, rel=0.01)
    assert ranking.variances == pytest.approx(in_r["counts", "variance"], rel=0.01)
    assert ranking.dispersion == pytest.approx(in_r["counts", "dispersion"]["k"], rel=0.01)
