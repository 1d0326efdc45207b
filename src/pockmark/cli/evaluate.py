"""`pockmark evaluate`"""

import json
from argparse import Namespace
from pathlib import Path

from pockmark.cli import FAILED, OK, say
from pockmark.cli.labels import reading_of, say_remarks
from pockmark.cli.progress import progress
from pockmark.errors import UsageError
from pockmark.evaluation.findings import columns_to_break_down, findings
from pockmark.evaluation.judge import Judge
from pockmark.evaluation.scores import SCORE_NAMES
from pockmark.inputs.bundle import Bundle, fingerprint, load_bundle
from pockmark.labels.labelset import LabelledPhoto, LabelSet, by_plot
from pockmark.labels.read import read_labels
from pockmark.report.table import aligned
from pockmark.system.extras import require
from pockmark.training.plan import needs_for_scoring


def run(args: Namespace) -> int:
    require("train", "an evaluation", "matplotlib", "jinja2")
    from pockmark.evaluation.page import html_report

    bundle = load_bundle(args.model)
    manifest = bundle.manifest
    labels = read_labels(args.data, reading_of(args, manifest.assay, manifest.classes))
    say_remarks(labels)
    if wants := needs_for_scoring(labels, manifest.assay):
        raise UsageError(f"an evaluation needs {'; and '.join(wants)}")
    photos, notes = _unseen(labels, bundle, every=args.all)
    columns = columns_to_break_down(photos, args.by)
    out = args.out or Path(f"{manifest.name}-evaluation")
    page = out if out.suffix.lower() == ".html" else out / "report.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    with progress(len(by_plot(photos))) as advance:
        judged = Judge(bundle).all(photos, advance)
    found = findings(judged, bundle, labels, columns, notes)
    page.write_text(html_report(found, judged), encoding="utf-8", errors="backslashreplace")
    page.with_suffix(".json").write_text(json.dumps(found, indent=1) + "\n")
    figures = [
        [SCORE_NAMES[key], f"{value:.3f}"] for key, value in found.items() if key in SCORE_NAMES
    ]
    print(json.dumps(found) if args.jsonl else aligned(figures))
    for line in filter(None, [*notes, bundle.info.notice]):
        say(line)
    say(f"Scored {len(photos)} photos. The report is {page}, with its JSON beside it.")
    return FAILED if any(problem.left_out for problem in labels.problems) else OK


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
