"""Reading a dataset again, appending to it, and what it keeps for those."""

import gzip
import io
import json
import os
import random

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from app.datasets.claims import mark
from app.datasets.options import UploadOptions
from app.datasets.reading.deriving import append
from app.datasets.reading.ingest import ingest
from app.datasets.records import register, unregister
from app.datasets.storage import storage_of
from app.datasets.stored import StoredTable
from app.datasets.sweeping import sweep
from app.errors import Problem
from app.settings import Settings
from tests.app.datasets.conftest import lines
from tests.support.service import body_of, problem_of, unique_name


def post(service, dataset, step, data=None, **options):
    content = data.to_csv(index=False) if hasattr(data, "to_csv") else lines(data)
    return service.http.post(f"/v1/datasets/{dataset['id']}/{step}", params=options, content=content)


def reread(service, dataset, **options):
    return body_of(post(service, dataset, "reread", **options), 201)


def appended(service, dataset, data, **options):
    return body_of(post(service, dataset, "append", data, **options), 201)


def cells(service, dataset):
    rows = service.get(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"]
    return {name: [row[name] for row in rows] for name in rows[0]}


def codes(dataset):
    return [warning["code"] for warning in dataset["warnings"]]


def stored(settings, name, data, parent=None):
    """Read a file in this process."""
    (path := settings.data_dir / "upload").write_bytes(data.encode() if isinstance(data, str) else data)
    arguments = settings, name, path, UploadOptions(name="table")
    return append(*arguments, parent) if parent else ingest(*arguments)


def test_cells_come_back_as_they_were_sent(tmp_path):
    draw, settings = random.Random(0), Settings(data_dir=tmp_path)
    spellings = {
        "*": ["250.10", "250.1", "1e3", "+5", " 7", "-0", "0.00001", "12", "NA", "1O", *["3"] * 20],
        "^day$": ["02/11/2024", "2024-11-02", "2 Nov 2024", "?"],
        "level": ["a", " a ", "A", "?", "10E1"],
        "flag": ["TRUE", "false", "y"],
    }
    sent = pd.DataFrame({name: draw.choices(some, k=70_000) for name, some in spellings.items()})
    first = stored(settings, "first", sent[:69_000].to_csv(index=False))
    both = stored(settings, "both", sent[69_000:].to_csv(index=False), first)
    frame = StoredTable.of(settings, both).read_as_sent(list(sent), 60_000, 69_990)
    assert {cells.name: cells.to_list() for cells in frame} == sent[60_000:69_990].to_dict("list")


def test_a_column_tells_what_was_proved_from_what_was_guessed(tmp_path):
    settings = Settings(data_dir=tmp_path)
    first = stored(settings, "first", "on,x\n01/02/2024,1.5\n")
    on, x = first.columns
    assert (on.guessed.day_first, on.proved.day_first, x.proved.decimal) == (False, None, ".")
    on, _ = stored(settings, "both", "on,x\n01/13/2024,2\n", first).columns
    assert (on.guessed.day_first, on.proved.day_first) == (None, False)


def test_rereading_merges_types_and_replaces_other_options(files):
    first = files.upload(
        gzip.compress(b"zip,n,t\n8123,1,-200\n8400,2,-1\n"), missing="-200", types="N:category"
    )
    second = reread(files, first, types="zip:category")
    assert [column["type"] for column in second["columns"]] == ["category", "category", "number"]
    assert (second["name"], second["parent"], cells(files, second)["t"]) == ("table", first["id"], [None, -1])
    files.http.delete(f"/v1/datasets/{first['id']}")
    third = reread(files, second, columns="a,b,c", missing="-1", types="a:number", name="other")
    assert [column["type"] for column in third["columns"]] == ["number", "category", "number"]
    assert (third["name"], cells(files, third)["c"]) == ("other", [-200, None])
    assert problem_of(post(files, third, "reread", types="zip:text"), 422)["code"] == "no_such_column"


@pytest.mark.parametrize(
    ("data", "code", "mended"),
    [
        ("x / 01/02/2024", "ambiguous_date", "2024-02-01"),
        ('x,y / "1,234",a', "ambiguous_number", 1.234),
        ("x / 007 / 12", "codes_kept", 7),
        ("x / few / many / 1 / 2", "mixed_column", None),
        ("x / $5 / €6", "mixed_units", "$5"),
        ('x,y / "oh, no",a / -1,a / 2,a / 3,a / 4,a', "unreadable_cells", None),
        ("x,y / NA,1 / b,NA / c,2", "marker_read_as_missing", "NA"),
        (" / ".join(["x", "-200", *map(str, range(-1, 20))]), "possible_marker", None),
    ],
)
def test_a_remedy_mends_its_warning(files, data, code, mended):
    dataset = files.upload(lines(data), missing="-1")
    (remedy,) = (warning["remedy"] for warning in dataset["warnings"] if warning["code"] == code)
    again = reread(files, dataset, **remedy["set"])
    assert (remedy["step"], cells(files, again)["x"][0]) == ("reread", mended)
    assert code not in codes(again)
    assert -1 not in cells(files, again)["x"]


def test_a_refusal_has_a_remedy(files):
    data = "x;y / 1,5;a / 2.5;b / 3,5;c / 4.5;d"
    assert files.read(data, **files.refuse(data)["remedy"]["set"])[1]["x"] == [1.5, 2.5, 3.5, 4.5]


def test_new_rows_are_matched_by_name_and_read_by_the_old_rules(files):
    first = files.upload(lines("on;price;code / 13.02.2024;1,5;V45 / 14.02.2024;-200;E11"), missing="-200")
    second = appended(files, first, "CODE,on,price,note / 250.10,01/03/2024,1.234,a / 7,02/03/2024,-200,b")
    third = appended(files, second, json.dumps([{"on": "2024-05-06", "price": 1.234, "code": None}]))
    expected = {
        "on": ["2024-02-13", "2024-02-14", "2024-03-01", "2024-03-02", "2024-05-06"],
        "price": [1.5, None, 1234, None, 1.234],
        "code": ["V45", "E11", "250.10", "7", None],
    }
    assert (codes(second), third["name"], third["parent"]) == (["unknown_columns"], "table", second["id"])
    assert cells(files, third) == expected
    assert cells(files, reread(files, third, missing="")) == expected | {
        "price": [1.5, -200, 1234, -200, 1.234]
    }
    assert files.get(f"/v1/datasets/{first['id']}") == first


@pytest.mark.parametrize(
    ("first", "options", "later"),
    [
        ("a,b / 1,é", {"columns": "x,y"}, "b,a / ř,2"),
        ("a,b / 1,é", {"columns": "x,y"}, "y,x / ř,2"),
        ("1,é", {"columns": "x,y"}, "2,ř"),
        ("x,y\n1,é\n".encode("cp1250"), {"encoding": "cp1250"}, "x,y\n2,ř\n".encode("cp1250")),
        ("x,y\n1,é\n".encode("cp1250"), {"encoding": "cp1250"}, "Sales /  / x,y / 2,ř"),
        ("x~y / 1~é", {"delimiter": "~"}, "x~y / 2~ř"),
        ("p,q / x,y / 1,é", {"skip_rows": 1}, "x,y / 2,ř"),
    ],
)
def test_a_later_file_may_be_laid_out_like_the_first_or_not(files, first, options, later):
    both = appended(files, files.upload(lines(first), **options), later)
    assert cells(files, both) == {"x": [1, 2], "y": ["é", "ř"]}
    assert cells(files, reread(files, both, columns="m,n")) == {"m": [1, 2], "n": ["é", "ř"]}


def test_stray_quotes_in_a_later_file(files):
    both = appended(files, files.upload("x\ty\n1\ta\n"), 'x\ty / 2\t"b / 3\tc')
    assert cells(files, both)["y"] == cells(files, reread(files, both))["y"] == ["a", '"b', "c"]


def test_new_rows_that_do_not_fit_are_refused_or_warned_of(files):
    first = files.upload(lines("on,x / 01/02/2024,1.5"))
    for data, options, code in [
        ("on,y / 01/02/2024,1", {}, "missing_columns"),
        ("on;x / 01/02/2024;1,5", {}, "mixed_decimal_marks"),
        ("on,x / 01/02/2024,1", {"types": "x:category"}, "invalid_option"),
        ("on,x / 01/02/2024,1", {"name": "another"}, "invalid_option"),
        ("on,x", {}, "no_rows"),
    ]:
        assert problem_of(post(files, first, "append", data, **options), 422)["code"] == code
    remedy = problem_of(post(files, first, "append", "on,x / 13/02/2024,1O"), 422)["remedy"]
    both = appended(files, reread(files, first, **remedy["set"]), "on,x / 13/02/2024,1O")
    assert cells(files, both) == {"on": ["2024-02-01", "2024-02-13"], "x": [1.5, None]}
    assert codes(both) == ["unreadable_cells"]


def test_new_rows_settle_what_the_old_ones_left_open(files):
    both = appended(files, files.upload(lines("on,x / 2024-01-05,3")), "on;x / 13/02/2024;1,5 / 01/03/2024;2")
    assert cells(files, both) == {"on": ["2024-01-05", "2024-02-13", "2024-03-01"], "x": [3, 1.5, 2]}


@pytest.mark.parametrize("old_rows", [300, 140_000])
def test_profiles_equal_those_of_one_upload(tmp_path, old_rows):
    settings, rng, rows = Settings(data_dir=tmp_path), np.random.default_rng(0), old_rows + 200
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "x": rng.integers(0, 90, rows) * np.where(np.arange(rows) < old_rows, 0.5, -40),
            "on": np.datetime64("2024-01-01") + rng.integers(0, 99, rows),
            "level": rng.choice(["a", "A", "b", ""], rows),
        }
    )
    whole = stored(settings, "whole", frame.to_csv(index=False))
    first = stored(settings, "first", frame[:old_rows].to_csv(index=False))
    if len(first.parts) > 1:
        for part in (tmp_path / "datasets" / "first").glob("*.parquet"):
            part.unlink()  # appending must not read the old rows
    both = stored(settings, "both", frame[old_rows:].to_csv(index=False), first)
    assert both.facts == whole.facts
    for ours, theirs in zip(both.columns, whole.columns, strict=True):
        assert vars(ours.profile) == vars(theirs.profile) | {"mean": approx(theirs.profile.mean)}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2)])
def test_deleting_one_of_a_line_harms_no_other_and_the_last_leaves_nothing(api, order):
    line = [api.upload("x\n1\n", name=(name := unique_name()))]
    for parent, cell in ((0, 2), (1, 3), (1, 4)):
        line.append(appended(api, line[parent], f"x / {cell}"))
    assert api.get("/v1/datasets", name=name)["items"] == line[::-1]
    expected = dict(enumerate([[1], [1, 2], [1, 2, 3], [1, 2, 4]]))
    for at in order:
        assert api.http.delete(f"/v1/datasets/{line[at]['id']}").status_code == 204
        del expected[at]
        assert {left: cells(api, line[left])["x"] for left in expected} == expected
    assert [path for dataset in line for path in api.data_dir.glob(f"*/{dataset['id']}")] == []


def test_the_sweep_spares_shared_files_and_an_append_needs_its_parent(runtime):
    settings = runtime.settings
    first = stored(settings, "first", "x\n1\n")
    both, late = (stored(settings, name, "x\n2\n", first) for name in ("both", "late"))
    with runtime.database.write() as session:
        register(session, first)
        register(session, both)
        assert unregister(session, first) == set()
        with pytest.raises(Problem, match="deleted"):
            register(session, late)
    for name in ("first", "late"):
        mark(storage_of(settings), name)
        os.utime(settings.data_dir / "unfinished" / name, (0, 0))
    sweep(runtime)
    assert {path.name for path in settings.data_dir.glob("datasets/*")} == {"first", "both"}


def test_a_dataset_without_originals_takes_rows_but_cannot_be_reread(api):
    dataset = api.upload("x,y\n1,2\n2,4\n3,6\n")
    ref = api.train(dataset, "y", "linear_regression", name := unique_name())
    job = api.finish(api.http.post(f"/v1/models/{ref}/score", json={"dataset": dataset["id"], "keep": ["x"]}))
    scored = {"id": job["result"]["dataset"]}
    both = appended(api, scored, api.http.get(f"/v1/datasets/{scored['id']}/download").content)
    assert cells(api, both)["x"] == [1, 2, 3] * 2
    assert {problem_of(post(api, one, "reread"), 409)["code"] for one in (scored, both)} == {"no_original"}

    for model, status, found in [
        (name, "succeeded", 2),
        (ref, "succeeded", 2),
        (name, "failed", 0),
        (name[:-1], "succeeded", 0),
    ]:
        assert len(api.get("/v1/jobs", model=model, status=status)["items"]) == found


def test_names_that_polars_reads_as_patterns(api):
    days = [f"2024-01-0{day}" for day in range(1, 7)]
    table = {"^GSPC $": ["up", "down"] * 3, "*": [1, 2, 4, 3, 7, 5], "^.*$": days, "^y$": [1.0, 5.5] * 3}
    frame = pd.DataFrame(table)
    dataset = appended(api, api.upload(frame[:4]), frame[4:])
    assert cells(api, dataset) == table
    for format, read in [("csv", pd.read_csv), ("parquet", pd.read_parquet)]:
        download = api.http.get(f"/v1/datasets/{dataset['id']}/download", params={"format": format})
        assert read(io.BytesIO(download.content)).astype({"^.*$": str}).to_dict("list") == table
    ref = api.train(dataset, "^y$", "linear_regression", features=["^GSPC $", "*"])
    job = api.finish(
        api.http.post(f"/v1/models/{ref}/score", json={"dataset": dataset["id"], "keep": list(table)})
    )
    scored = cells(api, {"id": job["result"]["dataset"]})
    assert scored.pop("prediction") == approx(table["^y$"])
    assert scored.items() >= table.items()


def test_columns_say_how_training_takes_them(files):
    phrases = [f"the payments of this customer came in {n} days late" for n in range(5)]
    frame = pd.DataFrame({"id": range(1000), "one": "a", "history": phrases * 200})
    columns = files.upload(frame)["columns"]
    assert [column["left_out"] for column in columns] == ["identifier", "constant", None]
    assert columns[2]["type"] == "category"


@pytest.mark.parametrize(
    "body",
    [
        {"url": "s3://bucket/rows.csv"},
        {"name": "sales", "uri": "https://example.com/export"},
        {"source": {"path": "/data/sales.parquet", "region": "north"}},
        {"urls": ["gs://bucket/rows"]},
    ],
)
def test_an_address_is_no_table(files, body):
    assert problem_of(files.http.post("/v1/datasets", json=body), 422)["code"] == "address_given"
    assert body_of(files.http.post("/v1/datasets", json=[body]), 201)["rows"] == 1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("12%", "0.12", ["mixed_units"]),
        ("0.12", "12%", ["unreadable_cells", "mixed_units"]),
        ("12%", "15%", []),
        ("10115", "01067", ["codes_read_as_numbers"]),
    ],
)
def test_appended_numbers_in_another_style_are_warned_of(api, old, new, expected):
    dataset = api.upload(f"x,n\n{old},1\n{old},2\n")
    assert codes(appended(api, dataset, pd.DataFrame({"x": [new], "n": [3]}))) == expected
