"""Scores a bundle on photos that trained and tuned nothing. Each function yields a table's rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pockmark
from pockmark.assays.canopy import Canopy, damaged_pct
from pockmark.evaluation.scores import score_photos
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline import boxes
from pockmark.render.dataset import plan_shots
from recipes import leaf_photos, tuber_photos
from recipes.canopies import Leaflets, build_canopy
from recipes.carving import carve_hole, carved_radius_mm
from recipes.grounds import other_paths
from recipes.holed_roots import bore_holes
from recipes.lesion_paint import SickLeaf
from recipes.scenes import Picture
from recipes.stages import data, draws, log_uniform

Rows = Iterator[tuple[str, str]]


def carved_tubers(count: int = 8) -> Iterator[Picture]:
    """The held-out photos, with so many carved holes in each tuber."""
    for name, rng in zip(tuber_photos.HELD_OUT, draws("carved", 3), strict=True):
        rgb = tuber_photos.read(name)
        canvas, organs = np.moveaxis(rgb, 2, 0).astype(np.float32), tuber_photos.outlines(rgb)
        how = {"count": count, "paint": carve_hole, "radius_mm": carved_radius_mm}
        xyxy = np.vstack([bore_holes(canvas, rng, organ, **how)[0] for organ in organs])
        yield Picture.of_boxes(
            np.moveaxis(canvas, 0, 2).clip(0, 255).astype(np.uint8), organs, xyxy
        )


def _boxes_of(result: dict) -> np.ndarray:
    return np.array([mark["xyxy"] for mark in result["marks"]]).reshape(-1, 4)


def _on(points: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Points by boxes: whether each lies in each."""
    return ((points[:, None] > xyxy[:, :2]) & (points[:, None] < xyxy[:, 2:])).all(axis=2)


def real_tubers(model: str | Path) -> Rows:
    scanner, tubers, false, real, found = pockmark.Scanner(model), 0, 0, 0, 0
    for name in tuber_photos.HELD_OUT:
        result = scanner.scan(data("tubers") / name)
        holes = np.array(tuber_photos.REAL_HOLES.get(name, [])).reshape(-1, 3)
        around = np.hstack([holes[:, :2] - holes[:, 2:] - 8, holes[:, :2] + holes[:, 2:] + 8])
        hits = _on(boxes.centres(_boxes_of(result)), around)
        tubers, false = tubers + len(result["organs"]), false + (~hits.any(axis=1)).sum()
        real, found = real + len(holes), found + hits.any(axis=0).sum()
    yield (
        f"False marks a tuber, on {tubers} real potatoes",
        f"{false / tubers if tubers else np.nan:.2f}",
    )
    yield "Real holes found on them (model-labelled)", f"{found} of {real}"
    hit = np.concatenate(
        [
            _on(boxes.centres(_boxes_of(scanner.scan(photo.jpeg()))), photo.xyxy).any(axis=0)
            for photo in carved_tubers()
        ]
    )
    yield (
        f"Recall of {len(hit)} holes carved into them, in a way never trained on",
        f"{hit.mean():.3f}",
    )


def rendered_roots(model: str | Path) -> Rows:
    bundle = load_bundle(model)
    for kind, count, megapixels in (("sections", 25, 4), ("whole", 40, 4), ("tray", 12, 12)):
        with tempfile.TemporaryDirectory() as folder:
            shots = plan_shots(kind, count, seed=5000, megapixels=megapixels)
            photos = [Picture.of(shot.take()).saved(Path(folder, shot.name)) for shot in shots]
            scores = score_photos(bundle, photos)
        usual = np.mean([len(photo.marks) for photo in photos])
        figures = f"mAP50 {scores['map50']:.3f}; total {scores['count_bias'] / usual:+.1%}"
        yield f"Rendered: {kind}, {len(photos)} photos", figures


def crops(model: str | Path, names: tuple[str, ...], parts: tuple[str, ...] = ("test",)) -> Rows:
    scanner = pockmark.Scanner(model)
    for crop in names:
        paths = [path for part in parts for path in leaf_photos.crop_paths(crop, part)]
        severity = np.array([scanner.scan(path)["severity_pct"] for path in paths], float)
        is_healthy, got = np.array([p.parent.name == "healthy" for p in paths]), ~np.isnan(severity)
        healthy, diseased = severity[got & is_healthy], severity[got & ~is_healthy]
        auc = (np.sign(diseased[:, None] - healthy).mean() + 1) / 2
        yield (
            f"{crop.capitalize()}, {len(paths)} photos",
            f"{got.mean():.0%} get a result; {np.mean(healthy < 1):.0%} of {len(healthy)} healthy "
            f"read under 1%; AUC {auc:.3f}",
        )


def dead_leaves() -> Iterator[Picture]:
    """Coffee leaves, 70% of which is made to look dead."""
    for path, rng in zip(leaf_photos.coffee_paths("test"), draws("dead", 20), strict=False):
        leaf = SickLeaf(leaf_photos.coffee_picture(path).zoomed(0.5), rng)
        leaf.kill(0.7)
        yield leaf.finished()


def coffee(model: str | Path) -> Rows:
    photos = [leaf_photos.coffee_picture(p).filed(p) for p in leaf_photos.coffee_paths("test")]
    scores = score_photos(load_bundle(model), photos)
    yield (
        f"Coffee, {len(photos)} photos",
        f"{scores['counted_share']:.0%} get a result; severity R2 {scores['severity_r2']:.3f}; "
        f"mAP50 {scores['map50']:.3f}; pixel IoU {scores['pixel_iou']:.3f}",
    )
    scanner = pockmark.Scanner(model)
    read = np.array([scanner.scan(leaf.jpeg())["severity_pct"] or 0 for leaf in dead_leaves()])
    yield (
        f"{len(read)} of them, painted 70% dead",
        f"median {np.median(read):.0f}%, least {read.min():.0f}%",
    )


def soybean(model: str | Path) -> Rows:
    photos = [leaf_photos.soy_picture(path).filed(path) for path in leaf_photos.soy_paths("test")]
    scores = score_photos(load_bundle(model), photos)
    yield (
        f"Soybean, {len(photos)} scanned leaflets",
        f"{scores['counted_share']:.0%} get a result; eaten share RMSE {scores['eaten_rmse']:.2f} "
        f"points, bias {scores['eaten_bias']:+.2f}",
    )
    scanner = pockmark.Scanner(model)
    for crop in leaf_photos.CROPS:
        paths = [p for p in leaf_photos.crop_paths(crop, "test") if p.parent.name == "healthy"]
        eaten = np.array([scanner.scan(path)["eaten_pct"] for path in paths], float)
        figures = f"{np.mean(eaten >= 0):.0%} get a result; median {np.nanmedian(eaten):.1f}% eaten"
        yield f"{crop.capitalize()}, {len(paths)} healthy leaves", figures


def built_canopies(part: str, count: int) -> Iterator[Picture]:
    leaflets = Leaflets(part)
    for rng in draws(f"canopies {part}", count):
        leaf_px = log_uniform(rng, 55, 130)
        size_wh = (round(leaf_px * (across := rng.uniform(9, 17))), round(leaf_px * across * 0.7))
        yield build_canopy(rng, leaflets, size_wh, leaf_px)


def canopies(model: str | Path) -> Rows:
    scanner, errors, counts = pockmark.Scanner(model), [], []
    for canopy in built_canopies("test", 50):
        result = scanner.scan(canopy.jpeg())
        true = dict(
            zip(Canopy.usual_classes, np.bincount(canopy.mark_classes, minlength=3), strict=True)
        )
        errors.append(
            np.nan if result["status"] != "ok" else result["damaged_pct"] - damaged_pct(true)
        )
        counts += [(len(result["marks"]), len(canopy.marks))] * (result["status"] == "ok")
    found, true = np.sum(counts, axis=0)
    counted, near = len(counts) / len(errors), np.mean(np.abs(errors) <= 8)
    yield (
        f"{len(errors)} canopies built from real leaves",
        f"{counted:.0%} are counted, and {near:.0%} have the damaged share within 8 points; "
        f"bias {np.nanmean(errors):+.1f} points; leaves {found / true - 1:+.0%}",
    )
    shares = [scanner.scan(path)["damaged_pct"] for path in other_paths("tomato-canopy", "test")]
    read = ", ".join("no count" if share is None else f"{share:.0f}% damaged" for share in shares)
    yield "Tomato canopies, which are not eaten", read
