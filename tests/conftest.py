import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.postgres import Postgres  # noqa: E402
from tests.support.processes import ROOT  # noqa: E402
from tests.support.service import Service  # noqa: E402

DATABASES = ["sqlite", "postgres"]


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
        _shared_services[request.param] = Service(folder, database_url=_new_database(request)).launch()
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
def runtime(tmp_path, database_url):
    """A migrated database, opened in this process. `serve(database_url=database_url)` shares it."""
    from app.migrate import migrate
    from app.runtime import Runtime
    from app.settings import Settings

    (tmp_path / "data").mkdir(exist_ok=True)
    opened = Runtime(Settings(data_dir=tmp_path / "data", database_url=database_url))
    migrate(opened.database)
    yield opened
    opened.stopping.set()
    opened.database.engine.dispose()


@pytest.fixture(scope="session")
def shared_data():
    """A folder of public datasets beside the checkout. They are not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder of public datasets is absent")
    return folder
