"""What is stored follows the rows learned, and every kept version is whole to those who read it."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from app.feedback.learning import Lesson
from app.feedback.schemas import FeedbackRequest
from app.http.idempotency import Idempotency
from app.registry import chains, lookup, publishing
from app.registry.refs import Ref
from app.registry.tables import Ancestor, Version
from models.export.document import export_json
from models.feedback import revise
from tests.models.test_patches import tickets
from tests.models.training.tables import trained
from tests.support.lines import post
from tests.support.service import body_of, unique_name

MODEL = trained(tickets(), "y", "naive_bayes", text=["note"], validation="none")


def row(number):
    return [{"note": f"w1 secret{number}x", "y": "a"}]


class Registry:
    def __init__(self, runtime):
        self.runtime, self.expected = runtime, {1: MODEL}
        with runtime.database.write() as session:
            publishing.publish(session, "m", publishing.draft(MODEL, "import"), "live")

    def learn(self, parent, rows, forget=False):
        lesson = Lesson(self.runtime, Ref("m", parent), FeedbackRequest(rows=rows), forget)
        number = lesson.apply(Idempotency()).version
        self.expected[number] = revise(self.expected[parent], rows, forget=forget).model
        return number

    def delete(self, *numbers):
        with self.runtime.database.write() as session:
            for number in numbers:
                publishing.delete_version(session, Ref("m", number))

    def stored(self):
        with self.runtime.database.read() as session:
            found = (
                session.execute(sa.select(it.number, it.document, it.arrays)) for it in (Version, Ancestor)
            )
            return {number: document + arrays for rows in found for number, document, arrays in rows}

    def assert_whole(self):
        """The order meets the last model as parent, as child, as a stranger, and then not at all."""
        with self.runtime.database.read() as session:
            numbers = sorted(session.scalars(sa.select(Version.number)))
            for number in [*numbers, *numbers[::-2], None, numbers[-1]]:
                if number is None:
                    chains._latest.clear()
                    continue
                assert export_json(lookup.load(session, Ref("m", number))[1]) == export_json(
                    self.expected[number]
                )


@pytest.fixture
def registry(open_runtime, database_url):
    return Registry(open_runtime(database_url, keep_learned_versions=3))


def test_versions_outlive_what_they_were_learned_from(registry):
    tip = 1
    for turn in range(6):
        tip = registry.learn(tip, row(turn))
    branch = registry.learn(5, row(99))
    with registry.runtime.database.write() as session:
        publishing.point_alias(session, "m", "live", tip)
    registry.delete(1)
    registry.assert_whole()
    stored = registry.stored()
    assert sorted(stored) == list(range(1, 9))
    assert max(len(stored[number]) for number in range(2, 9)) < len(stored[1]) / 100

    registry.delete(branch)
    assert not any(b"secret99x" in own for own in registry.stored().values())
    clean = registry.learn(tip, row(0), forget=True)
    with registry.runtime.database.write() as session:
        publishing.point_alias(session, "m", "live", clean)
    registry.delete(6, 7)
    registry.assert_whole()
    assert [b"secret0x" in own for own in registry.stored().values()] == [False]


def test_a_chain_ends_in_a_whole_version_and_then_goes(registry, monkeypatch):
    monkeypatch.setattr(chains, "_LONGEST_CHAIN", 4)
    tip = 1
    for turn in range(9):
        tip = registry.learn(tip, row(turn))
    registry.assert_whole()
    stored = registry.stored()
    assert {number: len(own) > 50_000 for number, own in stored.items()} == {
        number: number in (1, 6) for number in (1, 6, 7, 8, 9, 10)
    }


def test_a_patched_version_is_served_exported_and_scored_as_a_whole_one(api):
    name, probe = unique_name(), [{"note": "w1 secret0x secret2x"}]
    api.train(
        tickets(),
        "y",
        "logistic_regression",
        name,
        params={"l2": 1},
        types={"note": "text"},
        validation="none",
    )
    before = api.predict(name, probe)
    for turn in range(3):
        body_of(post(api, name, "learn", rows=row(turn)))
    body_of(
        api.http.post(
            f"/v1/models/{name}-copy/import", content=api.http.get(f"/v1/models/{name}/export").content
        ),
        201,
    )
    (answer,) = api.predict(name, probe)
    assert [answer] == api.predict(f"{name}-copy", probe) != before
    scored = api.finish(
        post(api, name, "score", dataset=api.upload(pd.DataFrame(probe * 2), types="note:text")["id"])
    )
    first = api.get(f"/v1/datasets/{scored['result']['dataset']}/rows")["items"][0]
    assert np.isclose(first["probability_a"], answer["probabilities"]["a"])
