"""A column read at once equals its cells read one by one."""

import random

import polars as pl
import pytest

from models.cells.column import Column
from models.cells.series import convert, moments_of, read_numbers, read_text
from models.cells.values import CellError, cell_reader, json_value, retyped

NUMBER = Column(name="^.*$", type="number")
DATE = Column(name="*", type="date")
COLUMNS = [
    NUMBER,
    Column(name="x", type="number", decimal=",", units=("€", "%", "EUR", "kr."), missing=("-200", "0")),
    Column(name="x", type="number", units=("$", "R$"), missing=("12", "unknown")),
    DATE,
    Column(name="x", type="date", day_first=True, missing=("1900-01-01",)),
    Column(name="x", type="date", day_first=False),
    Column(name="x", type="category"),
    Column(name="x", type="category", missing=("na", "é")),
    Column(name="x", type="category", level_kind="boolean"),
    Column(name="x", type="category", no_yes=("No", "Yes")),
    Column(name="x", type="text"),
    retyped(NUMBER, "category"),
    retyped(DATE, "category"),
]
PIECES = [
    *"0011259.,,.-+ e()$€%\u00a0\t\x1f'",
    "234",
    "000",
    "-200",
    "EUR",
    "kr.",
    "R$",
    "NA",
    "inf",
    "nan",
    "É",
]
PIECES += ["e999", "true", "YES", "unknown", "1900-01-01"]


def random_date(rng):
    year, month, day = rng.choice([1, 1900, 1969, 2024, 2999, 9999]), rng.randint(0, 13), rng.randint(0, 32)
    mark = rng.choice("/.-")
    date = rng.choice([f"{year:04}-{month:02}-{day:02}", f"{day:02}{mark}{month:02}{mark}{year}"])
    time = f"{rng.choice('T ')}{rng.randint(0, 24):02}:{rng.randint(0, 60):02}"
    seconds = f":{rng.randint(0, 60):02}" + rng.choice(["", f".{rng.randint(0, 10 ** rng.randint(1, 8))}"])
    return (
        date + rng.choice(["", time, time + seconds]) + rng.choice(["", "", "", "Z", "+00:00", "-05:30", " "])
    )


def one_by_one(values, column):
    read, cells, unread = cell_reader(column), [], []
    for at, value in enumerate(values):
        try:
            cells.append(read(value))
        except CellError:
            cells.append(None)
            unread.append(at)
    return cells, unread


def assert_same(converted, values, column):
    cells, unread = one_by_one(values, column)
    assert [case for case in zip(values, converted.values, cells, strict=True) if case[1] != case[2]] == []
    assert converted.unread == unread
    assert (converted.problem is None) == (not unread)


@pytest.mark.parametrize("column", COLUMNS)
def test_text(column):
    rng = random.Random(0)
    values = ["".join(rng.choices(PIECES, k=rng.randint(0, 5))) for _ in range(8000)]
    values += [None, *(random_date(rng) for _ in range(3000))]
    assert_same(read_text(pl.Series(column.name, values), column), values, column)


@pytest.mark.parametrize("column", COLUMNS)
def test_numbers(column):
    values = [1.234, None, -200.0, 12.0, -0.0, 0.0, 1.0, 1e300, 20240131.0, float("nan"), float("inf"), 1e-7]
    assert_same(read_numbers(pl.Series(values), column), values, column)


@pytest.mark.parametrize("target", COLUMNS)
@pytest.mark.parametrize("source", [NUMBER, DATE, retyped(NUMBER, "category"), COLUMNS[6]])
@pytest.mark.parametrize("cells", [["1.234", "2", None, "2024-02-01T10:00:00.25", "2024-02-13"], [None], []])
def test_a_stored_column_reads_as_its_rows_would_in_a_request(cells, source, target):
    values = read_text(pl.Series("x", cells, pl.String), source).values
    stored = moments_of(values) if source.type == "date" else values
    converted = convert(stored, source, target)
    assert_same(converted, [json_value(source, cell) for cell in values], target)
    assert converted.values.name == "x"
    assert converted.values.dtype == (pl.Float64 if target.type in ("number", "date") else pl.String)
