"""What was made from a dataset, and what is being made."""

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.access.scopes import CAN_TRAIN
from app.datasets.routes import NamedDataset
from app.jobs.schemas import JobOut
from app.jobs.tables import UNFINISHED, Job
from app.process.runtime import DatabaseDep
from app.registry.refs import Ref
from app.registry.tables import Alias, Version

router = APIRouter(tags=["Datasets"], dependencies=[CAN_TRAIN])


class DatasetUses(BaseModel):
    models: list[str] = Field(description="Each model's newest version from it, as `name@3`, newest first.")
    aliases: dict[str, list[str]] = Field(
        default={},
        exclude_if=lambda aliases: not aliases,
        description="Each version from it that `live` or another alias points at, with those aliases.",
    )
    jobs: list[JobOut] = Field(description="The queued and running jobs that read it.")


@router.get("/v1/datasets/{dataset}/uses", summary="List a dataset's models and its unfinished jobs")
def get_uses(found: NamedDataset, database: DatabaseDep) -> DatasetUses:
    """Deleting the dataset leaves the models serving, and may make the jobs fail."""
    newest = (
        sa.select(Version.name, sa.func.max(Version.number))
        .where(Version.dataset == found.id)
        .group_by(Version.name)
        .order_by(sa.func.max(Version.created_at).desc())
    )
    held = (
        sa.select(Alias.name, Alias.version, Alias.alias)
        .join(Version)
        .where(Version.dataset == found.id)
        .order_by(Alias.name, Alias.alias)
    )
    # As text, because Postgres cannot look into JSON that holds a NUL.
    reads_it = sa.cast(Job.request, sa.Text).contains(found.id, autoescape=True)
    unfinished = sa.select(Job).where(Job.status.in_(UNFINISHED), reads_it).order_by(Job.created_at)
    with database.read() as session:
        aliases: dict[str, list[str]] = {}
        for name, number, alias in session.execute(held):
            aliases.setdefault(str(Ref(name, number)), []).append(alias)
        return DatasetUses(
            aliases=aliases,
            models=[str(Ref(name, number)) for name, number in session.execute(newest)],
            jobs=[JobOut.of(job) for job in session.scalars(unfinished)],
        )
