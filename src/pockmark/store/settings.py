"""What a bench remembers in its store: the sample sheet, and the choices that go with it."""

import sqlalchemy as sa

from pockmark.store.store import Store
from pockmark.store.tables import settings


def get_setting(store: Store, name: str) -> bytes | None:
    with store.database.reading() as connection:
        return connection.scalar(sa.select(settings.c.value).filter_by(name=name))


def set_settings(store: Store, **values: bytes | None) -> None:
    with store.database.writing() as connection:
        for name, value in values.items():
            connection.execute(settings.delete().filter_by(name=name))
            if value is not None:
                connection.execute(settings.insert(), {"name": name, "value": value})
