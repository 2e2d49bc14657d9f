"""A private PostgreSQL server, which asks for a password and can be stopped and restarted."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PASSWORD = "s3cret-word"


def programs():
    """The folder of the server's programs, if there is one. Debian keeps them off the PATH."""
    on_path = shutil.which("pg_ctl")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    return found[-1].parent if found else None


def pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    """Start a server, wait until it listens, and afterwards end it with its workers."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, f"{command[0]} has stopped."
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Server:
    def __init__(self, durable=False):
        """Unless it is `durable`, it skips waiting for the disk. Only a power cut would show it."""
        self._folder = Path(tempfile.mkdtemp(prefix="postgres"))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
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

    @contextmanager
    def pooled(self, size):
        """The URL of PgBouncer in transaction mode, with this many connections to the server."""
        port, folder = free_port(), self._folder
        (folder / "users").write_text(f'"app" "{PASSWORD}"')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            f"default_pool_size = {size}\nquery_wait_timeout = 20\n"
        )
        with serving([pgbouncer(), "-q", "pgbouncer.ini"], port, cwd=folder, user=self._user):
            yield f"postgresql://app:{PASSWORD}@127.0.0.1:{port}/postgres"

    def _run(self, program, *arguments):
        options = {"cwd": self._folder, "user": self._user, "stdout": subprocess.DEVNULL}
        subprocess.run([programs() / program, *arguments], check=True, **options)
