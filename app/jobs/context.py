"""What a job's handler is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.db.database import Database
from app.process.runtime import Runtime
from app.settings import Settings


@dataclass(frozen=True)
class JobContext:
    id: str
    request: dict[str, Any]
    runtime: Runtime
    progress: Callable[[float, str], None]

    @property
    def settings(self) -> Settings:
        return self.runtime.settings

    @property
    def database(self) -> Database:
        return self.runtime.database


@dataclass(frozen=True)
class Outcome:
    model: str | None = None
    result: dict[str, Any] | None = None


# Runs inside the transaction that ends the job, and only if this attempt still holds it.
Publish = Callable[[Session], Outcome]
Handler = Callable[[JobContext], Publish]
