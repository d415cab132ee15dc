"""Datasets in the database."""

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets.dataset import Dataset
from app.datasets.tables import DatasetRow
from app.errors import Problem
from models.cells.values import quoted

__all__ = ["Dataset", "dataset_of", "find_dataset", "register"]


def find_dataset(session: Session, id_or_name: str) -> Dataset:
    """A name means its newest upload."""
    named = select(DatasetRow).where(DatasetRow.name == id_or_name)
    newest = named.order_by(DatasetRow.created_at.desc(), DatasetRow.id.desc()).limit(1)
    row = (
        (session.get(DatasetRow, id_or_name) or session.scalar(newest)) if id_or_name.isprintable() else None
    )
    if row is None:
        detail = f"There is no dataset {quoted(id_or_name)}. GET /v1/datasets lists them."
        raise Problem(404, "no_such_dataset", detail)
    return dataset_of(row)


def dataset_of(row: DatasetRow) -> Dataset:
    fields = {**row.contents, "id": row.id, "name": row.name, "created_at": row.created_at}
    return msgspec.convert(fields, Dataset)


def register(session: Session, dataset: Dataset) -> Dataset:
    """Make a dataset whose files are written exist, once the transaction commits."""
    contents = msgspec.to_builtins(dataset)
    del contents["id"], contents["name"], contents["created_at"]
    row = DatasetRow(id=dataset.id, name=dataset.name, contents=contents)
    session.add(row)
    session.flush()
    return msgspec.structs.replace(dataset, created_at=row.created_at)
