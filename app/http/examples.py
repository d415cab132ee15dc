"""The rows that /docs offers to upload, learn and predict, so that its examples follow from one another."""

from typing import Any

NAME, RECORD_ID = "penguins", "bird-1"
_COLUMNS = (
    *("species", "island", "bill_length_mm", "bill_depth_mm"),
    *("flipper_length_mm", "body_mass_g", "sex", "year"),
)
# From examples/penguins.csv, so that the other examples also fit the README's model.
_ROWS = (
    ("Adelie", "Torgersen", 39.1, 18.7, 181, 3750, "male", 2007),
    ("Adelie", "Torgersen", 39.5, 17.4, 186, 3800, "female", 2007),
    ("Adelie", "Biscoe", 37.8, 18.3, 174, 3400, "female", 2007),
    ("Adelie", "Dream", 37.2, 18.1, 178, 3900, "male", 2007),
    ("Adelie", "Biscoe", 39.6, 17.7, 186, 3500, "female", 2008),
    ("Gentoo", "Biscoe", 46.1, 13.2, 211, 4500, "female", 2007),
    ("Gentoo", "Biscoe", 50, 16.3, 230, 5700, "male", 2007),
    ("Gentoo", "Biscoe", 48.7, 14.1, 210, 4450, "female", 2007),
    ("Gentoo", "Biscoe", 47.6, 14.5, 215, 5400, "male", 2007),
    ("Gentoo", "Biscoe", 49.1, 14.8, 220, 5150, "female", 2008),
)
_RECORDS: list[dict[str, Any]] = [dict(zip(_COLUMNS, row, strict=True)) for row in _ROWS]


def as_csv(*records: dict[str, Any]) -> str:
    lines = [list(records[0]), *(list(record.values()) for record in records)]
    return "".join(f"{','.join(map(str, line))}\n" for line in lines)


TABLE = as_csv(*_RECORDS)
# A training row, so that it can be forgotten as well as learned.
LABELLED = _RECORDS[0]
UNLABELLED: dict[str, Any] = dict(
    zip(_COLUMNS[1:], ("Biscoe", 48, 14.5, 220, 5400, "male", 2008), strict=True)
)
