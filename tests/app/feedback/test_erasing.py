"""The steps of docs/feedback.md leave no byte of a person's row in the data folder."""

import sqlite3
from contextlib import closing

from tests.support.lines import numbers_of, post
from tests.support.service import body_of

TYPES = {"types": "note:text,town:category"}
OTHERS = "label,town,note\n" + "spam,oslo,win a prize\nham,bergen,lunch at noon\n" * 10
TRAINED = {"label": "ham", "town": "zanzibar", "note": "quixote"}
LEARNED = {"label": "spam", "town": "timbuktu", "note": "rumpelstiltskin"}


def traces(api, row):
    files = [file for file in api.data_dir.rglob("*") if file.is_file()]
    stored = b"".join(file.read_bytes() for file in [*files, api.log_file])
    return {row[column] for column in ("town", "note") if row[column].encode() in stored}


def keep_only(api, name, kept):
    for number in set(numbers_of(api, name)) - {kept}:
        assert api.http.delete(f"/v1/models/{name}@{number}").status_code == 204


def vacuum(api):
    api.stop()
    with closing(sqlite3.connect(api.data_dir / "plainfit.db")) as database:
        database.execute("VACUUM")


def test_a_learned_row_is_erased_by_forgetting_it(serve):
    api = serve()
    api.train(api.upload(OTHERS, **TYPES), "label", "naive_bayes", "filter")
    body_of(post(api, "filter", "learn", key="report", rows=[LEARNED]))
    clean = body_of(post(api, "filter", "forget", rows=[LEARNED]))["version"]
    assert traces(api, LEARNED) == {"timbuktu", "rumpelstiltskin"}
    keep_only(api, "filter", clean)
    vacuum(api)
    assert traces(api, LEARNED) == set()


def test_a_trained_row_outlasts_forget_and_is_erased_by_training_again(serve):
    api = serve()
    dataset = api.upload(OTHERS + ",".join(TRAINED.values()), **TYPES)
    api.train(dataset, "label", "naive_bayes", "filter")
    body_of(post(api, "filter", "forget", rows=[TRAINED]))
    assert "zanzibar" in api.http.get("/v1/models/filter/export").text

    assert api.train(api.upload(OTHERS, **TYPES), "label", "naive_bayes", "filter") == "filter@3"
    scoring = api.finish(post(api, "filter", "score", dataset=dataset["id"], keep=["town"]))
    assert "zanzibar" in str(scoring["result"]["warnings"])
    keep_only(api, "filter", 3)
    for path in (
        f"datasets/{dataset['id']}",
        f"datasets/{scoring['result']['dataset']}",
        f"jobs/{scoring['id']}",
    ):
        assert api.http.delete(f"/v1/{path}").status_code == 204
    vacuum(api)
    assert traces(api, TRAINED) == set()
    assert len(list((api.data_dir / "datasets").iterdir())) == 1


def test_a_record_is_erased_by_deleting_it_and_retraining(serve):
    api = serve()
    api.train(api.upload(OTHERS, **TYPES), "label", "naive_bayes", "filter")
    api.predict("filter", [TRAINED])
    api.predict("filter", [LEARNED], ids=["report"])
    body_of(post(api, "filter", "outcomes", outcomes=[{"id": "report", "actual": "spam"}], learn=True))
    copy = body_of(post(api, "filter", "records/dataset"), 201)
    api.finish(post(api, "filter", "retrain", promote=True))
    record = api.get("/v1/models/filter/records/report")
    assert (record["learned_by"], record["trained_by"]) == (2, [3])

    for path in ("models/filter/records/report", f"datasets/{copy['id']}"):
        assert api.http.delete(f"/v1/{path}").status_code == 204
    assert api.finish(post(api, "filter", "retrain", promote=True))["model"] == "filter@4"
    keep_only(api, "filter", 4)
    assert api.get("/v1/models/filter/monitor")["predictions"] == 2
    vacuum(api)
    assert traces(api, LEARNED) | traces(api, TRAINED) == set()
