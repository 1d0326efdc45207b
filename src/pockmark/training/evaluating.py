"""Scores a bundle on labelled photos that it has not seen, and writes the report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pockmark.assays import assay_named
from pockmark.errors import UsageError
from pockmark.evaluation.findings import columns_to_break_down, findings
from pockmark.evaluation.judge import Judge
from pockmark.evaluation.page import html_report
from pockmark.inputs.bundle import Bundle, fingerprint
from pockmark.labels.labelset import LabelledPhoto, LabelSet, by_plot
from pockmark.system.parallel import Progress, silently
from pockmark.training.plan import needs_for_scoring


@dataclass(frozen=True)
class Evaluation:
    found: dict[str, Any]  # as in its JSON
    photos: int
    page: Path


def evaluate(
    bundle: Bundle,
    labels: LabelSet,
    out: Path | None,
    *,
    by: Sequence[str] = (),
    every: bool = False,
    progress: Progress = silently,
) -> Evaluation:
    """With `every`, it scores the photos that the model learned from too."""
    if wants := needs_for_scoring(labels, assay_named(bundle.manifest.assay)):
        raise UsageError(f"an evaluation needs {'; and '.join(wants)}")
    photos, notes = _unseen(labels, bundle, every=every)
    columns = columns_to_break_down(photos, list(by))
    out = out or Path(f"{bundle.manifest.name}-evaluation")
    page = out if out.suffix.lower() == ".html" else out / "report.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    judged = Judge(bundle).all(photos, progress("", len(by_plot(photos))))
    found = findings(judged, bundle, labels, columns, notes)
    page.write_text(html_report(found, judged), encoding="utf-8", errors="backslashreplace")
    page.with_suffix(".json").write_text(json.dumps(found, indent=1) + "\n")
    return Evaluation(found, len(photos), page)


def _unseen(
    labels: LabelSet, bundle: Bundle, *, every: bool
) -> tuple[list[LabelledPhoto], list[str]]:
    """A model flatters itself on the samples that it learned from."""
    known = bundle.trained_on()
    seen = {photo.sample for photo in labels.photos if fingerprint(photo.sha256) in known}
    unseen = [photo for photo in labels.photos if photo.sample not in seen]
    notes = ["These figures are from rendered photos."] * labels.rendered
    if (count := len(labels.photos) - len(unseen)) and (every or not unseen):
        notes.append(
            f"The model learned from {count} of these photos, so the figures are too good."
        )
        return labels.photos, notes
    if count:
        notes.append(
            f"{count} photos that trained or tuned the model are left out; --all adds them."
        )
    return unseen, notes
