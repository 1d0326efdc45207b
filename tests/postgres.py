"""A real PostgreSQL, on loopback."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support import free_port, need, program, wait_for

# It refuses to run as root.
_AS_USER = {"user": "nobody", "cwd": "/"} if os.name == "posix" and os.geteuid() == 0 else {}


class Postgres(contextlib.ExitStack):
    """Set up as the official image's entry point does it, from the same variables."""

    def __init__(self, user, password, initdb_options, arguments, host, port):
        super().__init__()
        need("psycopg")
        self.user, self.password, self.host, self.port = user, password, host, port
        self.folder, self._names = (
            Path(self.enter_context(tempfile.TemporaryDirectory())),
            itertools.count(),
        )
        (self.folder / "password").write_text(password)
        if _AS_USER:
            shutil.chown(self.folder, _AS_USER["user"])
        data = ["-D", self.folder / "data"]
        initdb = [program("initdb", "PostgreSQL"), *data, "-N", "-U", user, *initdb_options]
        subprocess.run(
            [*initdb, "--pwfile", self.folder / "password"],
            check=True,
            capture_output=True,
            **_AS_USER,
        )
        self._command = [
            program("postgres", "PostgreSQL"),
            *data,
            *arguments,
            "-p",
            str(port),
            "-k",
            "",
        ]
        self.start()
        self.callback(self.stop)
        self.create(user)

    @classmethod
    def for_tests(cls):
        options = ["--locale=C.UTF-8", "--auth=scram-sha-256"]
        return cls(
            "pockmark", "s3cr@t pw", options, ["-h", "127.0.0.1", "-F"], "127.0.0.1", free_port()
        )

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **_AS_USER)
        ready = [program("pg_isready", "PostgreSQL"), "-q", "-h", self.host, "-p", str(self.port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0)

    def stop(self, how=signal.SIGQUIT):
        """By default as in a crash, with no checkpoint."""
        self.process.send_signal(how)
        self.process.wait(30)

    def create(self, name=None):
        """Returns the new database's URL."""
        import psycopg

        name = name or f"store{next(self._names)}"
        place = {"host": self.host, "port": self.port, "user": self.user, "password": self.password}
        with psycopg.connect(dbname="postgres", autocommit=True, **place) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://{self.user}@{self.host}:{self.port}/{name}"
