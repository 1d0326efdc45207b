"""The arguments of `track`, `map` and `altitude`."""

from argparse import ArgumentParser
from pathlib import Path

from pockmark.cli.values import MODEL_HELP, add_engine, between


def track(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="photos, videos, .SRT or folders")


def map_(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("store", type=Path, metavar="STORE")
    add("--add", type=Path, metavar="PATH", help="first take in this memory card or video")
    add("--flight", metavar="NAME", help="(default: the newest; with --add, named by its date)")
    add("--model", metavar="M", help=f"to count a new flight, or count again: {MODEL_HELP}")
    add_engine(parser)
    add("--out", type=Path, metavar="FILE", help="write GeoJSON here; - is standard output")
    add("--layer", choices=["plots", "frames", "marks"], help="for --out (default: plots, if any)")
    add("--jsonl", action="store_true", help="print JSON Lines, not a table")

    add = parser.add_argument_group(
        "plots; these and the rest are kept with the flight"
    ).add_argument
    add("--plots", type=Path, metavar="FILE", help="GeoJSON, KML, KMZ, or a shapefile or its zip")
    add("--id-column", metavar="NAME", help="the attribute that holds a plot's id")
    add("--crs", metavar="CRS", help="such as EPSG:32636, for a file that does not say")
    add(
        "--corners",
        metavar='"LAT,LON ..."',
        help="four corners of a grid, going round: the first plot's, then along the first row",
    )
    add("--rows", type=between(1, 10_000), metavar="N")
    add("--columns", type=between(1, 10_000), metavar="N", help="plots in a row")
    add("--serpentine", action="store_true", help="number every other row backwards")
    add("--trial", metavar="NAME", help="the plots' trial (default: the flight's name)")
    add("--buffer", type=between(0.0, 100.0), metavar="M", help="leave out this edge of each plot")

    add = parser.add_argument_group("aligning the flight to the plots").add_argument
    add("--control-points", type=Path, metavar="SHEET", help="photo, x, y, latitude, longitude")
    add(
        "--shift",
        type=between(-100.0, 100.0),
        nargs=2,
        metavar=("EAST", "NORTH"),
        help="move the flight by these metres from where its GPS puts it",
    )

    add = parser.add_argument_group("the camera, where its files do not say").add_argument
    add("--fov", type=between(1.0, 160.0), metavar="DEG", help="across the photo's width")
    add("--height", type=between(0.1, 2000.0), metavar="M", help="above the crop")
    add("--pitch", type=between(-180.0, 180.0), metavar="DEG", help="(default: -90, straight down)")
    add("--accuracy", type=between(0.001, 1000.0), metavar="M", help="of positions (default: 2.5)")


def altitude(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("photo", nargs="?", type=Path, metavar="PHOTO", help="any photo from the drone's camera")
    add("--model", required=True, metavar="M", help=MODEL_HELP)
    add("--fov", type=between(1.0, 160.0), metavar="DEG", help="across the photo's width")
    add("--size", type=between(16, 100_000), nargs=2, metavar=("WIDTH", "HEIGHT"), help="in pixels")
    add("--overlap", type=between(10.0, 95.0), default=80, metavar="PCT", help="(default: 80)")
    add("--jsonl", action="store_true", help="print JSON Lines, not a table")
