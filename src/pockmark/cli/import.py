"""`pockmark import`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.cli.labels import reading_of, say_remarks
from pockmark.errors import UsageError
from pockmark.inputs.bundle import Bundle, load_bundle
from pockmark.labels.read import read_labels
from pockmark.training.importing import Import, import_bundle
from pockmark.training.plan import needs_for_scoring
from pockmark.training.staging import check_out
from pockmark.training.ultralytics_import import Foreign, convert


def run(args: Namespace) -> int:
    if not args.out:
        raise UsageError("importing needs --out, a folder for the new bundle")
    check_out(out := args.out.resolve(), overwrite=args.overwrite)
    detector = convert(args.weights, allow_pickle=args.allow_pickle, side_px=args.tile)
    if detector.outlines != (args.assay == "lesions"):
        kind = "outlines" if detector.outlines else "boxes"
        raise UsageError(f"{args.weights} gives {kind}, and lesions alone are outlined")
    classes = args.classes or detector.classes
    if not len(set(classes)) == len(classes) == len(detector.classes):
        raise UsageError(f"--classes needs {len(detector.classes)} different names")
    segmenter, labels = _segmenter(args), None
    if args.labels:
        say_remarks(labels := read_labels(args.labels, reading_of(args, args.assay, classes)))
        if wants := needs_for_scoring(labels, args.assay):
            raise UsageError(f"--labels needs {'; and '.join(wants)}")
    elif segmenter and not args.organ_size:
        raise UsageError(
            "give the scale that it was trained at with --organ-size PX, "
            "or have it measured on some labelled photos with --labels DATA"
        )
    credit = args.credit or f"Trained elsewhere, and imported from {args.weights.name}."
    job = Import(args.assay, classes, detector, segmenter, args.organ_size, labels, credit)
    bundle = import_bundle(job, out, overwrite=args.overwrite)
    say(f"Wrote {args.out}. Its detector gives the same output as {args.weights.name}.")
    if not labels:
        size_px = bundle.manifest.working_scale.organ_size_px
        say(f"Its scale of {size_px:.0f} px, threshold and limits are not measured: see --labels.")
    return OK


def _segmenter(args: Namespace) -> Foreign | Bundle | None:
    choices = sum(
        map(bool, (args.segmenter, args.start, args.whole_photo or args.assay == "canopy"))
    )
    if choices != 1:
        raise UsageError(
            "holes and lesions need one of --segmenter WEIGHTS, --from M and --whole-photo; "
            "a canopy takes no segmenter"
        )
    if args.segmenter:
        network = convert(args.segmenter, allow_pickle=args.allow_pickle, side_px=None)
        if not network.outlines:
            raise UsageError(f"{args.segmenter} gives boxes, and a segmenter must give outlines")
        return network
    bundle = load_bundle(args.start) if args.start else None
    if bundle and bundle.manifest.segmenter is None:
        raise UsageError(f"{args.start} has no segmenter")
    return bundle
