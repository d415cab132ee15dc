"""Datasets in the database."""

import msgspec
from sqlalchemy import Select, Text, cast, delete, select
from sqlalchemy.orm import Session

from app.datasets.dataset import Dataset
from app.datasets.tables import DatasetRow
from app.db.database import lock
from app.errors import Problem
from models.cells.values import quoted

__all__ = [
    "Dataset",
    "dataset_of",
    "find_dataset",
    "is_in_use",
    "newest_descendant",
    "register",
    "unregister",
    "unused_folders",
]

# Keeps a deletion from taking the files that an append is about to share.
_SHARING = "dataset folders"
_ROWS_AT_ONCE = 20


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


def newest_descendant(session: Session, dataset_id: str) -> Dataset | None:
    """By `append` or `reread`; or else the dataset itself, unless it is deleted."""
    newest_first = _mentioning(dataset_id).order_by(DatasetRow.created_at.desc(), DatasetRow.id.desc())
    with session.scalars(newest_first.execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
        return next((one for one in map(dataset_of, rows) if one.descends_from(dataset_id)), None)


def dataset_of(row: DatasetRow) -> Dataset:
    fields = {**row.contents, "id": row.id, "name": row.name, "created_at": row.created_at}
    return msgspec.convert(fields, Dataset)


def register(session: Session, dataset: Dataset) -> Dataset:
    """Make a dataset whose files are written exist, once the transaction commits."""
    if dataset.shared:
        lock(session, _SHARING)
        if session.get(DatasetRow, dataset.ancestors[-1]) is None:
            detail = "The dataset was deleted while the new rows were read, and nothing was stored."
            raise Problem(409, "dataset_deleted", detail)
    contents = msgspec.to_builtins(dataset)
    del contents["id"], contents["name"], contents["created_at"]
    row = DatasetRow(id=dataset.id, name=dataset.name, contents=contents)
    session.add(row)
    session.flush()
    return msgspec.structs.replace(dataset, created_at=row.created_at)


def unregister(session: Session, dataset: Dataset) -> set[str]:
    """Gives the folders that no dataset needs once the transaction commits."""
    lock(session, _SHARING)
    session.execute(delete(DatasetRow).where(DatasetRow.id == dataset.id))
    return unused_folders(session, dataset)


def unused_folders(session: Session, dataset: Dataset) -> set[str]:
    """Those of its folders that hold no other dataset's files."""
    # Datasets that share any folder share their name, and their first folder.
    first = dataset.shared[0][0] if dataset.shared else dataset.id
    others = _mentioning(first).where(DatasetRow.name == dataset.name, DatasetRow.id != dataset.id)
    unused = dataset.folders
    for row in session.scalars(others.execution_options(yield_per=_ROWS_AT_ONCE)):
        unused -= dataset_of(row).folders
    return unused


def is_in_use(session: Session, folder: str) -> bool:
    return any(folder in dataset_of(row).folders for row in session.scalars(_mentioning(folder)))


def _mentioning(dataset_id: str) -> Select[DatasetRow]:
    # As text, because Postgres cannot look into JSON that holds a NUL.
    is_named = cast(DatasetRow.contents, Text).contains(dataset_id, autoescape=True)
    return select(DatasetRow).where((DatasetRow.id == dataset_id) | is_named)
