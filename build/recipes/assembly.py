"""Puts a recipe's networks into a bundle: calibrates it, scores it and writes its card."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pockmark.assays import assay_named
from pockmark.inputs.bundle import CARD_FILE, load_bundle, network_path
from pockmark.labels.labelset import LabelledPhoto
from pockmark.schema.manifest import Role, Training
from pockmark.training.calibrate import calibrate
from pockmark.training.card import model_card
from pockmark.training.draft import draft_manifest, finish_bundle
from pockmark.training.staging import fresh_folder
from recipes.networks import Network
from recipes.scenes import sha256_of
from recipes.scoring import Rows

_CALIBRATION_S = 240


@dataclass(frozen=True)
class Parts:
    name: str
    assay: str
    networks: dict[Role, Network]
    organ_size_px: float
    tune: list[LabelledPhoto]
    usual: list[LabelledPhoto]  # none of which is to be refused
    trained_on: list[Path]  # the real photos
    rendered: bool
    data: str
    unseen: str
    mark_size_px: float | None = None


def assemble(parts: Parts, folder: Path, real_scores: Callable[[Path], Rows]) -> Path:
    assay, networks = assay_named(parts.assay), parts.networks
    fresh_folder(folder)
    for role, network in networks.items():
        shutil.copyfile(network.path, network_path(folder, role))
    training = Training(
        data=parts.data,
        unseen=parts.unseen,
        rendered=parts.rendered,
        photos={"train": len(parts.trained_on), "tune": len(parts.tune)},
        examples={role: network.trained.examples for role, network in networks.items()},
    )
    specs = {role: network.trained.spec for role, network in networks.items()}
    draft = draft_manifest(
        parts.name,
        assay,
        assay.usual_classes,
        specs,
        size_px=parts.organ_size_px,
        photos=parts.tune,
        training=training,
    )
    if parts.mark_size_px:
        scale = draft.working_scale.model_copy(update={"mark_size_px": parts.mark_size_px})
        draft = draft.model_copy(update={"working_scale": scale})
    bundle = calibrate(folder, draft, parts.tune, parts.usual, seconds=_CALIBRATION_S)
    seen = [sha256_of(path) for path in parts.trained_on]
    finish_bundle(bundle, [], seen + [photo.sha256 for photo in parts.tune])
    card = model_card(load_bundle(folder).manifest, dict(real_scores(folder)))
    (folder / CARD_FILE).write_text(card, encoding="utf-8")
    return folder
