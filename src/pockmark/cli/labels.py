"""Reads labels for `train`, `evaluate` and `import`, and says what is wrong with them."""

from argparse import Namespace
from collections.abc import Sequence

from pockmark.cli import say
from pockmark.labels.labelset import LabelSet
from pockmark.labels.read import Reading
from pockmark.report.table import printable
from pockmark.schema.manifest import Assay


def reading_of(args: Namespace, assay: Assay, classes: Sequence[str]) -> Reading:
    given = args.organ_class, args.point_pad, args.sheet, args.mm_per_px
    return Reading(assay, args.format, classes, *given)


def remarks(labels: LabelSet) -> list[str]:
    problems = [f"{problem}{' (left out)' * problem.left_out}" for problem in labels.problems]
    return [printable(line) for line in (*problems, *labels.notes)]


def say_remarks(labels: LabelSet) -> None:
    for line in remarks(labels):
        say(line)
