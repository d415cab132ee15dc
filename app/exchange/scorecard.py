"""A version's card of points, as a CSV that a spreadsheet can open."""

from typing import Any

import polars as pl

from app.datasets.presenting import defused
from models.export.scorecard import Line, list_card
from models.model import Model


def export_scorecard(model: Model[Any]) -> str:
    card = pl.DataFrame(list_card(model), schema=Line._fields, orient="row", infer_schema_length=None)
    return card.with_columns(defused(card[name]).alias(name) for name in ("column", "bin")).write_csv()
