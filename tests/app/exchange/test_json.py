import copy
import random
from itertools import permutations

import pandas as pd
import pytest

from tests.support.service import body_of, problem_of, unique_name

NOTES = pd.DataFrame(
    {
        "note": ["win a prize", "lunch at noon", "free prize now", "see you at lunch"] * 3,
        "day": pd.date_range("2024-01-30", periods=12),
        "x": range(12),
        "y": ["spam", "ham"] * 6,
    }
)


def send(service, document, name=None):
    return service.http.post(f"/v1/models/{name or unique_name()}/import", json=document)


def imported(service, ref):
    return body_of(send(service, service.get(f"/v1/models/{ref}/export")), 201)["name"]


def test_an_import_gives_the_same_bits(exporter, ref, probe):
    rows = probe.astype(object).where(probe.notna(), None).to_dict("records")
    twin = imported(exporter, ref)
    assert exporter.predict(twin, rows, explain=True) == exporter.predict(ref, rows, explain=True)
    assert exporter.get(f"/v1/models/{twin}/export") == exporter.get(f"/v1/models/{ref}/export")


@pytest.mark.parametrize(("algorithm", "params"), [("naive_bayes", {}), ("svm", {"kernel": "rbf"})])
def test_text_dates_and_kernels_travel_too(api, algorithm, params):
    ref = api.train(NOTES, "y", algorithm, params=params, types={"note": "text"})
    twin, rows = imported(api, ref), [{"note": "a free lunch", "day": "2024-02-02", "x": 3}]
    assert api.predict(twin, rows) == api.predict(ref, rows)
    assert api.get(f"/v1/models/{twin}")["metrics"] == api.get(f"/v1/models/{ref}")["metrics"]


def test_an_imported_model_goes_on_learning(exporter):
    ref = exporter.train(NOTES[["note", "y"]], "y", "naive_bayes", types={"note": "text"}, validation="none")
    twin = imported(exporter, ref)
    exporter.http.post(f"/v1/models/{twin}/learn", json={"rows": [{"note": "lottery " * 9, "y": "spam"}]})
    assert exporter.predict(twin, [{"note": "lottery"}])[0]["prediction"] == "spam"


def test_a_newer_format_is_refused_and_nothing_is_stored(exporter, trained):
    document = exporter.get(f"/v1/models/{trained('logistic')}/export") | {"format_version": 99}
    assert "99" in problem_of(send(exporter, document, "from-the-future"), 422)["detail"]
    assert exporter.http.get("/v1/models/from-the-future").status_code == 404


def test_statistics_of_a_column_that_the_model_lacks_are_refused(exporter, trained):
    document = exporter.get(f"/v1/models/{trained('buckets')}/export")
    document["model"]["fit"]["state"]["levels"][0]["column"]["name"] = "won"
    assert "lacks" in problem_of(send(exporter, document, "renamed"), 422)["detail"]


def test_impossible_covariances_never_fail_feedback(exporter, trained):
    document = exporter.get(f"/v1/models/{trained('gda')}/export")
    document["model"]["fit"]["state"]["moments"]["products"]["values"][1] = 1e300
    assert send(exporter, document, "impossible").status_code == 201
    rows = [{"size": 40, "place": "North", "tier": 2, "kind": "low"}]
    for verb in ("learn", "forget"):
        assert exporter.http.post(f"/v1/models/impossible/{verb}", json={"rows": rows}).status_code < 500


def places(value, path=()):
    yield path
    members = (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield from places(member, (*path, key))


def test_a_damaged_export_is_refused_or_serves_but_never_fails(exporter, ref):
    whole, chance = exporter.get(f"/v1/models/{ref}/export"), random.Random(0)
    refused = 0
    for *path, last in chance.sample(list(places(whole))[1:], 25):
        holder = document = copy.deepcopy(whole)
        for key in path:
            holder = holder[key]
        holder[last] = chance.choice([None, -1, 0, 10**12, 1e300, "other", [], {}, True])
        if (answer := send(exporter, document, "damaged")).status_code == 422:
            refused += 1
            continue
        assert answer.status_code == 201, (path, last, answer.text)
        row = {"size": 40, "place": "North", "tier": 2, "won": "no", "kind": "low", "amount": 1, "grade": 0}
        calls = [
            exporter.http.post(f"/v1/models/damaged/{verb}", json={"rows": [row]})
            for verb in ("predict", "learn")
        ]
        calls += [
            exporter.http.get(f"/v1/models/damaged{view}")
            for view in ("", "/parameters", "/export?format=sql")
        ]
        assert max(call.status_code for call in calls) < 500, (
            path,
            last,
            holder[last],
            exporter.log()[-2000:],
        )
    assert refused


def test_a_score_from_another_model_never_fails_an_import(exporter, trained):
    names = ("least squares", "logistic", "naive Bayes", "quadratic gda", "calibrated svm", "rate")
    for whole, other in permutations(
        [exporter.get(f"/v1/models/{trained(name)}/export") for name in names], 2
    ):
        document = copy.deepcopy(whole)
        document["model"]["fit"]["score"] = other["model"]["fit"]["score"]
        assert send(exporter, document, "swapped").status_code in (201, 422)
