from tests.soak.chaos import soak
from tests.support.postgres import Postgres


def test_a_short_soak_loses_and_doubles_nothing(tmp_path):
    with Postgres() as postgres:
        counts = soak(postgres, tmp_path, kills=6, restarts=1, seed=1)
    assert (
        min(
            counts[done] for done in ("datasets", "jobs succeeded", "learned rows", "predictions", "outcomes")
        )
        > 0
    )
