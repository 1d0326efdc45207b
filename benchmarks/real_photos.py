"""The shipped bundles on real photos: as they are, spoiled, and of the wrong thing."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import common
import pockmark
from common import row
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline import boxes
from pockmark.pipeline.segment import typical_size_px
from pockmark.render.spoiling import SPOILERS, Subject
from recipes import leaf_photos, leaf_spot, scoring, weevil_synthetic
from recipes.grounds import other_paths
from recipes.scenes import Picture
from recipes.stages import WORK

# A figure is wrong if it is off by over a fifth, and by more than this.
_ALLOWANCE = {"count": 3, "severity_pct": 1, "eaten_pct": 1, "damaged_pct": 1}


def _model(name: str) -> str | Path:
    """With FRESH=1, the one that its recipe has just made."""
    return WORK / name if os.environ.get("FRESH") else name


def real() -> None:
    """Each bundle, on real photos that trained and tuned nothing"""
    common.real("tubers")
    tables = {
        "weevil-synthetic": weevil_synthetic.scores,
        "leaf-spot": leaf_spot.scores,
        "leaf-eaten": scoring.soybean,
        "canopy-synthetic": scoring.canopies,
    }
    for name, scores in tables.items():
        for title, figures in scores(_model(name)):
            row(f"{name}: {title}", figures)
    if not any(WORK.glob("without_one_crop/result.*")):
        row("leaf-spot: a crop left out", "in its card; `make bundle NAME=leaf-spot` repeats it")
        return
    for title, figures in leaf_spot.left_out_scores():
        row(f"leaf-spot: {title}", figures)


def _figures(result: dict) -> dict[str, float]:
    shares = {key: result[key] for key in _ALLOWANCE if result.get(key) is not None}
    is_counted = "damaged_pct" in result or not shares
    return shares | ({"count": len(result["marks"])} if is_counted else {})


def _is_wrong(result: dict, clean: dict) -> bool:
    got = _figures(result)
    return any(
        abs(got.get(key, 0) - true) > max(0.2 * true, _ALLOWANCE[key])
        for key, true in _figures(clean).items()
    )


def _one_tuber_each() -> Iterator[Picture]:
    for photo in scoring.carved_tubers(count=22):
        for organ in photo.organs[::2]:
            yield photo.alone(organ).zoomed(0.7).padded(150)


def _subjects() -> dict[str, list[Picture]]:
    crops = leaf_photos.by_crop("test")
    soybean = crops.pop("soybean")
    return {
        "weevil-synthetic": list(_one_tuber_each()),
        "leaf-spot": [photo.picture for of in crops.values() for photo in of[:: len(of) // 5][:5]],
        "leaf-eaten": [photo.picture for photo in soybean[::3]],
        "canopy-synthetic": list(scoring.built_canopies("test", 10)),
    }


def _sweep(name: str, pictures: list[Picture]) -> Counter:
    scanner, tally = pockmark.Scanner(_model(name)), Counter()
    target = load_bundle(_model(name)).manifest.working_scale
    for picture in pictures:
        clean = scanner.scan(picture.jpeg())
        tally.update(mild=1, mild_ok=clean["status"] == "ok")
        if clean["status"] != "ok":
            continue
        scale = target.organ_size_px / typical_size_px(picture.organs)
        if target.mark_size_px:
            scale = target.mark_size_px / np.median(np.sqrt(boxes.area(picture.xyxy)))
        for kind, spoiler in SPOILERS.items():
            for index, step in enumerate(spoiler.steps):
                rgb = spoiler.spoil(Subject(picture.rgb, picture.organs, scale), step)
                result = scanner.scan(Picture(rgb, []).jpeg())
                is_ok, is_mild = result["status"] == "ok", index < spoiler.mild
                is_wrong = is_ok and _is_wrong(result, clean)
                tally.update(
                    all=1, ok=is_ok, wrong=is_wrong, mild=is_mild, mild_ok=is_mild and is_ok
                )
                tally[f"wrong: {kind}"] += is_wrong
                tally[f"refused though mild: {kind}"] += is_mild and not is_ok
    return tally


def _say(name: str, tally: Counter) -> None:
    row(
        f"{name}, {tally['all']:,} spoiled photos",
        f"{tally['ok'] / tally['all']:.0%} ok; {tally['wrong'] / tally['all']:.1%} ok and wrong; "
        f"{tally['mild_ok'] / tally['mild']:.1%} of {tally['mild']} clean or mild are ok",
    )


def spoiled() -> None:
    """Real leaves, real tubers with carved holes, and built canopies, spoiled in 15 ways"""
    common.real("tubers")
    total = Counter()
    for name, pictures in _subjects().items():
        if os.environ.get("MODEL", name) == name:
            total += (tally := _sweep(name, pictures))
            _say(name, tally)
            row("", ", ".join(f"{key} {n}" for key, n in tally.most_common() if ":" in key and n))
    _say("All", total)


def wrong_subjects() -> None:
    """How many photos of another kind of thing get no figure; none of them trained anything"""
    leaves = [p for crop in leaf_photos.CROPS for p in leaf_photos.crop_paths(crop, "test")]
    leaves += leaf_photos.coffee_paths("test") + leaf_photos.soy_paths("test")
    tubers = [common.real("tubers") / name for name in scoring.tuber_photos.HELD_OUT]
    park = other_paths("drone-photos", "test")
    for name in ("weevil-synthetic", "leaf-spot", "leaf-eaten", "canopy-synthetic"):
        scanner = pockmark.Scanner(_model(name))
        others = {"leaves": leaves} if name == "weevil-synthetic" else {"tubers": tubers}
        for kind, paths in (others | {"a park": park}).items():
            refused = sum(scanner.scan(path)["status"] != "ok" for path in paths)
            row(f"{name}, given {kind}", f"{refused} of {len(paths)}")
