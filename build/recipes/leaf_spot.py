"""leaf-spot: real leaves of seven crops, with real, moved and painted lesions."""

from pathlib import Path

from pockmark.labels.labelset import LabelledPhoto
from recipes import leaf_photos, scoring
from recipes.assembly import Parts, assemble
from recipes.lesion_paint import grafts_of, sicken
from recipes.lesions import LEFT_OUT, ORGAN_SIZE_PX, lesion_network
from recipes.segmenters import leaf_segmenter
from recipes.stages import WORK, draws, stage

LEAF_CREDITS = """\
- Coffee: BRACOL, labelled and published by Esgario, Krohling and Ventura (Federal University of
  Espirito Santo, 2020), MIT.
- Chilli: Aishwarya M P and Padmanabha Reddy (2024), doi:10.17632/tf9dtfz9m6, CC BY 4.0.
- Bean: iBean, by the Makerere AI Lab and NaCRRI, MIT.
- Citrus: Rauf, Saleem, Lali and others (2019), doi:10.17632/3f83gxmv57, CC BY 4.0.
- Apple and pepper: PlantVillage, by Hughes and Salathé (2015), CC BY-SA 3.0.
- Soybean: Kayran Santos, github.com/kayran/soybean-leaflets-damage-classification, MIT.
- Potatoes: TubAR, by Miller, Schmitz Carley and Shannon (University of Minnesota), CC BY-SA 4.0.
- As backgrounds and wrong subjects: the Tomato Plant Factory Dataset, by Wu, Wang, Liu and Sun
  (2023), CC BY 4.0; and Piero Toffanin's drone photos of Brighton Beach, BSD-2.
- Each `mobilenet` began as timm's MobileNetV4-Conv-Small, trained on ImageNet, Apache 2.0."""

_DATA = f"""\
Real leaves of seven crops: on benches, on a scanner and on the plant. Only coffee's lesions are
labelled by people. The other crops' leaf outlines are model-labelled with SAM 2.1, and their
lesions are model-labelled by this network's own earlier rounds. Their healthy leaves also got
lesions that were moved from other leaves, or painted. The recipe is
`build/recipes/leaf_spot.py`.

{LEAF_CREDITS}"""
_UNSEEN = """\
Grasses and cereals, needles, compound leaves as a whole, mildews, virus mosaics and fruit. It
takes every kind of lesion as one class. Outside coffee, its severity is shown to tell diseased
from healthy, and was never compared with a person's outline."""


def usual_leaves(without: str = "none") -> list[LabelledPhoto]:
    paths = [
        p for c in leaf_photos.CROPS if c != without for p in leaf_photos.crop_paths(c, "train")
    ]
    pictures = ((path, leaf_photos.crop_picture(path)) for path in paths[::3])
    return [picture.filed(path) for path, picture in pictures if picture]


def training_paths(without: str = "none") -> list[Path]:
    return [photo.path for of in leaf_photos.by_crop("train", without).values() for photo in of]


@stage
def tuning_leaves(folder: Path, without: str) -> list[LabelledPhoto]:
    """Coffee with its labels, in turn with other crops' healthy leaves that were given lesions."""
    crops = leaf_photos.by_crop("tune", without)
    grafts = [[graft for photo in crops["coffee"] for graft in grafts_of(photo.picture)]]
    healthy = [p for crop, of in crops.items() for p in of if p.healthy and crop != "coffee"]
    photos = []
    for index, (photo, rng) in enumerate(zip(crops["coffee"], draws("tuning", 99), strict=False)):
        photos.append(leaf_photos.coffee_picture(photo.path).filed(photo.path))
        if index < len(healthy):
            photos.append(
                sicken(healthy[index].picture, rng, grafts).saved(folder / f"{index}.jpg")
            )
    return photos


def _parts(without: str, lesion_round: int) -> Parts:
    return Parts(
        "leaf-spot",
        "lesions",
        {"segmenter": leaf_segmenter(without), "detector": lesion_network(lesion_round)},
        ORGAN_SIZE_PX,
        tuning_leaves(without),
        usual_leaves(without),
        training_paths(without),
        rendered=False,
        data=_DATA,
        unseen=_UNSEEN,
    )


@stage
def without_one_crop(folder: Path) -> Path:
    return assemble(_parts(LEFT_OUT, 2), folder / "leaf-spot", lambda _: iter(()))


def left_out_scores() -> scoring.Rows:
    for name, figures in scoring.crops(without_one_crop(), (LEFT_OUT,), ("train", "tune", "test")):
        yield f"{name}, before any {LEFT_OUT} was trained on", figures


def scores(model: str | Path) -> scoring.Rows:
    yield from scoring.crops(model, leaf_photos.CROPS)
    yield from scoring.coffee(model)


def bundle() -> Path:
    def all_scores(model: Path) -> scoring.Rows:
        yield from scores(model)
        yield from left_out_scores()

    return assemble(_parts("none", 3), WORK / "leaf-spot", all_scores)
