from datetime import UTC, datetime

import pytest

from models.cells.column import Column
from models.cells.names import Names
from models.cells.values import CellError, cell_reader, json_value, level_key, retyped

POINT = Column(name="x", type="number", units=("$", "%"))
COMMA = Column(name="x", type="number", decimal=",", units=("€",), missing=("-200", "k.a."))
ISO = Column(name="x", type="date")
DAY_FIRST = Column(name="x", type="date", day_first=True)
LEVEL = Column(name="x", type="category")


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("column", "cell", "values"),
    [
        (
            POINT,
            1234.5,
            [1234.5, " 1234.5\u00a0", "$1,234.50", "1'234.5", "1.2345e3", "1234.5 %", "１２３４．５"],
        ),
        (POINT, -5, [-5, "-$5", "$-5", "($5)", "$(5)", "5-", "−5"]),
        (POINT, 5, ["5.-", "$5.–", "5.--", "\u200e5"]),
        (POINT, 1234567, ["12,34,567", "1,234,567", "1 234 567"]),
        (COMMA, 1234, ["1.234", "1 234 €", "1234,0", 1234]),
        (COMMA, 1.234, ["1,234", 1.234, "1.2340"]),
        (COMMA, None, [None, "", "NA", "n/a", "?", "K.A.", -200, "-200,00", float("nan")]),
        (ISO, seconds(2024, 2, 13), ["2024-02-13", "13/2/2024", "2/13/24", "Tue, 13 Feb 2024", 20240213]),
        (
            ISO,
            seconds(2024, 2, 13),
            ["February 13th, 2024", "13-FEB-24", "13. Februar 2024", "2024年2月13日"],
        ),
        (ISO, seconds(2024, 2, 13, 12, 5), ["2024-02-13T14:05+02:00", "2024/2/13 12:05 PM"]),
        (ISO, seconds(2024, 2, 13, 15), ["2/13/2024 3 PM", "13FEB2024:15:00:00", "2024. 02. 13. 15:00"]),
        (ISO, seconds(2024, 2, 13, 15), ["Tue Feb 13 16:00:00 +0100 2024", "20240213T150000Z"]),
        (DAY_FIRST, seconds(2024, 2, 1), ["01/02/2024", "1.2.2024", "2024-02-01", "Feb 2024"]),
        (LEVEL, "NA", ["NA", " NA "]),
        (LEVEL, "2", [2, 2.0, "2"]),
        (LEVEL, "02", ["02"]),
        (retyped(COMMA, "category"), "2", [2, 2.0, "2", "2,0", "02"]),
        (retyped(COMMA, "category"), "gold", ["gold"]),
        (retyped(DAY_FIRST, "category"), "2024-02-01", ["01/02/2024", "2024-02-01"]),
        (Column(name="x", type="category", level_kind="boolean"), "true", [True, "TRUE", "yes", 1]),
        (Column(name="x", type="category", no_yes=("No", "Yes")), "No", [False, "no", "N"]),
    ],
)
def test_spellings_of_one_cell(column, cell, values):
    assert list(map(cell_reader(column), values)) == [cell] * len(values)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (POINT, "forty", '"forty" is not a number.'),
        *((POINT, text, f'"{text}" is not a number.') for text in ["inf", "1e999", "1,5", "€5", "1_0", "(5"]),
        (POINT, True, "true is not a number."),
        (POINT, [1], "A list is not a number."),
        (POINT, float("inf"), "The number is too large."),
        (POINT, 10**400, "The number is too large."),
        (LEVEL, {}, "An object is not text."),
        (ISO, "2024-02-30", '"2024-02-30" is not a date.'),
        (ISO, "01/02/2024", '"01/02/2024" may have the day or the month first. Write it as YYYY-MM-DD.'),
        (DAY_FIRST, "02/13/2024", '"02/13/2024" is not a date with the day first.'),
    ],
)
def test_a_value_that_cannot_be_read(column, value, message):
    with pytest.raises(CellError) as raised:
        cell_reader(column)(value)
    assert str(raised.value) == message


def test_cells_come_back_as_they_were_in_the_data():
    assert repr([json_value(POINT, cell) for cell in (2.0, 2.5, 1e20, None)]) == "[2, 2.5, 1e+20, None]"
    assert json_value(ISO, seconds(1950, 1, 2)) == "1950-01-02"
    assert json_value(ISO, seconds(2024, 1, 2, 3, 4, 5, 6)) == "2024-01-02T03:04:05.000006"
    assert [json_value(LEVEL, "01"), json_value(retyped(POINT, "category"), "1")] == ["01", 1]


def test_levels_share_a_key_across_case_and_unicode_form():
    assert level_key(" I\u0302LE du\u00a0Nord") == level_key("île du nord") != level_key("ile du nord")


def test_names_match_exactly_first_and_loosely_where_that_is_unambiguous():
    names = Names(["x", "X", "Größe", "body_mass_g", "age"])
    asked = ["X", " x", "GRO\u0308SSE ", "body mass g"]
    assert list(map(names.find, asked)) == ["X", None, "Größe", None]
    assert names.hint("body mass g") == 'Did you mean "body_mass_g"?'
    assert names.hint("order").startswith('The columns are "x", "X"')
