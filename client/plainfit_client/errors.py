"""All that this client raises about the service."""

from typing import Any


class PlainfitError(Exception):
    """`detail` names the cause and the way out."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail


class Unreachable(PlainfitError):
    """No answer came, within the timeout and the retries."""


class Refused(PlainfitError):
    """The service answered with an error. `errors` lists the rows and columns at fault."""

    def __init__(
        self,
        detail: str,
        status: int = 0,
        code: str = "",
        errors: list[dict[str, Any]] | None = None,
        remedy: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(detail)
        self.status, self.code, self.errors, self.remedy = status, code, errors or [], remedy


class JobFailed(Refused):
    """A job failed or was cancelled."""
