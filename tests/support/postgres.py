"""A throw-away Postgres cluster, from the binaries that are installed."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import Process, eventually, free_port

PASSWORD = "only-for-these-tests"


def find_binaries():
    on_path = shutil.which("initdb")
    # Debian keeps them off the PATH.
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if found:
        return found[-1].parent
    return _absent("Postgres is not installed: initdb was not found")


def _absent(reason):
    return pytest.fail(reason) if os.environ.get("REQUIRE_POSTGRES") else pytest.skip(reason)


class Postgres:
    def __init__(self):
        self.binaries, self.port = find_binaries(), free_port()
        # Postgres refuses to run as root, and another user cannot enter pytest's folders.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="plainfit-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.folder / "password").write_text(PASSWORD)

    def __enter__(self):
        self._run("initdb", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c timezone=Asia/Kolkata"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, **defaults):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
            for setting, value in defaults.items():
                connection.execute(f"ALTER DATABASE {name} SET {setting} = '{value}'")
        return self._url(name)

    @contextmanager
    def pooled(self, url, folder):
        """The same database through PgBouncer, which gives each transaction another of a few connections."""
        program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
        port = free_port()
        (folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        settings = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "plain", "auth_file": folder / "users", "user": self.user or ""}
        settings |= {"pool_mode": "transaction", "default_pool_size": 4, "server_round_robin": 1}
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (folder / "pgbouncer.ini").write_text("\n".join(lines))
        command = [program or _absent("PgBouncer is not installed"), folder / "pgbouncer.ini"]
        pooler = Process(command, folder / "pgbouncer.log", {}).launch()
        pooled_url = url.replace(f":{self.port}/", f":{port}/")

        def answers():
            assert pooler.process.poll() is None, pooler.log()
            with suppress(psycopg.OperationalError), psycopg.connect(pooled_url):
                return True

        try:
            eventually(answers)
            yield pooled_url
        finally:
            pooler.kill()

    def _url(self, name):
        return f"postgres://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self.binaries / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self.user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
