"""Writes a bundle's model card from its manifest."""

from pockmark.build.calibrate import MAX_RECALL_LOSS
from pockmark.manifest import Manifest, NetworkSpec
from pockmark.result import RENDERED_NOTICE

_SCORE_NAMES = {
    "map50": "Box mAP50, over marks down to confidence 0.02",
    "map50_at_threshold": "Box mAP50, over the counted marks only",
    "precision": "Precision",
    "recall": "Recall",
    "count_r2": "Count R2",
    "count_rmse": "Count RMSE, marks a photo",
    "count_bias": "Count bias, marks a photo",
    "severity_r2": "Severity R2",
    "severity_rmse": "Severity RMSE, points",
    "severity_bias": "Severity bias, points",
    "counted_share": "Share of photos that got a count",
}


def model_card(manifest: Manifest) -> str:
    training, scale = manifest.training, manifest.working_scale
    photos = "rendered photos" if training.rendered else "photos"
    scores = "\n".join(f"| {_SCORE_NAMES[name]} | {v:.3f} |" for name, v in manifest.scores.items())
    loss = MAX_RECALL_LOSS[manifest.assay]
    warning = f"**{RENDERED_NOTICE}**\n\n" if training.rendered else ""
    in_mm = f", or {scale.mm_per_px} mm a pixel if that is given" if scale.mm_per_px else ""

    def network(role: str, spec: NetworkSpec) -> str:
        seen = f"trained on {training.examples[role]:,} examples"
        return f"{spec.architecture} at {spec.side_px} px, {spec.cpu_precision} on a CPU; {seen}"

    return f"""# {manifest.name}

{warning}A pockmark bundle for the `{manifest.assay}` assay. Classes: {", ".join(manifest.classes)}.
It knows the crop and the kind of photo below. On any other, check its results before you use them.

## Data

{training.data}

Split by sample: {training.photos["train"]:,} photos trained it, and {training.photos["tune"]} chose
its threshold, precision and limits.

## Scores

On {training.photos["test"]} other whole {photos}, through the full CPU pipeline.

| | |
|---|---|
{scores}

## Settings

| | |
|---|---|
| Segmenter | {network("segmenter", manifest.segmenter)} |
| Detector | {network("detector", manifest.detector)} |
| Working scale | an organ's area has a root of {scale.organ_size_px:g} px{in_mm} |
| Tile overlap | {manifest.overlap_px} px |
| Confidence | {manifest.confidence:g} |
| Too coarse | an organ under {scale.organ_size_px / scale.max_enlargement:.0f} px |
| Too blurred | edges with a sigma over {manifest.max_blur_px:g} px at the working scale |

Each limit is where recall fell by {loss:.1%} as the tuning photos were reduced or blurred.

## Licence

AGPL-3.0, which ultralytics claims for weights that are trained with it.
"""
