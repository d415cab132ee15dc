"""What an inspection needs of a version: an ability, a class, or its training dataset."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from app.datasets.records import Dataset, find_dataset
from app.errors import Problem
from app.process.runtime import Runtime
from app.registry.tables import Version
from models.cells.values import CellError, cell_reader
from models.learners.table import LEARNERS
from models.model import Model, Target
from models.notices import Unsupported


def unable(model: Model[Any], ability: Literal["sample", "influence"]) -> Unsupported:
    able = ", ".join(name for name, learner in LEARNERS.items() if getattr(learner, ability))
    return Unsupported(f"no_{ability}", f"{model.algorithm} has no {ability}. These algorithms do: {able}.")


def class_finder(target: Target) -> Callable[[object], int | None]:
    """Gives a label's place among the classes, in any spelling that training would have taken for it."""
    read, places = cell_reader(target.column), target.index

    def find(label: object) -> int | None:
        try:
            return places.find(str(read(label) or ""))
        except CellError:
            return None

    return find


def training_dataset(runtime: Runtime, version: Version) -> Dataset | None:
    if version.dataset is not None:
        with runtime.database.read() as session, suppress(Problem):
            dataset = find_dataset(session, version.dataset)
            # Another upload may have taken the deleted one's id as its name.
            return dataset if dataset.id == version.dataset else None
    return None
