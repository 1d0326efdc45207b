"""Copies a store, whichever database either has. A backup is such a copy."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa

from pockmark.errors import StoreError, UsageError
from pockmark.store.store import Store
from pockmark.store.tables import captures, metadata, settings
from pockmark.system.cores import usable_cores
from pockmark.system.durable import make_folder, write_durably
from pockmark.system.parallel import ordered_map

_ROWS = 200


def copy_store(
    source: Path, target: Path, *, url: str | None = None, earlier: Path | None = None
) -> tuple[int, list[str]]:
    """Copies a store as it was at one moment, while daemons go on writing.

    The target has no rows until it has them all, so a copy that is cut off can be run again.
    Photos that the `earlier` copy has are linked from there. Returns the number of captures, and
    what is wrong with each photo that is left out.
    """
    if earlier and not earlier.is_dir():
        raise UsageError(f"--link-to needs an earlier copy, and there is none at {earlier}")
    if source.resolve() == target.resolve():
        raise UsageError("a store cannot be copied onto itself")
    faults: list[str] = []
    with Store(source) as old, Store(target, create=True, url=url) as new:
        return _copy(old, new, earlier, faults.append), faults


def _copy(
    source: Store, target: Store, earlier: Path | None, on_fault: Callable[[str], None]
) -> int:
    with target.database.reading() as connection:
        _check_empty(target, connection)

    def copy_photo(file: str) -> None:
        path = target.folder / file
        if not path.resolve().is_relative_to(target.folder.resolve()):
            return on_fault(f"the stored photo {file} lies outside its store")
        make_folder(path.parent)
        if earlier:
            with contextlib.suppress(OSError):
                if (earlier / file).stat().st_size == (source.folder / file).stat().st_size:
                    return path.hardlink_to(earlier / file)
        try:
            write_durably(path, source.photo(file))
        except StoreError as error:
            on_fault(str(error))

    with source.database.snapshot() as old:
        query = sa.select(captures.c.file).where(captures.c.file.is_not(None)).distinct()
        files = old.scalars(query.execution_options(yield_per=_ROWS))
        for _ in ordered_map(copy_photo, files, 2 * usable_cores()):
            pass
        with target.database.writing() as new:
            _check_empty(target, new)
            new.execute(settings.delete())  # a bench that was opened on it has left its defaults
            for table in metadata.sorted_tables:
                rows = old.execute(table.select().execution_options(yield_per=_ROWS)).mappings()
                for batch in rows.partitions():
                    new.execute(table.insert(), [dict(row) for row in batch])
            return new.scalar(sa.select(sa.func.count()).select_from(captures)) or 0


def _check_empty(store: Store, connection: sa.Connection) -> None:
    if connection.scalar(sa.select(captures.c.id).limit(1)):
        raise StoreError(f"{store.folder} already holds photos, and is never overwritten")
