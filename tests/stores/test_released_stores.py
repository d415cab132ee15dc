"""What a release stored opens in every later one, with the same predictions."""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from tests.stores.make import ROWS, answers
from tests.support.processes import plainfit
from tests.support.service import body_of

STORES = sorted(file.parent for file in Path(__file__).parent.glob("*/answers.json"))


def assert_holds(found, stored):
    """A later release may add fields. Rounding may differ between processors."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for one, other in zip(found, stored, strict=True):
            assert_holds(one, other)
    else:
        assert found == (approx(stored, rel=1e-9, abs=1e-11) if isinstance(stored, float) else stored)


@pytest.mark.parametrize("store", STORES, ids=lambda store: store.name)
def test_a_released_store_opens_whole(store, serve, database_url, tmp_path):
    if database_url:
        plainfit(
            "restore", store / "data", data_dir=tmp_path / "data", database_url=database_url
        ).check_returncode()
    else:
        shutil.copytree(store / "data", tmp_path / "data")
    kept, service = (
        json.loads((store / "answers.json").read_text()),
        serve("--no-jobs", database_url=database_url),
    )
    service.http = service.client(kept["key"])
    assert_holds(answers(service), kept["answers"])

    made = service.get("/v1/models/words/history")["items"]
    assert [(one["version"], one["cause"]) for one in made if one["action"] == "created"] == [
        (2, "learn"),
        (1, "train"),
    ]
    service.predict("logistic", ROWS, ids=["new", "newer"])
    assert service.get("/v1/models/logistic/monitor")["drift"].keys() >= {"price", "shop", "day", "note"}
    for name in ("rate", "words", "mixed", "lda", "qda", "line"):
        assert service.http.post(f"/v1/models/{name}/learn", json={"rows": ROWS}).json()["exact"] is True
    body_of(service.http.post("/v1/models/copy/import", content=(store / "export.json").read_bytes()), 201)
    assert service.predict("copy", ROWS) == service.predict("words@1", ROWS)
