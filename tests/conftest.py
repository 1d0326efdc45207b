import os
import tempfile
import threading
from functools import cache

import pytest
from hypothesis import settings

from pockmark import Scanner
from pockmark.inputs.bundle import load_bundle
from pockmark.inputs.files import STORE_FILES
from pockmark.render.dataset import plan_shots, write_dataset
from pockmark.store.store import Store
from postgres import Postgres
from rig import Rig
from support import LEAF, WEEVIL, edited_bundle, need, unlimited

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCKMARK_CACHE", folder)
        yield


@pytest.fixture(scope="session")
def data(pytestconfig):
    """The folder of real photos, which is no part of the project."""
    if not os.environ.get("POCKMARK_DATA"):
        pytest.skip("needs POCKMARK_DATA, the folder of real photos")
    return pytestconfig.rootpath / os.environ["POCKMARK_DATA"]


@pytest.fixture(scope="session")
def weevil():
    return Scanner(WEEVIL)


@pytest.fixture(scope="session")
def leaf():
    return Scanner(LEAF)


@pytest.fixture(scope="session")
def any_scale(tmp_path_factory):
    """A bundle that enlarges without limit, so that a small photo can have many tiles."""
    return edited_bundle(tmp_path_factory.mktemp("bundles") / "any-scale", unlimited)


@pytest.fixture(scope="session")
def server(any_scale):
    need("pytriton")
    from pockmark.server.launch import serving

    with serving([load_bundle(model) for model in (LEAF, WEEVIL, any_scale)], port=0) as running:
        yield running.address


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """Folders of rendered photos with their labels, each drawn once. Not to be changed."""

    @cache
    def folder(kind, count, megapixels):
        made = tmp_path_factory.mktemp(kind)
        write_dataset(made, plan_shots(kind, count, seed=7002, megapixels=megapixels))
        return made

    return folder


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "rig") as made:
        yield made


@pytest.fixture(scope="session")
def postgres():
    with Postgres.for_tests() as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCKMARK_DATABASE_PASSWORD", running.password)
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request, monkeypatch):
    """Runs a test twice. The second time, each store that it makes is in PostgreSQL."""
    if request.param == "postgres":
        server, open_store, making = (
            request.getfixturevalue("postgres"),
            Store.__init__,
            threading.Lock(),
        )

        def in_postgres(self, folder, *, create=False, **options):
            with making:
                if create and not any((folder / name).exists() for name in STORE_FILES):
                    return open_store(self, folder, create=True, url=server.create())
            return open_store(self, folder, create=create, **options)

        monkeypatch.setattr(Store, "__init__", in_postgres)
