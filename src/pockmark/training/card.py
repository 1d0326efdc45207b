"""Writes a bundle's model card from its manifest."""

from pockmark.evaluation.scores import SCORE_NAMES
from pockmark.inputs.bundle import notice_of
from pockmark.schema.manifest import Fault, Manifest

_LIMITS: dict[Fault, str] = {
    "blurred": "edges with a sigma over {:g} px at the working scale",
    "part_blurred": "a sharp part with over {:g} times the detail of a soft part",
    "dark": "a sixth of it over {:g} stops below white",
    "glare": "over {:.0%} of it white",
    "clipped": "over {:.0%} of it with one colour burnt out",
}


def model_card(manifest: Manifest, own_scores: dict[str, str] | None = None) -> str:
    """`own_scores` takes the place of the scores on the split's test photos."""
    unseen = (
        manifest.training.unseen and f"## What it has never seen\n\n{manifest.training.unseen}\n\n"
    )
    notice, classes = notice_of(manifest), ", ".join(manifest.classes)
    warning = f"**{notice}**\n\n" if notice else ""
    return f"""# {manifest.name}

{warning}A pockmark bundle for the `{manifest.assay}` assay. Classes: {classes}.
It knows the crop and the kind of photo below. On any other, check its results before you use them.

## Scores

{_own_scores(own_scores) if own_scores else _scores(manifest)}

{unseen}## Data

{manifest.training.data}

## Settings

{_table(_settings(manifest))}

## Licence

AGPL-3.0, which ultralytics claims for weights that are trained with it.
"""


def _table(rows: dict[str, str]) -> str:
    return "\n".join(
        ["| | |", "|---|---|", *(f"| {name} | {text} |" for name, text in rows.items())]
    )


def _own_scores(rows: dict[str, str]) -> str:
    method = "On photos that trained and tuned nothing, through the full CPU pipeline."
    return f"{method}\n\n{_table(rows)}"


def _scores(manifest: Manifest) -> str:
    if not manifest.scores:
        return "It has not been scored, and its limits are not measured. Run `pockmark evaluate`."
    photos, kind = manifest.training.photos, "rendered " * manifest.training.rendered
    method = (
        f"Split by sample: {photos['train']:,} photos trained it, and {photos['tune']} chose its "
        f"threshold, precision and limits.\nThese figures are from {photos['test']} other whole "
        f"{kind}photos, through the full CPU pipeline."
    )
    rows = {SCORE_NAMES[name]: f"{value:.3f}" for name, value in manifest.scores.items()}
    return f"{method}\n\n{_table(rows)}"


def _settings(manifest: Manifest) -> dict[str, str]:
    rows = {"Segmenter": "none: the whole photo counts"}
    for role, spec in manifest.networks.items():
        seen = manifest.training.examples.get(role)
        rows[role.capitalize()] = (
            f"{spec.architecture} at {spec.side_px} px, {spec.cpu_precision} on a CPU"
            + (f"; trained on {seen:,} examples" if seen else "")
        )
    scale = manifest.working_scale
    thing = "a plot" if manifest.scorer else "an organ" if manifest.segmenter else "a photo"
    in_mm = f", or {scale.mm_per_px} mm a pixel if that is given" if scale.mm_per_px else ""
    rows["Working scale"] = f"{thing}'s area has a root of {scale.organ_size_px:g} px{in_mm}"
    if scale.mark_size_px:
        rows["Working scale"] = (
            f"the usual mark's box has a root of {scale.mark_size_px:g} px{in_mm}"
        )
    if manifest.detector:
        rows |= {
            "Tile overlap": f"{manifest.overlap_px} px",
            "Confidence": f"{manifest.confidence:g}",
        }
    least_px = (scale.mark_size_px or scale.organ_size_px) / scale.max_enlargement
    rows["Retake if coarse"] = (
        f"{'a mark' if scale.mark_size_px else thing} under {least_px:.0f} px"
    )
    for fault, wording in _LIMITS.items():
        if (limit := manifest.limits[fault]) < (1 if "%" in wording else 1000):
            rows[f"Retake if {fault.replace('_', ' ')}"] = wording.format(limit)
    return rows
