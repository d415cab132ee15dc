import pytest

from tests.support.drills import Drills


@pytest.fixture
def drills(tmp_path, runtime, database_url):
    made = Drills(tmp_path, runtime, database_url)
    yield made
    for worker in made.workers:
        worker.kill()
