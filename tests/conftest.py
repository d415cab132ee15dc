import gc
import os

import pytest
from threadpoolctl import threadpool_limits

from app.db.migrate import migrate
from app.process.heap import keep_freed
from app.process.runtime import Runtime
from app.settings import Settings
from tests.support.postgres import Postgres
from tests.support.processes import ROOT, Process
from tests.support.service import Service

# The workers fill the cores already, and more threads would only spin. Processes that they start inherit it.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1)
keep_freed(256)
gc.set_threshold(20_000)
Process.forks = True
DATABASES = ["sqlite", "postgres"]
# Files that take longest, which go first so that no worker is left alone with one at the end.
SLOWEST = """
    test_contract test_scaled test_schemathesis test_in_a_browser test_confined test_soak test_docs
    test_docs_page test_worker test_limits test_large test_one_file_and_one_line test_what_it_says
    test_feedback test_sql_and_onnx test_sql_spellings test_equals_a_refit test_class_feedback
    test_tall_tables test_no_surprises test_model_tabs test_analysis test_glm
"""


def _new_database(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=DATABASES)
def database_url(request):
    """None, which means SQLite, and then an empty Postgres database."""
    return _new_database(request)


@pytest.fixture(scope="session")
def _shared_services():
    """Kept apart from `api`, which pytest sets up anew whenever the database changes between tests."""
    services = {}
    yield services
    for service in services.values():
        service.kill()


@pytest.fixture(scope="session", params=DATABASES)
def api(request, _shared_services, tmp_path_factory):
    """A server that many tests share, so they use names of their own."""
    if request.param not in _shared_services:
        folder = tmp_path_factory.mktemp(request.param)
        service = _shared_services[request.param] = Service(folder, database_url=_new_database(request))
        service.forks = request.param != "sqlite"  # One of the two starts as it does for users.
        service.launch()
    return _shared_services[request.param].await_ready()


@pytest.fixture
def serve(tmp_path):
    """Starts private servers, which share a data folder: `serve("--no-jobs", max_upload_mb=1)`."""
    services = []

    def start(*arguments, **settings):
        services.append(Service(tmp_path, *arguments, **settings))
        return services[-1].start()

    yield start
    for service in services:
        service.kill()


@pytest.fixture
def spawned_children(monkeypatch):
    """Private servers start their job and reader processes as they do for users, which takes seconds."""
    monkeypatch.setattr(Service, "forks_children", False)


@pytest.fixture
def open_runtime(tmp_path):
    """Opens and migrates a database in this process, on the data folder that `serve` uses."""
    opened = []

    def open_one(database_url=None, **settings):
        (tmp_path / "data").mkdir(exist_ok=True)
        opened.append(Runtime(Settings(data_dir=tmp_path / "data", database_url=database_url, **settings)))
        migrate(opened[-1].database)
        return opened[-1]

    yield open_one
    for each in opened:
        each.stopping.set()
        each.database.engine.dispose()


@pytest.fixture
def runtime(open_runtime, database_url):
    return open_runtime(database_url)


@pytest.fixture(scope="session")
def shared_data():
    """A folder of public datasets beside the checkout. They are not part of the project."""
    shared = ROOT.parent / "shared"
    if not shared.is_dir():  # Where it exists, a missing file is a failure.
        pytest.skip("the folder of public datasets is absent")
    return shared / "data"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if "PYTEST_XDIST_WORKER" in os.environ:
        places = {name: place for place, name in enumerate(SLOWEST.split())}
        items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_collection_finish():
    """Each full collection would otherwise walk every library and test case."""
    gc.freeze()
