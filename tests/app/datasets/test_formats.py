"""One table, saved in every way, gives the same rows."""

import gzip
import io
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import count
from uuid import UUID

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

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


def test_the_rarer_types_of_parquet(files):
    key = UUID(int=2**100)
    columns = {
        "key": (pa.array([key.bytes, None], pa.uuid()), [str(key), None]),
        "bytes": (pa.array([b"\xff\x00", "é".encode()]), ["0xff00", "é"]),
        "json": (pa.array(['{"a":1}', None], pa.json_()), ['{"a":1}', None]),
        "wide": (pa.array([Decimal("-1.5"), None], pa.decimal256(76, 38)), [-1.5, None]),
        "india": (pa.array([0, None], pa.timestamp("s", "+05:30")), ["1970-01-01", None]),
        "canada": (pa.array([0, None], pa.timestamp("s", "-03:30")), ["1970-01-01", None]),
        "map": (pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())), ['{"a": 1}', None]),
    }
    table = pa.table({name: array for name, (array, _) in columns.items()})
    assert files.read(saved(partial(pq.write_table, table)))[1] == {n: c for n, (_, c) in columns.items()}


def test_periods_and_intervals(files):
    frequencies = ["Y", "Y-JUN", "Q", "Q-FEB", "M", "2M", "W", "W-WED", "D", "h", "min", "s"]
    periods = {f: pd.PeriodIndex(["2024-02-14 10:30:15", "1960-07-01", None], freq=f) for f in frequencies}
    spans = pd.arrays.IntervalArray.from_tuples([(0, 2.5), (2.5, 6), None], closed="left")
    cells = files.read(pd.DataFrame({**periods, "span": spans, "n": 1}).to_parquet())[1]
    del cells["n"]  # It keeps the last row from being blank.
    assert cells.pop("span") == ["[0.0, 2.5)", "[2.5, 6.0)", None]
    for frequency, starts in cells.items():
        assert list(pd.to_datetime(starts, format="ISO8601")) == list(periods[frequency].start_time)


def test_sparks_first_and_last_days(files):
    table = pa.table({"until": [datetime(9999, 12, 31), datetime(1, 1, 1)]})
    write = partial(pq.write_table, table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert files.read(saved(write))[1] == {"until": ["9999-12-31", "0001-01-01"]}


def test_an_sql_interval_is_seconds(files, tmp_path):
    duckdb.sql("select interval 26 hour as took").write_parquet(str(tmp_path / "took.parquet"))
    assert files.read(tmp_path / "took.parquet")[1] == {"took": [26 * 3600]}


@pytest.mark.parametrize(("zone", "offset"), [("Asia/Tokyo", "+09:00"), ("-03:30", "-03:30")])
def test_a_zoned_timestamp_keeps_its_clock(files, zone, offset):
    written = f"2024-01-15 00:30:00{offset}"
    table = pa.table({"at": pa.array([datetime.fromisoformat(written)], pa.timestamp("ns", zone))})
    assert files.read(saved(partial(pq.write_table, table)), types="at:text")[1] == {"at": [written]}


@pytest.mark.parametrize("calendar", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_what_a_workbooks_formats_mean(files, calendar):
    book = openpyxl.Workbook()
    book.epoch, sheet = calendar, book.active
    sheet.append([])
    sheet.append([None, "team", "took", "at", "on", "zip", "n"])
    sheet.append([None, "red", timedelta(hours=26.5), time(10, 30), date(2024, 1, 2), 8123, "#SPILL!"])
    sheet.append([None, None, timedelta(minutes=-5), time(0), date(2024, 1, 3), 12345, 2])
    sheet.append([None, None, timedelta(0), None, None, None, "#CALC!"])
    sheet.merge_cells("B3:B4")
    sheet["F3"].number_format = sheet["F4"].number_format = "00000"
    sheet["G3"].data_type = sheet["G5"].data_type = "e"
    dataset, cells = files.read(saved(book.save))
    assert cells == {
        "team": ["red", "red", None],
        "took": [95_400, -300, 0],
        "at": ["10:30:00", "00:00:00", None],
        "on": ["2024-01-02", "2024-01-03", None],
        "zip": ["08123", "12345", None],
        "n": [None, 2, None],
    }
    assert [warning["code"] for warning in dataset["warnings"]] == ["merged_cells", "codes_kept"]


@pytest.mark.parametrize(
    ("write", "name"),
    [(partial(TABLE.to_stata, version=v), "Stata") for v in (114, 118)] + [(TABLE.to_feather, "Feather")],
)
def test_a_format_that_is_not_read_is_named(files, write, name):
    assert name in files.refuse(saved(write))["detail"]


SOME = pd.DataFrame({"age": [31, 58, 44], "y": ["a", "b", "a"]}, index=[7, 2, 5])
NAMED = SOME.set_axis(["u", "v", "w"])


@pytest.mark.parametrize(
    ("data", "index"),
    [
        (SOME.to_csv(), ["column_1"]),
        (pd.concat([SOME, SOME]).to_csv(), ["column_1"]),
        (NAMED.to_csv(), ["column_1"]),
        (pd.read_csv(io.StringIO(NAMED.to_csv())).to_csv(), ["column_1", "Unnamed: 0"]),
        ('"","X","age" / "1",7,31 / "2",2,58', ["column_1", "X"]),
        ('"age" "y" / "u" 31 "a" / "v" 58 "b"', ["row_id"]),
        (saved(SOME.to_excel), ["column_1"]),
        (NAMED.to_parquet(), ["__index_level_0__"]),
        (SOME.rename_axis("patient").to_parquet(), ["patient"]),
        (SOME.rename_axis("patient").to_json(orient="table"), ["patient"]),
        *((NAMED.to_json(orient=orient), ["key"]) for orient in ("index", "columns")),
        (SOME.set_index("y").to_parquet(), []),
        (SOME.set_axis(pd.date_range("2024", periods=3)).to_csv(), []),
        (SOME.to_csv(index=False, header=False), []),
    ],
    ids=count(),
)
def test_an_index_is_left_out(files, data, index):
    assert [column["name"] for column in files.read(data)[0]["columns"] if column["left_out"]] == index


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
