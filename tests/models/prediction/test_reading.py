import numpy as np
import pytest

from models.cells.column import Column
from models.cells.names import nearly_spelled
from models.notices import Refusal
from models.prediction.reading import RowReader

COLUMNS = (
    Column(name="price", type="number", decimal=",", missing=("-200",)),
    Column(name="tier", type="category", level_kind="number"),
    Column(name="day", type="date", day_first=True),
    Column(name="note", type="text"),
)
READER = RowReader(COLUMNS, 1, ignored=["id", "prices"])
WHOLE = {"price": 2.5, "tier": 2, "day": "1970-01-02", "note": "hi"}


def refusal_of(rows, columns=None):
    with pytest.raises(Refusal) as refused:
        READER.read(rows, columns)
    return refused.value


def codes(reading):
    return {row: [(w.code, w.column) for w in warnings] for row, warnings in reading.warnings.items()}


def test_values_are_read_as_the_file_was():
    rows = READER.read([WHOLE, {"price": " 2,5", "tier": "2.0", "day": "02/01/1970", "note": " hi "}]).rows
    assert rows.numbers.tolist() == [[2.5, 86400]] * 2
    assert (rows.levels["tier"].names, rows.words["note"].vocabulary) == (["2"], ["hi"])


@pytest.mark.parametrize("gap", [None, "", "NA", -200, -200.0, "-200,0"])
def test_every_way_to_be_missing_warns(gap):
    assert codes(READER.read([WHOLE, WHOLE | {"price": gap}])) == {1: [("missing_value", "price")]}


def test_an_empty_row_misses_every_column():
    assert codes(READER.read([{}])) == {0: [("missing_value", column.name) for column in COLUMNS]}


def test_only_keys_that_the_dataset_lacked_warn():
    assert codes(READER.read([WHOLE | {"id": 1}, WHOLE | {"order": 7}])) == {1: [("unknown_key", "order")]}


def test_the_compact_form_matches_by_name():
    reading = READER.read([["hi", 7, 2.5], [None, 7, 3]], ["note", "order", "price"])
    assert reading.rows.number("price").tolist() == [2.5, 3]
    assert codes(reading)[0] == [
        ("missing_value", "tier"),
        ("missing_value", "day"),
        ("unknown_key", "order"),
    ]


@pytest.mark.parametrize("value", ["forty", True, [1], {"a": 1}, "inf", float("inf"), 10**400])
def test_a_bad_cell_is_named(value):
    refusal = refusal_of([WHOLE, WHOLE, WHOLE | {"price": value}])
    assert (refusal.code, refusal.row, refusal.column) == ("invalid_value", 3, "price")
    assert refusal.message.startswith('Row 3, column "price": ')


@pytest.mark.parametrize(
    ("rows", "columns", "code", "row"),
    [
        ([WHOLE, {"prise": 1, "tier": 2}], None, "misspelled_column", 2),
        ([[1, 2]], ["prise", "tier"], "misspelled_column", 1),
        ([WHOLE, {"colour": 1, "weight": 2}], None, "unknown_columns", 2),
        ([WHOLE, [1]], None, "invalid_row", 2),
        ([None], None, "invalid_row", 1),
        ([[1], WHOLE], ["price"], "invalid_row", 2),
        ([[1], [1, 2]], ["price"], "invalid_row", 2),
        ([[1, 2]], ["price", "price"], "repeated_column", None),
    ],
)
def test_a_bad_row_is_named(rows, columns, code, row):
    refusal = refusal_of(rows, columns)
    assert (refusal.code, refusal.row) == (code, row)


@pytest.mark.parametrize("row", [{"prise": 1, "price": None}, {"prices": 1}])
def test_a_near_spelling_passes_beside_the_column_or_as_an_unused_one(row):
    assert np.isnan(READER.read([row]).rows.number("price")).all()


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("quantty", "quantity"),
        ("AGE", "age"),
        (" age", "age"),
        ("aeg", "age"),
        ("x3", None),
        ("id", None),
        ("", None),
    ],
)
def test_near_spellings(key, meant):
    assert nearly_spelled(key, ["age", "quantity", "x2"]) == meant


def test_a_name_may_differ_in_case_outer_spaces_or_unicode_form():
    reader = RowReader([Column(name=name, type="number") for name in ("price", "âge")], 1, ignored=["id"])
    names = [" PRICE ", "A\u0302ge", "ID"]
    readings = [
        reader.read([dict(zip(names, [1, 2, 3], strict=True))]),
        reader.read([[1, 2, 3]], names),
        reader.matrix(names, np.array([[1.0, 2, 3]])),
    ]
    assert [(reading.rows.numbers.tolist(), reading.warnings) for reading in readings] == [([[1, 2]], {})] * 3


def test_the_exact_name_comes_first_in_each_row():
    reading = READER.read([WHOLE | {"Price": 7}, {"Price": 8, "tier": 2, "day": "1970-01-02", "note": "hi"}])
    assert reading.rows.number("price").tolist() == [2.5, 8]
    assert codes(reading) == {0: [("unknown_key", "Price")]}


def test_a_name_with_two_readings_is_refused():
    assert refusal_of([{"Price": 1, "PRICE": 2}]).code == "misspelled_column"
    with pytest.raises(Refusal, match='"AB" is unknown'):
        RowReader([Column(name=name, type="number") for name in ("ab", "Ab")], 1).read([{"AB": 1}])


def test_a_matrix_heeds_markers_and_refuses_infinity():
    reader = RowReader(COLUMNS[:1], 1)
    assert codes(reader.matrix(["price"], np.array([[1.0], [-200], [np.nan]]))).keys() == {1, 2}
    with pytest.raises(Refusal, match='Row 2, column "x"'):
        RowReader([Column(name="x", type="number")], 1).matrix(["x"], np.array([[1.0], [np.inf]]))
