import datetime

import pytest
from plainfit_client import Plainfit, Refused

from tests.support.customers import customers
from tests.support.service import unique_name


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_from_ids_to_a_release(api):
    client, name, later = Plainfit(api.url), unique_name(), customers(120, 1, slope=5)
    model = client.train(name, customers(20, 0, slope=-2), "left", algorithm="gda", note="first")
    rows = later.drop(columns="left").astype(object)
    rows.loc[70, "calls"] = "many"
    answers = model.predict(rows, ids=later.index, top=1, abstain_below=0.6, on_error="row", batch_rows=50)
    assert (answers[70].error[:22], len(answers[71].probabilities)) == ('Row 71, column "calls"', 1)
    with pytest.raises(ValueError, match="id of its own"):
        model.predict(rows, ids=[*range(60)] * 2, batch_rows=60)
    assert model.outcomes(later.left) == {"matched": 119, "unknown": ["70"]}
    assert model.outcomes([(0.0, later.left[0])], learn=True)["version"] == 2
    assert model.record(119)["prediction"] == answers[119].prediction
    model.delete_record(119)
    seen = model.monitor(since=datetime.date(2020, 1, 1))
    assert (seen["outcomes"], seen["abstained"]) == (118, sum(one.prediction is None for one in answers) - 1)
    for tried in (later.drop(columns="left"), [{"calls": 1}]):
        assert model.predict(tried, monitor=False)[0].version == 2
    assert client.model(f"{name}@2").monitor()["predictions"] == 0
    assert model.records_dataset(until=datetime.datetime(2999, 1, 1)).rows == 118

    result = model.retrain(note="second")
    assert (result["promoted"], result["model"], model.info().records) == (True, f"{name}@3", 118)
    assert client.import_model(name, model.export(), promote=False).ref == f"{name}@4"
    assert [one.note for one in model.versions()] == ["first", None, "second", None]
    with pytest.raises(Refused, match="holds version 3"):
        model.deploy(4, if_version=2)
    assert model.deploy(3, if_version=3, canary=(4, 0.25)) == 3
    assert model.history()[0]["canary"] == {"version": 4, "share": 0.25}
