"""`pockmark photos`, `name`, `create` and `copy`"""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pockmark.cli import FAILED, OK, say
from pockmark.cli.options import Jsonl, StoreFolder
from pockmark.errors import UsageError
from pockmark.system.text import printable

_WIDTHS = {"id": 8, "trial": 12, "replication": 11, "sample": 14, "section": 7, "path": 0}

Database = Annotated[
    str | None,
    Parameter(
        help="postgresql://USER@HOST/NAME, with its password in POCKMARK_DATABASE_PASSWORD. "
        "The default is SQLite."
    ),
]


def photos(
    store: StoreFolder, /, *, unnamed: bool = False, conflicts: bool = False, jsonl: Jsonl = False
) -> None:
    """List a store's photos with their names.

    Args:
        unnamed: Only those with no sample.
        conflicts: Only rivals for a section, and bytes under two names.
    """
    from pockmark.store.results import capture_dict, photos_with_originals
    from pockmark.store.store import Store
    from pockmark.trial.conflicts import conflicting_ids

    with Store(store) as opened:
        if not jsonl:
            print("  ".join(name.ljust(width) for name, width in _WIDTHS.items()))
        in_conflict = conflicting_ids(opened)
        for photo, copy_of in photos_with_originals(opened, None):
            capture = capture_dict(photo, copy_of)
            capture["conflict"] |= photo.id in in_conflict
            if (unnamed and (photo.sample or photo.flight)) or (
                conflicts and not capture["conflict"]
            ):
                continue
            shown = capture | {"id": photo.id[:8]}
            cells = [printable(shown[key] or "-").ljust(width) for key, width in _WIDTHS.items()]
            remarks = {
                f"same bytes as {copy_of:.8}" if copy_of else "": copy_of,
                "CONFLICT": capture["conflict"],
                "set aside": photo.set_aside,
                "cut off": photo.preferring().failure == "cut off",
            }
            cells += [remark for remark, holds in remarks.items() if holds]
            print(json.dumps(capture) if jsonl else "  ".join(cells))


def name(
    store: StoreFolder,
    photo: str,
    sample: str | None = None,
    section: str | None = None,
    /,
    *,
    trial: str | None = None,
    replication: str | None = None,
    set_aside: Annotated[bool | None, Parameter(negative="--no-set-aside")] = None,
    vouch: Annotated[bool | None, Parameter(negative="--no-vouch")] = None,
) -> None:
    """Name a photo in a store, set it aside, or vouch for it.

    Args:
        photo: Its id or its path, as `pockmark photos` lists them.
        sample: "" takes the name away.
        set_aside: Keep it out of every count, as after a retake.
        vouch: Let it count, though its root or leaf is cut off by the photo's edge.
    """
    from pockmark.store import photos
    from pockmark.store.capture import storable
    from pockmark.store.store import Store

    given = {"sample": sample, "section": section, "trial": trial, "replication": replication}
    parts = {part: storable(text) for part, text in given.items() if text is not None}
    if not parts and set_aside is None and vouch is None:
        raise UsageError("give the photo a name, or --set-aside, or --vouch")
    with Store(store) as opened:
        capture_id = photos.photo_called(opened, storable(photo)).id
        named = photos.rename(opened, capture_id, **parts)
        if set_aside is not None:
            photos.set_aside(opened, [capture_id], aside=set_aside)
        if vouch is not None:
            photos.vouch(opened, capture_id, vouched=vouch)
    say(f"{photo} is now {'set aside' if set_aside else 'vouched for' if vouch else named}")


def create(store: StoreFolder, /, *, database: Database = None) -> None:
    """Make an empty store, in a folder or with PostgreSQL."""
    from pockmark.store.store import Store

    with Store(store, create=True, url=database):
        say(f"The store {store} is ready.")


def copy(
    source: StoreFolder, target: Path, /, *, database: Database = None, link_to: Path | None = None
) -> int:
    """Copy a store: to back it up, restore it or move it.

    Args:
        target: A new folder, or an empty store.
        link_to: An earlier copy, to share its photos' space.
    """
    from pockmark.store.copying import copy_store

    count, faults = copy_store(source, target, url=database, earlier=link_to)
    say(*(f"{fault}, and was left out" for fault in faults))
    say(f"{count:,} captures are in {target}, with their photos and results.")
    return FAILED if faults else OK
