"""The limits on an upload. Each refusal names the setting that raises it."""

from app.settings import MEGABYTE, Settings
from models.notices import Refusal

# A JSON document or a workbook is held whole, in about this many times its size.
_GROWTH_IN_MEMORY = 10
_LEAST_MEMORY_MB = 1024


class TooLarge(Refusal):
    """Input past a limit: a 413."""


def check_size(settings: Settings, size: int) -> None:
    if size > settings.max_upload_mb * MEGABYTE:
        message = (
            f"The file holds more than {settings.max_upload_mb:g} MB, counted after unpacking. "
            "Send fewer rows, or raise PLAINFIT_MAX_UPLOAD_MB."
        )
        raise TooLarge("upload_too_large", message)


def check_columns(settings: Settings, count: int) -> None:
    if count > settings.max_columns:
        message = (
            f"The table has more than {settings.max_columns:,} columns. "
            "Send fewer, or raise PLAINFIT_MAX_COLUMNS."
        )
        raise TooLarge("too_many_columns", message)


def cell_too_long(settings: Settings, place: str, column: str | None, row: int | None) -> TooLarge:
    message = (
        f"{place}: a cell is longer than {settings.max_cell_length:,} characters. "
        "Shorten it, or raise PLAINFIT_MAX_CELL_LENGTH."
    )
    return TooLarge("cell_too_long", message, column, row)


def memory_limit(settings: Settings) -> int:
    return max(settings.job_memory_mb, _LEAST_MEMORY_MB) * MEGABYTE


def check_fits_in_memory(settings: Settings, size: int) -> None:
    if size * _GROWTH_IN_MEMORY > memory_limit(settings):
        raise out_of_memory(settings)


def out_of_memory(settings: Settings) -> TooLarge:
    message = (
        f"Reading this file takes more than {memory_limit(settings) // MEGABYTE:,} MB of memory. Send it "
        "as CSV or JSON Lines, which are read in pieces, or raise PLAINFIT_JOB_MEMORY_MB."
    )
    return TooLarge("upload_needs_too_much_memory", message)
