"""Each ability is a dry run of the route's own code, so no rule is written twice."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query

from app.abilities.schemas import Abilities
from app.access.scopes import CAN_TRAIN
from app.batch.matching import most_groups
from app.errors import Problem
from app.process.runtime import RuntimeDep
from app.registry import lookup
from app.registry.publishing import check_canary
from app.registry.refs import LIVE, Ref, RefPath, parse_ref
from app.registry.schemas import ModelWarning
from app.releasing.routes import RetrainRequest, retrain_request
from models.cells.values import marked_numbers
from models.export.formula import Formula
from models.export.scorecard import list_card
from models.model import Model
from models.notices import Refusal
from models.prediction.predictions import Options, predict
from models.prediction.reading import RowReader

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])


class _Blank:
    """An `Algebra` that writes nothing."""

    def __getattr__(self, operation: str) -> Callable[..., "_Blank"]:
        return lambda *_, **__: self


@router.get("/{ref}/abilities", summary="Ask which exports and options a version takes")
def get_abilities(
    ref: RefPath,
    runtime: RuntimeDep,
    coverage: Annotated[float, Query(gt=0, lt=1, description="The one to ask about.")] = 0.9,
) -> Abilities:
    wanted = parse_ref(ref)
    with runtime.database.read() as session:
        number, model = lookup.load(session, wanted)
    name, no_rows = wanted.name, RowReader.of(model).read([]).rows
    blank: Any = _Blank()

    def try_canary() -> None:
        with runtime.database.read() as session:
            check_canary(session, name, lookup.resolve(session, Ref(name, alias=LIVE)), number)

    formula = _refusal(lambda: Formula(model, blank).answer())
    refusals = {
        "sql": formula,
        "sql_reasons": formula or _refusal(lambda: Formula(model, blank).contributions()),
        "onnx": formula,
        "scorecard": _refusal(lambda: list_card(model)),
        "coverage": _refusal(lambda: predict(model, no_rows, Options(coverage=coverage))),
        "threshold": _refusal(lambda: predict(model, no_rows, Options(threshold=0.5))),
        "canary": _refusal(try_canary),
        "retrain": _refusal(lambda: retrain_request(runtime, name, RetrainRequest(promote=False))),
        "retrain_if_better": _refusal(lambda: retrain_request(runtime, name, RetrainRequest())),
    }
    return Abilities(
        **{ability: refusal is None for ability, refusal in refusals.items()},
        most_groups=most_groups(model),
        markers=_markers(model),
        never_negative=model.never_negative,
        why_not={ability: refusal for ability, refusal in refusals.items() if refusal},
    )


def _markers(model: Model[Any]) -> dict[str, list[str]]:
    """One that is a number matches by value, so it is listed in its plain spelling too."""
    return {
        column.name: sorted({*column.missing, *(f"{number:.15g}" for number in marked_numbers(column))})
        for column in (*model.features, model.target.column, model.weight)
        if column and column.type in ("number", "date")
    }


def _refusal(attempt: Callable[[], object]) -> ModelWarning | None:
    try:
        attempt()
    except Refusal as refusal:
        return ModelWarning(code=refusal.code, message=refusal.message, column=refusal.column)
    except Problem as problem:
        return ModelWarning(code=problem.code, message=problem.detail, column=None)
    return None
