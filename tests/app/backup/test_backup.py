import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from pytest import approx

from app.db.database import Database
from app.db.migrate import migrate
from app.settings import Settings
from tests.support.processes import ROOT, plainfit
from tests.support.service import body_of

KEY = "a-long-key-for-this-test-only"
VIEWS = [
    "datasets",
    "datasets/penguins/rows",
    "jobs",
    "keys",
    "models",
    "models/birds/versions",
    "models/birds/export",
]


def everything(service):
    return [service.get(f"/v1/{view}") for view in VIEWS], service.predict(
        "birds@staging", [{"body_mass_g": 4321}]
    )


def succeeds(*arguments, **settings):
    done = plainfit(*arguments, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fails(*arguments, **settings):
    done = plainfit(*arguments, **settings)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def test_everything_moves_from_sqlite_to_postgres_and_back(serve, postgres_url, tmp_path):
    service = serve(api_key=KEY)
    service.train(ROOT / "examples" / "penguins.csv", "species", "naive_bayes", name="birds")
    feedback = {
        "json": {"rows": [{"body_mass_g": 9000, "species": "Emperor"}]},
        "headers": {"Idempotency-Key": "1"},
    }
    learned = service.http.post("/v1/models/birds/learn", **feedback).json()
    service.http.put("/v1/models/birds/aliases/staging", json={"version": 1})
    shop = body_of(service.http.post("/v1/keys", json={"name": "shop", "scope": "predict"}), 201)["key"]
    expected, store = everything(service), {"data_dir": service.data_dir}
    for hop, database_url in enumerate([postgres_url, None]):
        assert "datasets: 1, versions: 2" in succeeds("backup", tmp_path / f"backup-{hop}", **store)
        store = {"data_dir": tmp_path / f"store-{hop}", "database_url": database_url}
        succeeds("restore", tmp_path / f"backup-{hop}", **store)
        service = serve("--no-jobs", api_key=KEY, **store)
        assert service.http.post("/v1/models/birds/learn", **feedback).json() == learned
        assert everything(service) == expected
        assert service.client(shop).post("/v1/models/birds/predict", json={"rows": [{}]}).status_code == 200


def test_a_backup_taken_during_writes_is_whole(serve, database_url, tmp_path):
    service, done = serve(database_url=database_url, keep_learned_versions=1), Event()
    service.train("ad,sale\na,yes\na,no\n", "sale", "rate", name="ads", features=[], params={"prior": 1})

    def write():
        while not done.is_set():
            dataset = service.upload("x\n1\n2\n")
            service.http.post("/v1/models/ads/learn", json={"rows": [{"sale": "yes"}]}).raise_for_status()
            service.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            succeeds("backup", tmp_path / "backup", data_dir=service.data_dir, database_url=database_url)
        finally:
            done.set()
    writing.result()
    copy = serve("--no-jobs", data_dir=tmp_path / "backup")
    yeses = copy.get("/v1/models/ads")["version"]
    assert copy.predict("ads", [{}])[0]["probabilities"]["yes"] == approx(yeses / (yeses + 1))
    for dataset in copy.get("/v1/datasets")["items"]:
        assert len(copy.get(f"/v1/datasets/{dataset['id']}/rows")["items"]) == 2


@pytest.fixture
def store(tmp_path):
    """A released store, migrated."""
    folder = shutil.copytree(ROOT / "tests" / "stores" / "1" / "data", tmp_path / "store")
    database = Database(Settings(data_dir=folder))
    migrate(database)
    database.engine.dispose()
    return folder


def test_nothing_is_overwritten(store, tmp_path):
    assert succeeds("backup", tmp_path / "backup", data_dir=store).startswith("Backed up to")
    assert "not empty" in fails("backup", tmp_path / "backup", data_dir=store)
    assert "already holds" in fails("restore", tmp_path / "backup", data_dir=store)


def test_a_missing_file_fails_the_backup_and_leaves_none(store, tmp_path):
    next(store.rglob("*.parquet")).unlink()
    assert "missing" in fails("backup", tmp_path / "backup", data_dir=store)
    assert "no finished backup" in fails("restore", tmp_path / "backup", data_dir=tmp_path / "new")
    assert "no database" in fails("backup", tmp_path / "backup", data_dir=tmp_path)
    assert not (tmp_path / "plainfit.db").exists()
    assert "no database" in fails("backup", tmp_path / "backup", data_dir=tmp_path / "absent")


def test_a_backup_from_a_newer_release_is_refused(store, tmp_path):
    with closing(sqlite3.connect(store / "plainfit.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer release" in fails("restore", store, data_dir=tmp_path / "new")
    assert not list((tmp_path / "new").rglob("*.parquet"))
