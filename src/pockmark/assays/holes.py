"""Weevil holes, counted on each section of a root."""

from pockmark.assays.assay import Assay
from pockmark.assays.sections import SectionPlan


class Holes(Assay):
    name = "holes"
    usual_classes = ("fecal", "no_fecal")
    sections = SectionPlan(("A", "B", "C"), ("D",))
    rendered_things = "holes"
    unnamed_class = "hole"
    shipped_bundle = "weevil-synthetic"
