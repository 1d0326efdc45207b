"""Finds a bundle by name or folder, and checks that it is whole."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pockmark.assays import ASSAYS, assay_named
from pockmark.errors import BundleError, too_new
from pockmark.schema.manifest import FORMAT_VERSION, Manifest, NetworkSpec, Role, first_problem
from pockmark.schema.result import ModelInfo

SHIPPED = Path(__file__).parents[1] / "bundles"
MANIFEST_FILE = "manifest.json"
CARD_FILE = "MODEL_CARD.md"
TRAINED_ON_FILE = "trained-on.txt"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    digest: str

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(
            name=self.manifest.name,
            digest=self.digest,
            assay=self.manifest.assay,
            classes=list(self.manifest.classes),
            confidence=self.manifest.confidence,
            notice=notice_of(self.manifest),
        )

    def spec(self, role: Role) -> NetworkSpec:
        return self.manifest.networks[role]

    @property
    def roles(self) -> list[Role]:
        return list(self.manifest.networks)

    def trained_on(self) -> set[str]:
        """The fingerprints of the photos that trained or tuned it, where they are known."""
        path = self.folder / TRAINED_ON_FILE
        return set(path.read_text().split()) if path.exists() else set()

    def onnx(self, role: Role) -> bytes:
        path = network_path(self.folder, role)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise BundleError(f"damaged bundle: cannot read {path}: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != self.spec(role).sha256:
            raise BundleError(f"damaged bundle: {path} does not match its manifest's checksum")
        return data


def fingerprint(sha256: str) -> str:
    return sha256[:12]


def notice_of(manifest: Manifest) -> str | None:
    if not manifest.training.rendered:
        return None
    assay = assay_named(manifest.assay)
    things, figures = assay.rendered_things, "counts" if assay.has_marks else "scores"
    return f"This model learned from rendered {things}, not real ones. Check its {figures} by eye."


def network_path(folder: Path, role: Role) -> Path:
    return folder / f"{role}.onnx"


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST_FILE}"))


def names_a_folder(model: str | os.PathLike[str]) -> bool:
    """A bare shipped name always means the shipped bundle; `./leaf-spot` means the folder."""
    return not (isinstance(model, str) and model in shipped_names()) and os.path.isdir(model)


def load_bundle(model: str | os.PathLike[str]) -> Bundle:
    if names_a_folder(model):
        folder = Path(model).resolve()
    elif model in shipped_names():
        folder = SHIPPED / model
    else:
        shipped = ", ".join(shipped_names())
        raise BundleError(
            f"unknown model {str(model)!r}: give a bundle's folder or one of {shipped}"
        )
    path = folder / MANIFEST_FILE
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise BundleError(f"not a bundle: cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise BundleError(f"damaged bundle: {path} is not JSON ({error})") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BundleError(too_new(f"the bundle {folder}", version, FORMAT_VERSION))
    try:
        manifest = Manifest.model_validate(fields)
    except ValidationError as error:
        raise BundleError(f"damaged bundle: {path}: {first_problem(error)}") from error
    if misfit := _misfit(manifest):
        raise BundleError(f"damaged bundle: {path}: {misfit}")
    # Of the fields as written, so that neither line endings nor a later default can change it.
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
    bundle = Bundle(folder, manifest, digest)
    for role in bundle.roles:
        bundle.onnx(role)
    return bundle


def _misfit(manifest: Manifest) -> str | None:
    """Why a manifest's networks cannot do its assay."""
    if manifest.assay not in ASSAYS:
        return f"assay: {manifest.assay!r} is not one of {', '.join(ASSAYS)}"
    assay = ASSAYS[manifest.assay]
    if assay.has_marks != (manifest.main_role == "detector"):
        return f"the {assay.name} assay needs a {'detector' if assay.has_marks else 'scorer'}"
    if assay.outlines_marks != manifest.gives_a_share:
        form = "outlines" if assay.outlines_marks else "boxes"
        return f"the {assay.name} assay needs a detector of {form}"
    return None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
