"""A private PostgreSQL server, which asks for a password and can be stopped and restarted."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cret-word"


def programs():
    """The folder of the server's programs, if there is one. Debian keeps them off the PATH."""
    on_path = shutil.which("pg_ctl")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    return found[-1].parent if found else None


class Server:
    def __init__(self, durable=False):
        """Unless it is `durable`, it skips waiting for the disk. Only a power cut would show it."""
        self._folder = Path(tempfile.mkdtemp(prefix="postgres"))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "-Dd", "-Uapp", "-Ascram-sha-256", "--pwfile=password", "-N", "-EUTF8",
                  "--no-locale")  # fmt: skip
        self._options = f"-h 127.0.0.1 -p {self.port} -k '' {'' if durable else '-F'}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "-Dd", "-w", "-l", "log", "-o", self._options)

    def stop(self):
        """As in a crash, so the next start has to recover."""
        self._run("pg_ctl", "stop", "-Dd", "-m", "immediate")

    def empty_database(self):
        import psycopg

        url = f"postgresql://app:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return url

    def _run(self, program, *arguments):
        options = {"cwd": self._folder, "user": self._user, "stdout": subprocess.DEVNULL}
        subprocess.run([programs() / program, *arguments], check=True, **options)
