import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.db.migrate import FOLDER, REVISIONS, all_tables
from tests.support.processes import environment, plainfit
from tests.support.service import Service


def test_migrations_and_tables_agree(runtime):
    tables = all_tables()
    with runtime.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables) == []
        # Alembic does not compare these.
        for table in tables.sorted_tables:
            stored = {check["name"] for check in sa.inspect(connection).get_check_constraints(table.name)}
            assert stored == {
                check.name for check in table.constraints if isinstance(check, sa.CheckConstraint)
            }


def test_file_names_give_the_order_of_revisions():
    chain = [script.revision for script in ScriptDirectory(str(FOLDER)).walk_revisions()]
    assert chain[::-1] == REVISIONS


def test_several_servers_that_start_together_migrate_once(tmp_path, database_url):
    servers = [Service(tmp_path, "--no-jobs", database_url=database_url).launch() for _ in range(3)]
    try:
        assert sum(len(server.await_ready().events("migrated")) for server in servers) == 1
    finally:
        for server in servers:
            server.kill()


def test_a_database_from_a_newer_release_is_refused_untouched(runtime, database_url):
    with runtime.database.write() as session:
        session.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    runtime.database.engine.dispose()
    folder = runtime.settings.data_dir
    before = {file: file.read_bytes() for file in folder.glob("*.db")}
    refused = plainfit("serve", "--port", "0", data_dir=folder, database_url=database_url)
    assert refused.returncode == 1
    assert refused.stderr.startswith("Error: The database has schema 9999, from a newer release")
    assert {file: file.read_bytes() for file in folder.glob("*.db")} == before
    with runtime.database.read() as session:
        assert session.scalar(sa.text("SELECT version_num FROM alembic_version")) == "9999"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_http_process_loads_nothing_heavy(runtime):
    program = (
        "import pkgutil, sys; from app import server, service, wiring; from app.settings import Settings;"
        "runtime = service.open_runtime(Settings()); server.create_app(runtime);"
        "[pkgutil.resolve_name(chore)(runtime) for chore in wiring.DUTIES.chores]; print(*sys.modules)"
    )
    settings = environment({"data_dir": runtime.settings.data_dir})
    loaded = set(subprocess.check_output([sys.executable, "-c", program], env=settings, text=True).split())
    heavy = {"alembic", "distributed", "numba", "onnx", "polars", "psycopg", "pyarrow", "sqlglot"}
    assert "app.main" in loaded
    assert not loaded & (heavy | {"scipy.linalg", "scipy.sparse", "scipy.special", "scipy.stats"})


def test_a_reader_process_loads_neither_fastapi_nor_sqlalchemy():
    program = "import sys; from app.datasets.reader_process import _tasks; _tasks(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "polars" in loaded
    assert not loaded & {"fastapi", "sqlalchemy"}
