"""Background work, and waiting for it."""

import sys
import time
from typing import Any, Self

from plainfit_client.errors import JobFailed
from plainfit_client.transport import Transport, path_of

_BAR_WIDTH = 24


class Job:
    """The job as it was last read."""

    def __init__(self, transport: Transport, answer: dict[str, Any]) -> None:
        self._transport = transport
        self._take(answer)

    def _take(self, answer: dict[str, Any]) -> Self:
        self.id: str = answer["id"]
        self.kind: str = answer["kind"]
        self.status: str = answer["status"]
        self.model: str | None = answer["model"]
        self.fraction: float = answer["progress"]["fraction"]
        self.stage: str = answer["progress"]["stage"]
        self.result: dict[str, Any] = answer["result"] or {}
        self.error: dict[str, Any] | None = answer["error"]
        return self

    def __repr__(self) -> str:
        return f"Job({self.id}: {self.kind} {self.model}, {self.status})"

    def refresh(self) -> Self:
        return self._take(self._transport.get(path_of("jobs", self.id)))

    def cancel(self) -> Self:
        return self._take(self._transport.send("POST", path_of("jobs", self.id, "cancel"), safe=True).json())

    def delete(self) -> None:
        """Of a job that has ended. What it published stays."""
        self._transport.send("DELETE", path_of("jobs", self.id))

    def wait(self, timeout: float | None = None, progress: bool | None = None) -> Self:
        """Raises `JobFailed`, or `TimeoutError` with the job still going. The bar is drawn by default in a
        terminal or a notebook."""
        if progress is None:
            progress = sys.stderr.isatty() or "ipykernel" in sys.modules
        start, pause = time.monotonic(), 0.02
        try:
            while self.status in ("queued", "running"):
                if timeout is not None and time.monotonic() - start >= timeout:
                    raise TimeoutError(f"Job {self.id} is still {self.status} after {timeout:g} seconds.")
                time.sleep(pause := min(pause * 1.3, 0.5))
                self.refresh()
                if progress:
                    bar = "█" * round(self.fraction * _BAR_WIDTH)
                    print(
                        f"\r{bar:░<{_BAR_WIDTH}} {self.fraction:4.0%} {self.stage:<24}",
                        end="",
                        file=sys.stderr,
                        flush=True,
                    )
        finally:
            if progress:
                print(file=sys.stderr)
        if error := self.error:
            raise JobFailed(
                error["detail"], error["status"], error["code"], error["errors"], error.get("remedy")
            )
        if self.status == "cancelled":
            raise JobFailed(f"Job {self.id} was cancelled.", code="cancelled")
        return self
