"""How much one request may ask for."""

from app.errors import Problem
from app.settings import Settings


def check_rows(count: int, settings: Settings, width: int = 1) -> None:
    """`width` is the values held for each row. A short body of empty rows can stand for a great many."""
    if count > settings.max_predict_rows:
        detail = (
            f"The request has {count:,} rows, and may have {settings.max_predict_rows:,}. "
            "Split it, or raise PLAINFIT_MAX_PREDICT_ROWS."
        )
        raise Problem(413, "too_many_rows", detail)
    if count * width > settings.max_predict_cells:
        detail = (
            f"{count:,} rows of this model's {width:,} columns and classes pass the limit of "
            f"{settings.max_predict_cells:,} values. Split the request, or raise PLAINFIT_MAX_PREDICT_CELLS."
        )
        raise Problem(413, "too_many_cells", detail)
