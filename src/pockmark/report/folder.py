"""The folder that `scan --out` fills."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from pockmark.inputs.files import DRAWN_SUFFIX, PhotoFile, read_photo
from pockmark.report.picture import draw
from pockmark.report.sheets import Sheets
from pockmark.schema.result import ModelInfo, Result
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import Budget, ordered_map


def write_folder(
    folder: Path, model: ModelInfo, files: list[PhotoFile], results: Iterable[Result]
) -> Iterator[Result]:
    """Passes each result on once it is written."""
    stems = Counter(_stem(file).casefold() for file in files)
    memory = Budget(300e6)

    def write_picture(job: tuple[PhotoFile, Result]) -> Result:
        file, result = job
        # `a.jpg` and `a.png` keep their suffixes, to stay apart.
        name = _stem(file) if stems[_stem(file).casefold()] == 1 else file.source
        path = folder / (name + DRAWN_SUFFIX)
        if result.status == "error":
            path.unlink(missing_ok=True)  # an earlier scan's
            return result
        path.parent.mkdir(parents=True, exist_ok=True)
        with memory.hold(4 * (result.width or 0) * (result.height or 0)):
            path.write_bytes(draw(read_photo(file.path), result))
        return result

    folder.mkdir(parents=True, exist_ok=True)
    with Sheets(folder, model) as sheets:
        for result in ordered_map(write_picture, zip(files, results, strict=True), usable_cores()):
            sheets.add(result)
            yield result


def _stem(file: PhotoFile) -> str:
    return str(PurePosixPath(file.source).with_suffix(""))
