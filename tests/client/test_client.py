import datetime
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from plainfit_client import JobFailed, Plainfit, Refused, Unreachable
from pytest import approx

from tests.support.processes import ROOT, free_port
from tests.support.service import Service, unique_name

KEY = "a-long-key-for-this-test-only"
PENGUINS = ROOT / "examples" / "penguins.csv"
LINE = [{"x": x, "y": 2 * x} for x in range(1, 11)]
RECORDS = [
    {"zip": "01234", "price": 1.234, "day": datetime.date(2024, 2, 1), "member": True, "note": 'é, "x"\nz'},
    {"zip": "20095", "price": None, "day": datetime.date(2024, 2, 2), "member": False, "note": None},
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    started = Service(tmp_path_factory.mktemp("client"), api_key=KEY, max_predict_rows=500).start()
    yield started
    started.kill()


@pytest.fixture
def client(service):
    with Plainfit(service.url, KEY) as opened:
        yield opened


@pytest.fixture
def line(client):
    return client.train(unique_name(), LINE, "y", algorithm="linear_regression")


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame])
def test_each_kind_of_table_uploads_alike(client, make):
    dataset = client.upload(make(RECORDS), name="a name.v2")
    assert list(dataset.records()) == [row | {"day": row["day"].isoformat()} for row in RECORDS]
    assert client.dataset("a name.v2") == dataset


def test_each_kind_of_table_predicts_alike(client, capsys):
    model = client.train(unique_name(), PENGUINS, "species", algorithm="naive_bayes", progress=True)
    assert "100%" in capsys.readouterr().err
    frame = pd.read_csv(PENGUINS)
    expected = model.predict(frame, explain=True)
    assert (expected[0].prediction, expected[3].warnings[0].code) == ("Adelie", "missing_value")
    why = expected[0].explanation
    assert why.base + sum(part.contribution for part in why.contributions) == approx(why.score)
    for table in (pl.from_pandas(frame), frame.to_dict("records"), frame.convert_dtypes()):
        assert model.predict(table, explain=True) == expected


def test_an_item_of_an_option_may_hold_a_comma_or_a_quote(client):
    rows = [{'a, "b"': 1, "c": "no, none"}, {'a, "b"': 2, "c": "yes"}]
    dataset = client.upload(rows, types={'a, "b"': "category"}, missing=["no, none"])
    assert [(column.type, column.missing) for column in dataset.columns] == [("category", 0), ("category", 1)]


def test_the_parts_of_a_frame_are_taken_as_they_are(client):
    frame = pd.DataFrame({"u": range(12), "v": [0, 3, 1] * 4, "w": [1, 2] * 6, "y": [0] * 6 + [1] * 6})
    fields = {"algorithm": "gda", "features": frame.columns[:2], "positive": frame.y.to_numpy()[0]}
    model = client.train(unique_name(), frame, "y", **fields)
    assert (model.info().features, model.info().positive) == (["u", "v"], 0)
    assert model.predict(frame.iloc[11]) == model.predict(frame[11:])
    assert model.boundary("u", "v", resolution=2)["predicted"] == [[0, 1], [0, 1]]


def test_what_is_not_rows_is_refused_with_the_way_out(client, line):
    for given in (str(PENGUINS), PENGUINS, client.upload(LINE), [[1], [2]], np.ones((2, 1))):
        with pytest.raises(TypeError, match=r"list of dicts.*score\(\)"):
            line.predict(given)


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame])
def test_scores_line_up_with_their_rows_though_one_is_blank(line, make):
    scored = line.score(make([{"x": 1.0}, {"x": None}, {"x": 3.0}]))
    assert [row["prediction"] for row in scored.records()] == approx([2, 11, 6])


def test_scores_carry_the_warnings_of_their_job(client):
    model = client.train(
        unique_name(), PENGUINS, "species", algorithm="naive_bayes", features=["sex", "year"]
    )
    assert [warning.column for warning in model.score([{"sex": "male"}]).warnings] == ["year"]


def test_a_big_input_is_split_and_a_bad_row_is_counted_from_its_start(line):
    rows = [{"x": np.int64(x)} for x in range(1200)]
    assert [answer.prediction for answer in line.predict(rows)] == approx(list(range(0, 2400, 2)), abs=1e-9)
    rows[1100] = {"x": "forty"}
    with pytest.raises(Refused, match='Row 1101, column "x": "forty" is not a number') as raised:
        line.predict(rows)
    assert (raised.value.status, raised.value.errors[0]["row"]) == (422, 1101)


def test_a_models_life(client, line, tmp_path):
    assert line.learn({"x": 20, "y": 0})["exact"]
    assert line.predict({"x": 5})[0].prediction != approx(10)
    assert line.forget([{"x": 20, "y": 0}])["version"] == 3
    assert (line.deploy(1), line.info().version, len(line.versions())) == (3, 1, 3)
    assert (line.deploy(2, alias="trial"), line.aliases()) == (None, {"live": 1, "trial": 2})
    line.delete_alias("trial")
    assert line.aliases() == {"live": 1}
    assert line.parameters()["terms"][1]["coefficient"] == approx(2)
    assert line.drivers()["unit"] == "target"
    assert line.evaluate(LINE)["metrics"]["rmse"] == approx(0, abs=1e-9)
    assert (line.abilities(coverage=0.5)["onnx"], line.abilities()["threshold"]) == (True, False)
    assert line.influence({"x": 100}, top=1)[0]["values"]["x"] in (1, 10)
    line.score(LINE, keep=["x"]).download(tmp_path / "scores.parquet")
    assert list(pd.read_parquet(tmp_path / "scores.parquet").prediction) == approx([row["y"] for row in LINE])
    twin = client.import_model(unique_name(), line.export())
    line.delete()
    assert twin.predict({"x": 4})[0].prediction == approx(8)
    assert {twin.name, line.name} & {model.name for model in client.models()} == {twin.name}


def test_a_jobs_life(client):
    job = client.start_training(unique_name(), LINE, "y", algorithm="linear_regression").wait()
    assert (job.cancel().status, client.job(job.id).model) == ("succeeded", job.model)
    assert job.id in [one.id for one in client.jobs()]
    job.delete()
    assert job.id not in [one.id for one in client.jobs()]


def test_a_model_shows_as_a_summary_in_which_names_stay_text(client):
    rows = [{"<b>x</b>": n, "y": "big" if n > 10 else "small"} for n in range(20)]
    model = client.train("shown", rows, "y", algorithm="gda")
    assert repr(model).startswith("shown@1 (live): gda\n  predicts  y\n  from      <b>x</b>\n")
    assert "guessing" in repr(model)
    assert "&lt;b&gt;x&lt;/b&gt;" in model._repr_html_()
    assert {row["y"] for row in model.sample(5, label="big")} == {"big"}


def test_errors_carry_the_servers_detail(client, service):
    with pytest.raises(Refused, match="nothing") as raised:
        client.model("nothing").info()
    assert (raised.value.status, raised.value.code) == (404, "no_such_model")
    separable = [{"x": x, "y": "ab"[x > 4]} for x in range(10)]
    with pytest.raises(JobFailed, match="separa"):
        client.train("mle", separable, "y", algorithm="logistic_regression", params={"l2": 0})
    with pytest.raises(Refused) as raised:
        Plainfit(service.url, "wrong").models()
    assert raised.value.status == 401
    with pytest.raises(Unreachable):
        Plainfit(f"http://127.0.0.1:{free_port()}", retries=1).models()


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="Timeout"):
        Plainfit(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1, retries=0).models()


@pytest.fixture
def flaky(service):
    """A client behind a proxy that passes every request on, and loses the first answer on each path."""
    seen = set()

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = httpx.post(
                service.url + self.path, content=body, headers=dict(self.headers), trust_env=False
            )
            if self.path in seen:
                with suppress(OSError):
                    self.send_response(answer.status_code)
                    self.end_headers()
                    self.wfile.write(answer.content)
            seen.add(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield Plainfit(f"http://127.0.0.1:{proxy.server_port}", KEY)
        proxy.shutdown()


def test_a_lost_answer_is_retried_only_where_that_is_safe(client, line, flaky):
    assert flaky.model(line.name).learn({"x": 11, "y": 22})["version"] == 2
    assert line.info().rows == 11
    with pytest.raises(Unreachable):
        flaky.upload(LINE, name="sent-once")
    assert [dataset.name for dataset in client.datasets()].count("sent-once") == 1


@pytest.mark.parametrize(("status", "reads", "uploads"), [(429, 3, 3), (503, 3, 1), (500, 1, 1)])
def test_a_refusal_is_retried_only_where_that_is_safe(status, reads, uploads):
    methods = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            methods.append(self.command)
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        client = Plainfit(f"http://127.0.0.1:{server.server_port}", retries=2)
        for call in (client.models, lambda: client.upload(PENGUINS)):
            with pytest.raises(Refused, match=str(status)):
                call()
        server.shutdown()
    assert methods == ["GET"] * reads + ["POST"] * uploads


def test_training_on_a_table_passes_on_what_its_reading_warns_of(client):
    rows = [*LINE * 3, {"x": "about five", "y": 10}]
    with pytest.warns(UserWarning, match="about five") as caught:
        client.train(unique_name(), rows, "y", algorithm="linear_regression")
    assert caught[0].filename == __file__


def test_a_dataset_is_mended_by_its_remedy_continued_and_listed(client):
    first = client.upload([{"id": "+1.50", "day": "01/02/2024", "x": 1}], name=(name := unique_name()))
    (remedy,) = (notice.remedy for notice in first.warnings if notice.code == "ambiguous_date")
    assert first.uses() == {"models": [], "jobs": []}
    both = first.reread(**remedy["set"]).append([{"x": 1, "day": "03/04/2024", "id": "2"}])
    assert [row["day"] for row in both.records()] == ["2024-02-01", "2024-04-03"]
    assert both.columns[2].left_out == "constant"
    assert [dataset.id for dataset in client.datasets(name)] == [both.id, both.parent, first.id]
    scored = client.train(name, LINE, "y").score(both, keep=["id"], as_typed=True)
    assert [row["id"] for row in scored.records()] == ["+1.50", "2"]
    assert [job.kind for job in client.jobs(name, "succeeded")] == ["score", "train"]


def content_types(client):
    sent = []
    client._transport.http.event_hooks["request"].append(
        lambda own: sent.append(own.headers.get("content-type"))
    )
    return sent


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frame_travels_as_arrow_and_is_answered_as_its_records(client, line, make):
    rows = [{"x": str(x), "plainfit_id": True, "day": datetime.datetime(2024, 1, 1)} for x in range(600)]
    rows[550]["x"], rows[551]["x"] = "forty", None
    options = {"on_error": "row", "reasons": 1, "ids": range(600)}
    expected, sent = line.predict(rows, **options), content_types(client)
    assert line.predict(make(rows), **options | {"ids": range(600, 1200)}) == expected
    assert sent == ["application/vnd.apache.arrow.stream"] * 3
    assert line.record(1199)["row"] == {"x": 599}
    with pytest.raises(Refused, match='Row 551, column "x"'):
        line.predict(make(rows))


@pytest.mark.parametrize("copies", [1, 30])
def test_a_float32_and_a_long_decimal_are_read_as_an_upload_reads_them(client, copies):
    codes = pl.Series([2**60 + 1, 2**60 + 2]).cast(pl.Decimal(20, 0))
    frame = pl.DataFrame({"dose": pl.Series([0.1, 9.9], dtype=pl.Float32), "code": codes, "y": [1.5, 9.5]})
    dataset = client.upload(pl.concat([frame] * 20), types="dose:category")
    model = client.train(unique_name(), dataset, "y", algorithm="linear_regression", params={"l2": 1e-6})
    rows = pl.concat([frame] * copies)
    for table in (rows, rows.to_pandas()):
        answers = model.predict(table)
        assert [own.prediction for own in answers] == approx([1.5, 9.5] * copies)
        assert not any(own.warnings for own in answers)


def test_a_frame_goes_as_json_where_arrow_will_not_do(client, line):
    sent, expected = content_types(client), approx([2, 4] * 20)
    assert [own.prediction for own in line.predict(pd.DataFrame({"x": [1, "2"] * 20}))] == expected
    assert sent == [None]
    # So an older service sees the stream.
    client._transport.http.event_hooks["request"].append(lambda own: own.headers.pop("content-type", None))
    assert [own.prediction for own in line.predict(pd.DataFrame({"x": [1, 2] * 20}))] == expected
    assert sent == [None, "application/vnd.apache.arrow.stream", None]
