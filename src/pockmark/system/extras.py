"""Names the optional part of an install that a job needs."""

from importlib.util import find_spec

from pockmark.errors import UsageError

DRONE_MODULES = ("pymavlink", "scipy", "shapefile")
SERVICE_MODULES = ("cryptography", "fastapi", "psycopg", "uvicorn")
WEB_MODULES = ("fastapi", "uvicorn", "jinja2", "leaflet", "scipy", "matplotlib", "shapefile")


def how_to_add(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in pockmark\'s checkout'


def require(extra: str, job: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(f"{job} needs {', '.join(missing)}: {how_to_add(extra)}")
