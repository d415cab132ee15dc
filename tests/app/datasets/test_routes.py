import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.processes import ROOT
from tests.support.service import body_of, problem_of, unique_name

PENGUINS = ROOT / "examples" / "penguins.csv"


def test_a_dataset_is_listed_read_and_deleted(api):
    name = unique_name()
    older, newer = api.upload("x,y\n1,a\n", name=name), api.upload("x,y\n2,b\n3,c\n4,d\n", f"{name}.csv")
    assert api.get(f"/v1/datasets/{name}") == newer
    assert api.get(f"/v1/datasets/{older['id']}") == older
    page = api.get("/v1/datasets", limit=1)
    assert page["items"] + api.get("/v1/datasets", limit=1, cursor=page["next"])["items"] == [newer, older]
    assert api.get(f"/v1/datasets/{name}/rows", offset=1, limit=1) == {
        "items": [{"x": 3, "y": "c"}],
        "next": "2",
    }
    assert api.get(f"/v1/datasets/{name}/rows", offset=9) == {"items": [], "next": None}

    assert api.http.delete(f"/v1/datasets/{name}").status_code == 204
    assert not (api.data_dir / "datasets" / newer["id"]).exists()
    assert api.get(f"/v1/datasets/{name}") == older
    assert newer["id"] in problem_of(api.http.get(f"/v1/datasets/{newer['id']}"), 404)["detail"]
    assert problem_of(api.http.get("/v1/datasets/%00"), 404)["code"] == "no_such_dataset"


def test_profiles_equal_those_of_pandas(files):
    expected = pd.read_csv(PENGUINS)
    for column in files.upload(PENGUINS)["columns"]:
        cells, profile = expected[column["name"]], column["profile"]
        assert (column["missing"], column["distinct"]) == (cells.isna().sum(), cells.nunique())
        if column["type"] == "category":
            assert {level["value"]: level["count"] for level in profile["top"]} == dict(cells.value_counts())
            continue
        assert [profile["minimum"], profile["maximum"]] == [cells.min(), cells.max()]
        assert profile["mean"] == approx(cells.mean(), rel=1e-12)
        bins = profile["histogram"]
        assert [b["count"] for b in bins] == [cells.between(b["start"], b["end"], "left").sum() for b in bins]
        assert sum(b["count"] for b in bins) == cells.count()


def test_counts_of_many_values_are_exact_where_they_tell_an_identifier(files):
    rows = 700_000
    frame = pd.DataFrame({"id": np.arange(rows), "half": np.arange(rows) // 2, "almost": np.arange(rows)})
    frame.loc[rows - 1, "almost"] = 0
    dataset = files.upload(frame.assign(code="k" + frame.id.astype(str)))
    identifier, half, almost, code = dataset["columns"]
    assert [identifier["distinct"], code["distinct"]] == [rows, rows]
    assert almost["distinct"] < rows
    assert (half["distinct"], half["distinct_is_estimate"]) == (approx(rows / 2, rel=0.03), True)
    assert [b["count"] for b in identifier["profile"]["histogram"]] == [50_000] * 14
    across_parts = files.get(f"/v1/datasets/{dataset['id']}/rows", offset=65_535, limit=2)["items"]
    assert [row["id"] for row in across_parts] == [65_535, 65_536]
    for format, read in [("csv", pd.read_csv), ("parquet", pd.read_parquet)]:
        download = files.http.get(f"/v1/datasets/{dataset['id']}/download", params={"format": format})
        assert read(io.BytesIO(download.content)).drop(columns="code").equals(frame)


def test_a_raw_body_and_the_fields_of_a_form(files):
    raw = files.http.post("/v1/datasets", content=b"x\n1\n")
    assert (body_of(raw, 201)["name"], raw.headers["location"]) == (
        "dataset",
        f"/v1/datasets/{raw.json()['id']}",
    )
    form = files.http.post("/v1/datasets", data={"columns": "n"}, files={"file": ("größe.csv.gz", b"1\n2\n")})
    assert (body_of(form, 201)["name"], form.json()["columns"][0]["name"]) == ("größe", "n")


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (b"--b--\r\n", "holds no file"),
        (b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx\n1\n', "ends too early"),
        (
            b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx\n1\r\n' * 2 + b"--b--",
            "several files",
        ),
        (b"--b\r\nno header\r\n\r\n", "cannot be parsed"),
    ],
)
def test_a_broken_form(files, body, fault):
    response = files.http.post(
        "/v1/datasets", content=body, headers={"content-type": "multipart/form-data; boundary=b"}
    )
    assert fault in problem_of(response, 422)["detail"]


def test_downloads_hold_the_table_as_it_was_read(files):
    dataset, _ = files.read("=n;note;on;ok / -5;=1+1;13.02.2024;TRUE / 2,5;@a, b;14.02.2024 10:30;false")
    url = f"/v1/datasets/{dataset['id']}/download"
    assert files.http.get(url).text.splitlines() == [
        "'=n,note,on,ok",
        "-5,'=1+1,2024-02-13,true",
        '2.5,"\'@a, b",2024-02-14T10:30:00,false',
    ]
    assert pd.read_parquet(io.BytesIO(files.http.get(url, params={"format": "parquet"}).content)).to_dict(
        "list"
    ) == {
        "=n": [-5, 2.5],
        "note": ["=1+1", "@a, b"],
        "on": [datetime(2024, 2, 13), datetime(2024, 2, 14, 10, 30)],
        "ok": [True, False],
    }
