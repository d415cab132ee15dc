"""Every failure as an RFC 9457 problem, in the shape that the caller's protocol expects.

FastAPI and SQLAlchemy are imported where they are used: a reader process raises problems and needs neither.
"""

import asyncio
import errno
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import msgspec
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from models.notices import Refusal, Remedy, Unsupported

PROBLEM_JSON = "application/problem+json"
# What work that can do without the database outlasts: an outage, a full disk, or no free connection.
DATABASE_TROUBLE: tuple[type[Exception], ...]
_FIELDS_SPELLED_OUT = 10
_POSTGRES_DISK_FULL = "53100"
# Connection lost, transaction rolled back, resources short, lock not granted, server shutting down.
_PASSING_POSTGRES_STATES = ("08", "40", "53", "55", "57")


def __getattr__(name: str) -> object:
    if name != "DATABASE_TROUBLE":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sqlalchemy import exc as sql

    return sql.OperationalError, sql.TimeoutError


class Fault(BaseModel):
    """One thing that is wrong with the input."""

    row: int | None = Field(default=None, description="Counted from 1, without the header.")
    column: str | None = Field(default=None, description="The column, or the field of the request.")
    message: str


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable across releases, for programs.")
    detail: str = Field(description="The cause and the way out, for people.")
    errors: list[Fault]
    remedy: Remedy | None = Field(default=None, exclude_if=lambda remedy: remedy is None)


class StorageRefused(OSError):
    """The object store answered, and said no. Its text is for the caller, and its notes for the log."""


class Problem(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        errors: Sequence[Fault] = (),
        headers: Mapping[str, str] | None = None,
        remedy: Remedy | None = None,
    ) -> None:
        super().__init__(status, code, detail, errors, headers, remedy)
        self.remedy = remedy
        self.status, self.code, self.detail, self.errors, self.headers = status, code, detail, errors, headers

    def __str__(self) -> str:
        return self.detail

    @property
    def needs_a_trace(self) -> bool:
        """Whether only the log can tell an operator the cause."""
        return self.code in ("internal_error", "disk_full", "storage_unavailable")

    def details(self) -> ProblemDetails:
        title = HTTPStatus(self.status).phrase
        return ProblemDetails(
            title=title,
            status=self.status,
            code=self.code,
            detail=self.detail,
            errors=list(self.errors),
            remedy=self.remedy,
        )

    def response(self, path: str) -> Response:
        """The answer to a request for `path`. Other servers' clients decode only their own error shapes."""
        status, media_type = self.status, "application/json"
        if is_inference_protocol(path):
            body = {"error": self.detail}
        elif is_mlflow_protocol(path):
            status = 400 if status in (409, 415, 422) else status
            body = {"error_code": _MLFLOW_CODES.get(status, "INTERNAL_ERROR"), "message": self.detail}
        else:
            body, media_type = self.details().model_dump(), PROBLEM_JSON
        return Response(msgspec.json.encode(body), status, self.headers, media_type)


_MLFLOW_CODES = {
    400: "BAD_REQUEST",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    405: "BAD_REQUEST",
    413: "BAD_REQUEST",
    429: "REQUEST_LIMIT_EXCEEDED",
    503: "TEMPORARILY_UNAVAILABLE",
}


def is_inference_protocol(path: str) -> bool:
    """KServe's first protocol refuses in the same form."""
    return path == "/v2" or path.startswith("/v2/") or path.endswith(":predict")


def is_mlflow_protocol(path: str) -> bool:
    return bool(re.fullmatch(r"/(v1/models|endpoints)/[^/]*/invocations", path))


def as_problem(error: BaseException) -> Problem:
    """What to tell the caller. A failure that nobody foresaw is a 500 that gives nothing away."""
    from fastapi.exceptions import RequestValidationError
    from sqlalchemy import exc as sql

    match error:
        case Problem():
            return error
        case Refusal():
            faults = [Fault(row=error.row, column=error.column, message=error.message)]
            status = 409 if isinstance(error, Unsupported) else 422
            return Problem(status, error.code, error.message, faults, remedy=error.remedy)
        case RequestValidationError():
            return _invalid_request(error.errors())
        case HTTPException():
            return _routing_problem(error)
        case ClientDisconnect():
            return Problem(400, "incomplete_request", "The connection closed before the whole body arrived.")
        case asyncio.CancelledError():
            detail = (
                "The server stopped before the request ended, and a change may or may not have been made. "
                "Send it again, or raise PLAINFIT_DRAIN_SECONDS."
            )
            return Problem(503, "server_stopping", detail, headers={"Retry-After": "2"})
        case sql.DataError():
            detail = "The request holds a NUL character, or a value too large to store. Remove it."
            return Problem(422, "unstorable_value", detail)
    if is_disk_full(error):
        detail = (
            "The server's disk is full, and nothing was changed. "
            "Delete datasets, models or jobs, or add space, then retry."
        )
        return Problem(507, "disk_full", detail)
    if is_database_away(error):
        detail = "The database cannot be reached. Try again in a moment."
        return Problem(503, "database_unavailable", detail, headers={"Retry-After": "2"})
    if isinstance(error, StorageRefused):
        return Problem(503, "storage_unavailable", str(error))
    if isinstance(error, OSError) and error.errno == errno.EREMOTE:  # As a bucket raises it.
        detail = "The object store cannot be reached. Try again in a moment; the server's log has the cause."
        return Problem(503, "storage_unavailable", detail, headers={"Retry-After": "2"})
    return Problem(500, "internal_error", "The server failed unexpectedly. Its log has the cause.")


def is_disk_full(error: BaseException) -> bool:
    from sqlalchemy import exc as sql

    if isinstance(error, sql.DBAPIError):
        sqlite_full = getattr(error.orig, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
        return sqlite_full or getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL
    # polars passes on the system's message without its number.
    return isinstance(error, OSError) and (
        error.errno in (errno.ENOSPC, errno.EDQUOT) or f"(os error {errno.ENOSPC})" in str(error)
    )


def is_database_away(error: BaseException) -> bool:
    """Whether the same call can succeed later. The drivers call some faulty statements operational too."""
    from sqlalchemy import exc as sql

    if isinstance(error, sql.OperationalError):
        if sqlite_error := getattr(error.orig, "sqlite_errorname", None):
            return sqlite_error not in ("SQLITE_ERROR", "SQLITE_FULL")
        state = getattr(error.orig, "sqlstate", None)
        return not state or (state.startswith(_PASSING_POSTGRES_STATES) and state != _POSTGRES_DISK_FULL)
    return isinstance(error, sql.TimeoutError) or getattr(error, "connection_invalidated", False)


def _routing_problem(error: HTTPException) -> Problem:
    detail = {
        404: "There is no such route. /docs lists them all.",
        405: "This route does not take that method. /docs lists what it takes.",
    }.get(error.status_code, str(error.detail))
    return Problem(error.status_code, HTTPStatus(error.status_code).name.lower(), detail, (), error.headers)


def _invalid_request(errors: Sequence[Any]) -> Problem:
    faults = [_field_fault(error) for error in errors[:_FIELDS_SPELLED_OUT]]
    return Problem(422, "invalid_request", " ".join(fault.message for fault in faults), faults)


def _field_fault(error: Mapping[str, Any]) -> Fault:
    place, *steps = error["loc"] or ("body",)
    # Among the steps pydantic names the validators and generic types that it tried.
    field = ".".join(str(step) for step in steps if not str(step).endswith("]"))
    subject = f'{"Field" if place == "body" else "Parameter"} "{field}"' if field else "The body"
    complaint = {
        "missing": " is required",
        "extra_forbidden": " is unknown: check its spelling against /docs",
        "string_pattern_mismatch": " holds a character that it may not, or too many or too few",
        "model_attributes_type": " must be a JSON object",
    }.get(error["type"], f": {error['msg'].removeprefix('Value error, ').rstrip('.')}")
    return Fault(column=field or None, message=f"{subject}{complaint}.")
