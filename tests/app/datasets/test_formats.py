"""One table, saved in every way, gives the same rows."""

import gzip
import io
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest

CELLS = {
    "name": ["Zoë", "José; Jr.", 'Ann "A"', "Çelik"],
    "joined": ["2024-01-15", "2023-12-02", None, "2024-03-04"],
    "amount": [1234.5, 0.000123456789012, -15.75, None],
    "visits": [3, 1200, 0, 17],
    "zip": ["08123", "12345", "00501", "99950"],
    "active": [True, False, True, False],
}
TABLE = pd.DataFrame(CELLS).assign(joined=lambda table: pd.to_datetime(table.joined))


def csv(**options):
    return TABLE.to_csv(index=False, **options)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", csv())


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


SAVED = {
    "csv": lambda: csv().encode(),
    "excel csv": lambda: csv(lineterminator="\r\n", quoting=1, date_format="%m/%d/%Y").encode("utf-8-sig"),
    "german": lambda: csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252"),
    "unicode text": lambda: csv(sep="\t", date_format="%d %b %Y").encode("utf-16"),
    "utf-16 without a mark": lambda: csv(sep="|", na_rep="NULL").encode("utf-16-be"),
    "gzip": lambda: gzip.compress(csv(lineterminator="\r").encode()),
    "zip": lambda: saved(zipped),
    "json": lambda: TABLE.to_json(
        orient="records", date_format="iso", double_precision=15, indent=1
    ).encode(),
    "jsonl.gz": lambda: gzip.compress(
        TABLE.to_json(orient="records", lines=True, date_format="iso", double_precision=15).encode()
    ),
    "parquet": TABLE.to_parquet,
    "xlsx": lambda: saved(lambda buffer: TABLE.to_excel(buffer, index=False, startrow=2, startcol=1)),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_alike(files, way):
    assert repr(files.read(SAVED[way]())[1]) == repr(CELLS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["BMI", "ID3", "MZ"])
def test_a_header_that_starts_like_a_binary_format(files, name, encoding):
    assert files.read(f"{name},Größe\n21,180\n".encode(encoding))[1] == {name: [21], "Größe": [180]}


def test_sheets(files):
    book = workbook(Cover=[["About"]], Data=[["Title"], ["x", "y"], [1, 2]], More=[["z"], [3]])
    dataset, cells = files.read(book)
    assert (cells, dataset["read_as"]["sheet"]) == ({"x": [1], "y": [2]}, "Data")
    assert '"Cover", "More"' in dataset["warnings"][0]["message"]
    assert files.read(book, sheet="more")[1] == files.read(book, sheet=4)[1] == {"z": [3]}
    assert '"Data"' in files.refuse(book, sheet="Nope")["detail"]


def test_a_workbook_tells_numbers_from_text_that_looks_like_them(files):
    rows = [
        ["n", "typed", "at"],
        [1.234, "1.234", time(10, 30)],
        ["NA", "2,5", time(11)],
        [-1e-12, "3", None],
    ]
    cells = files.read(workbook(Data=rows))[1]
    assert cells == {
        "n": [1.234, None, -1e-12],
        "typed": [1234, 2.5, 3],
        "at": ["10:30:00", "11:00:00", None],
    }


def test_the_types_of_parquet(files):
    frame = pl.DataFrame(
        {
            "*": pl.Series([0.1], dtype=pl.Float32),
            "at": pl.Series([datetime(2024, 1, 2, 3)]).dt.replace_time_zone("Europe/Paris"),
            "on": [date(2024, 1, 2)],
            "price": [Decimal("1.234")],
            "id": [2**62 + 1],
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "nested": [{"n": 1, "list": [1, 2]}],
        }
    )
    assert files.read(saved(frame.write_parquet))[1] == {
        "*": [0.1],
        "at": ["2024-01-02T02:00:00"],
        "on": ["2024-01-02"],
        "price": [1.234],
        "id": [str(2**62 + 1)],
        "kind": ["a"],
        "nested.n": [1],
        "nested.list": ["[1, 2]"],
    }


def test_a_decimal_and_an_accent_after_a_million_rows(files):
    dataset = files.upload(("x;y\n" + "1234567;abc\n" * 1_000_000 + "0,5;é\n").encode("cp1252"))
    rows = files.get(f"/v1/datasets/{dataset['id']}/rows", offset=999_999)["items"]
    assert rows == [{"x": 1234567, "y": "abc"}, {"x": 0.5, "y": "é"}]


@pytest.mark.parametrize(
    ("name", "rows", "types"),
    [
        ("SMSSpamCollection", 5574, "ct"),
        ("spam.csv", 5572, "ctttt"),
        ("banking77/train.csv", 10003, "tc"),
        ("adult.data", 32561, "ncncncccccnnncc"),
        ("agaricus-lepiota.data", 8124, "c" * 23),
        ("AirQualityUCI.csv", 9357, "dc" + "n" * 13),
        ("ENB2012_data.xlsx", 768, "n" * 10),
    ],
)
def test_public_files(files, shared_data, name, rows, types):
    dataset = files.upload(shared_data / name)
    assert (dataset["rows"], "".join(column["type"][0] for column in dataset["columns"])) == (rows, types)
