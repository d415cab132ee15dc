"""Which of a dataset's columns stands for each of a model's, by the rules that `/predict` has for keys."""

from dataclasses import dataclass
from typing import Any

from app.batch.schemas import MOST_GROUPS
from app.datasets.records import Dataset
from models.cells.column import Column, ColumnFacts
from models.cells.names import Names, nearly_spelled
from models.model import Model
from models.notices import Notice, Refusal

# Each group of an evaluation has a confusion matrix.
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Matching:
    """`sources` are the stored columns, by the model's names for them. An absent one has no entry."""

    sources: dict[str, Column]
    warnings: list[Notice]


def match_columns(model: Model[Any], dataset: Dataset) -> Matching:
    stored = {facts.column.name: facts.column for facts in dataset.facts}
    names = Names(stored)
    wanted = [*model.features, model.target.column, *([model.weight] if model.weight else [])]
    sources = {column.name: stored[found] for column in wanted if (found := names.find(column.name))}
    absent = [column.name for column in model.features if column.name not in sources]
    spare = sorted(stored.keys() - {source.name for source in sources.values()} - set(model.unused))
    for name in absent:
        if near := nearly_spelled(name, spare):
            message = (
                f'Dataset "{dataset.name}" has no column "{name}", but one named "{near}". '
                "Upload it again under the model's name for it."
            )
            raise Refusal("misspelled_column", message, name)
    if absent and len(absent) == len(model.features):
        message = (
            f'Dataset "{dataset.name}" has none of this model\'s features, such as "{absent[0]}". '
            f"{names.hint(absent[0])}"
        )
        raise Refusal("unknown_columns", message, absent[0])
    return Matching(sources, [_absent(name, "1" if name == model.exposure else "missing") for name in absent])


def _absent(name: str, value: str) -> Notice:
    message = f'The dataset has no column "{name}", so it counts as {value} in every row.'
    return Notice("absent_column", message, name)


def kept_columns(keep: list[str], dataset: Dataset) -> list[Column]:
    stored = {facts.column.name: facts.column for facts in dataset.facts}
    names, kept = Names(stored), {}
    for name in keep:
        if (found := names.find(name)) is None:
            message = f'"keep" names "{name}", which dataset "{dataset.name}" lacks. {names.hint(name)}'
            raise Refusal("no_such_column", message, name)
        kept[found] = stored[found]
    return list(kept.values())


def most_groups(model: Model[Any]) -> int:
    return min(MOST_GROUPS, _MOST_CELLS // max(len(model.target.classes), 1) ** 2)


def grouping_column(name: str, model: Model[Any], dataset: Dataset) -> ColumnFacts:
    stored = {facts.column.name: facts for facts in dataset.facts}
    if (found := (names := Names(stored)).find(name)) is None:
        message = f'"by" names "{name}", which dataset "{dataset.name}" lacks. {names.hint(name)}'
        raise Refusal("no_such_column", message, name)
    if stored[found].distinct > (most := most_groups(model)):
        message = (
            f'"by" takes up to {most} groups, and "{found}" has {stored[found].distinct:,} different values. '
            "Name another column, or add one that puts these values in bands."
        )
        raise Refusal("too_many_groups", message, found)
    return stored[found]
