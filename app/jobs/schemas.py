from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from app.errors import ProblemDetails
from app.jobs.tables import UNFINISHED, Job, Status


class Progress(BaseModel):
    fraction: float = Field(ge=0, le=1)
    stage: str


class JobOut(BaseModel):
    id: str
    kind: str
    status: Status
    model: str | None = Field(description="The model concerned; after training, the new `name@version`.")
    progress: Progress
    result: dict[str, Any] | None
    error: ProblemDetails | None = Field(description="Why the job failed.")
    attempts: int = Field(description="How often a worker has taken the job up.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(
            id=job.id,
            kind=job.kind,
            status=job.status,
            model=job.model,
            progress=Progress(fraction=job.fraction, stage=job.stage),
            result=job.result,
            error=ProblemDetails(**job.error) if job.error else None,
            attempts=job.attempt,
            created_at=job.created_at,
            started_at=job.started_at,
            finished_at=job.finished_at,
        )

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED
