"""A stretch of time, as a request gives it."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from app.http.schemas import RequestModel


def _read(text: Any) -> Any:
    """A day stays a day, which pydantic would take for its first moment."""
    if not isinstance(text, str):
        raise ValueError("give a date or a time in ISO 8601, as text")
    try:
        return date.fromisoformat(text)
    except ValueError:
        # In a query, a "+" that was not escaped arrives as a space.
        moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", "+"))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _in_range(given: Any) -> Any:
    moment = _read(given)
    if not 1900 <= moment.year <= 9000:
        raise ValueError("give a time from 1900 to 9000")
    return moment.astimezone(UTC) if isinstance(moment, datetime) else moment


Moment = Annotated[
    Any,
    BeforeValidator(lambda given: given if given is None else _in_range(given)),
    WithJsonSchema({"anyOf": [{"type": "string", "format": form} for form in ("date", "date-time")]}),
]


class Period(RequestModel):
    since: Moment = Field(None, description="A day or a time, in UTC unless it has an offset.")
    until: Moment = Field(None, description="Up to the end of this day, or up to this time.")

    @property
    def start(self) -> datetime | None:
        return _as_moment(self.since, 0)

    @property
    def stop(self) -> datetime | None:
        """The first moment that is left out."""
        return _as_moment(self.until, 1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start and self.stop and self.start >= self.stop:
            raise ValueError('"since" must come before "until"')
        return self


def _as_moment(given: date | None, days_on: int) -> datetime | None:
    if given is None or isinstance(given, datetime):
        return given
    return datetime.combine(given + timedelta(days_on), time(), UTC)
