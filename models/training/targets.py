"""What is predicted: the task, the classes, the positive one, and what each weighs."""

from collections.abc import Iterator, Mapping, Sequence

from models.cells.column import Column, ColumnFacts, Label
from models.cells.values import CellError, cell_reader, listed, quoted
from models.features.levels import index_levels, merge_spellings
from models.learners.table import LEARNERS
from models.model import Target, Task
from models.notices import Notice, Refusal, Remedy, setting
from models.training.columns import FEWEST_IDENTIFIERS, as_type, is_identifier, varies_too_little
from models.training.request import AUTO, TrainingRequest

MOST_CLASSES = 1000
_MOST_NUMBER_CODES = 10
_FEWEST_ROWS_A_CODE = 5


def choose_task(request: TrainingRequest, target: ColumnFacts) -> tuple[Task, list[Notice]]:
    task, notices = _task_of(request, target)
    return task, [*notices, *_nothing_to_learn(target, task)]


def _nothing_to_learn(target: ColumnFacts, task: Task) -> Iterator[Notice]:
    name = target.column.name
    if task == "regression" and target.distinct == 1:
        message = (
            f'The target "{name}" holds one value only, so the model always predicts it, and its errors '
            "of 0 mean nothing. Choose another column, or add rows with other values."
        )
        yield Notice("constant_target", message, name)
    elif is_identifier(target):
        message = (
            f'The target "{name}" looks like an identifier. A model of it learns at most how the rows were '
            "numbered. Check that it is the column to predict."
        )
        yield Notice("identifier_target", message, name)


def _task_of(request: TrainingRequest, target: ColumnFacts) -> tuple[Task, list[Notice]]:
    if request.algorithm != AUTO and (task := LEARNERS[request.algorithm].task):
        if request.task not in (None, task):
            message = (
                f'{request.algorithm} is for {task}, and "task" says {request.task}. Change one of them.'
            )
            raise Refusal("contradictory_request", message, remedy=setting(task=None))
        return task, []
    if request.task:
        return request.task, []
    if request.exposure or request.params.get("family", "auto") != "auto":
        return "regression", []
    if target.column.type != "number":
        return "classification", []
    if target.column.name in request.types or not _holds_codes(target):
        return "regression", []
    if target.distinct == 2:
        return "classification", []
    message = (
        f'"{target.column.name}" holds only {target.distinct} whole numbers, so they are taken as classes. '
        'To predict it as a number, set "task" to "regression".'
    )
    remedy = Remedy("train", {"task": "regression"})
    return "classification", [Notice("task_inferred", message, target.column.name, remedy)]


def _holds_codes(target: ColumnFacts) -> bool:
    present = target.rows - target.missing
    if not target.whole or not 2 <= target.distinct <= _MOST_NUMBER_CODES:
        return False
    return present > 2 if target.distinct == 2 else present >= _FEWEST_ROWS_A_CODE * target.distinct


def as_target(facts: ColumnFacts, task: Task) -> ColumnFacts:
    """The column as this task reads it."""
    name, present = facts.column.name, facts.rows - facts.missing
    if not present:
        raise Refusal("no_rows", f'The target "{name}" is empty in every row. Choose another column.', name)
    if task == "regression":
        if facts.column.holds != "number":
            holds = "dates" if facts.column.holds == "date" else "labels"
            message = (
                f'The target "{name}" holds {holds}, and a regression predicts numbers. '
                "Choose a column of numbers, or a classifier such as logistic_regression."
            )
            raise Refusal("wrong_target_type", message, name, remedy=setting(algorithm=AUTO, task=None))
        if varies_too_little(facts):
            message = f'The values of the target "{name}" differ by amounts too small to square. Rescale it.'
            raise Refusal("underflow", message, name)
        return as_type(facts, "number")
    measured = facts.column.type == "date" or (facts.column.type == "number" and not facts.whole)
    scattered = facts.distinct > present / 2 if measured else facts.distinct == present
    if facts.distinct > MOST_CLASSES or (scattered and present >= FEWEST_IDENTIFIERS):
        way_out = "Predict it with linear_regression" if facts.column.holds == "number" else "Choose another"
        message = (
            f'The target "{name}" has {facts.distinct:,} different values in {present:,} rows, too many '
            f"to be classes (at most {MOST_CLASSES:,}, with several rows each). "
            f"{way_out}, or group its values."
        )
        remedy = setting(algorithm=AUTO, task="regression") if facts.column.holds == "number" else None
        raise Refusal("too_many_classes", message, name, remedy=remedy)
    return as_type(facts, "category")


def named_classes(request: TrainingRequest, column: Column) -> list[str]:
    """The classes that the params name, as the target's levels."""
    learner = LEARNERS.get(request.algorithm)
    if learner is None or learner.named_classes is None:
        return []
    labels = learner.named_classes(learner.params.model_validate(request.params))
    return [_level(column, label, "params") for label in labels]


def build_target(
    request: TrainingRequest, column: Column, spellings: Mapping[str, float], named: Sequence[str]
) -> Target:
    """From the count of each spelling in the data."""
    classes = tuple(merge_spellings(column, dict.fromkeys(named, 0.0) | dict(spellings)))
    if len(classes) < 2:
        raise one_class(column.name)
    if request.positive is None:
        return Target(column).with_classes(classes)
    if len(classes) > 2:
        raise not_two_classes(column.name, len(classes))
    positive = _position(column, classes, request.positive, "positive")
    return Target(column, classes, positive, classes[positive])


def one_class(name: str, left_out: str = "") -> Refusal:
    """`left_out` says which rows were not counted."""
    where = " in the rows that are left" if left_out else ""
    way_out = f"{left_out} Fill those cells, or add" if left_out else "Add"
    message = (
        f'The target "{name}" has only one class{where}, and a classifier needs two. '
        f"{way_out} rows of another class."
    )
    return Refusal("one_class", message, name)


def not_two_classes(name: str, count: int) -> Refusal:
    message = f'"positive" is for two classes, and "{name}" has {count}. Leave it out.'
    return Refusal("needs_two_classes", message, name, remedy=setting(positive=None))


def weigh_classes(request: TrainingRequest, target: Target, totals: Sequence[float]) -> dict[str, float]:
    """From each class's total row weight."""
    if request.class_weight is None:
        return {}
    if request.class_weight == "balanced":
        present = {level: total for level, total in zip(target.classes, totals, strict=True) if total}
        return {level: sum(totals) / (len(present) * total) for level, total in present.items()}
    return {
        target.classes[_position(target.column, target.classes, label, "class_weight")]: weight
        for label, weight in request.class_weight.items()
    }


def _position(column: Column, classes: Sequence[str], label: Label, field: str) -> int:
    position = index_levels(classes, column.folding).find(_level(column, label, field))
    if position is None:
        message = (
            f'"{field}" names {quoted(label)}, which is no class of "{column.name}". '
            f"Choose from {listed(classes, 12)}."
        )
        raise Refusal("unknown_class", message, column.name)
    return position


def _level(column: Column, label: Label, field: str) -> str:
    try:
        level = cell_reader(column)(label)
    except CellError as error:
        raise Refusal("unknown_class", f'"{field}": {error}', column.name) from None
    if level is None:
        message = f'"{field}" names {quoted(label)}, which stands for an empty cell. Name a class.'
        raise Refusal("unknown_class", message, column.name)
    return str(level)
