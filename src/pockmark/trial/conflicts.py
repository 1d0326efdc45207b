"""Lists and settles the conflicts that `from_photos` finds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pockmark.assays import Assay
from pockmark.assays.sections import SectionPlan
from pockmark.errors import UsageError
from pockmark.store import photos
from pockmark.store.records import Photo, SampleName
from pockmark.store.store import Store
from pockmark.trial.observation import Method, from_photos
from pockmark.trial.results import TrialResults
from pockmark.trial.sample_sheet import Plot

_CHUNK = 300


def conflicting_ids(
    store: Store, names: Iterable[SampleName] | None = None, versions: Sequence[str] = ()
) -> set[str]:
    """Finds two good photos of one section, and the same bytes under two names.

    It looks at these samples or at all, each photo under the first of `versions` that it has.
    """
    suspects = list(photos.repeated_names(store) if names is None else names)
    found, any_sections = set(), Method(Assay(), SectionPlan())
    for at in range(0, len(suspects), _CHUNK):
        samples = defaultdict(list)
        for photo in photos.named_photos(store, photos.Among.of(*suspects[at : at + _CHUNK])):
            samples[photo.sample_name].append(photo.preferring(*versions))
        for own in samples.values():
            found |= from_photos(Plot("", "", "", ""), own, any_sections).in_conflict
    return found


def keep_only(results: TrialResults, photo: Photo) -> None:
    """Sets aside the other photos of its section, under any name of its plot, and its copies."""
    if not photo.sample:
        raise UsageError("name the photo first")
    others = photos.named_photos(results.store, photos.Among.of(photo.sample_name))
    if observation := results.observation_of(photo, None):
        others += [standing.photo for standing in observation.photos]
    ids = {other.id for other in others if other.section == photo.section}
    ids.update(photos.copies(results.store, photo.sha256).get(photo.sha256, []))
    photos.set_aside(results.store, ids - {photo.id})
