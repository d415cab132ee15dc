from contextlib import suppress

from app.datasets.records import Dataset, find_dataset
from app.errors import Problem
from app.registry.tables import Version
from app.runtime import Runtime


def training_dataset(runtime: Runtime, version: Version) -> Dataset | None:
    if version.dataset is not None:
        with runtime.database.read() as session, suppress(Problem):
            dataset = find_dataset(session, version.dataset)
            # Another upload may have taken the deleted one's id as its name.
            return dataset if dataset.id == version.dataset else None
    return None
