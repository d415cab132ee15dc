"""What the algorithms and the metrics declare of themselves."""

from typing import Any, get_args

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.access.scopes import CAN_TRAIN
from models.evaluation.candidates import AutoParams
from models.evaluation.metrics import METRICS
from models.learners.learner import Params
from models.learners.table import LEARNERS
from models.model import Task

router = APIRouter(tags=["Training"], dependencies=[CAN_TRAIN])


class Choice(BaseModel):
    value: str | bool | int
    title: str


class MainParam(BaseModel):
    """What a form needs to offer a param."""

    name: str
    title: str
    default: Any
    choices: list[Choice]
    takes_number: bool = Field(description="Whether a number will do, beside the choices.")
    when: dict[str, list[str]] = Field(description="It applies only where these params have such a value.")


def _main_params(params: type[Params]) -> list[MainParam]:
    found = []
    for name, schema in params.model_json_schema()["properties"].items():
        if offer := schema.get("x-offered"):
            forms, titles = schema.get("anyOf", [schema]), {"True": "Yes", "False": "No"} | offer["choices"]
            values = [value for form in forms for value in _values_of(form)]
            found.append(
                MainParam(
                    name=name,
                    title=offer["title"],
                    default=schema.get("default"),
                    choices=[Choice(value=one, title=titles.get(str(one), str(one))) for one in values],
                    takes_number=any(form.get("type") in ("number", "integer") for form in forms),
                    when=offer["when"],
                )
            )
    return found


def _values_of(schema: dict[str, Any]) -> list[Any]:
    if schema.get("type") == "boolean":
        return [True, False]
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


class AlgorithmOut(BaseModel):
    name: str
    title: str
    task: Task | None = Field(description="Null for one that does either.")
    params: list[str] = Field(description="The names of its options.")
    learns: bool = Field(description="Whether `learn` works, for some of its fits at least.")
    forgets: bool
    families: list[str] = Field([], description="What its option `family` may be.")
    takes_exposure: bool = False
    takes_reference: bool = False
    has_errors: bool = Field(False, description="Whether it has standard errors under its default options.")
    main_params: list[MainParam] = []


class MetricOut(BaseModel):
    name: str
    title: str
    task: Task
    meaning: str
    higher_is_better: bool
    is_share: bool = Field(description="It is a share of the rows, and may be shown as a percentage.")


class Catalog(BaseModel):
    algorithms: list[AlgorithmOut]
    metrics: list[MetricOut] = Field(description="Those that `auto` can choose by, and that lists show.")
    auto_params: list[MainParam] = Field([], description="The main params of `auto`.")


@router.get("/v1/catalog", summary="List the algorithms and the metrics")
def get_catalog() -> Catalog:
    algorithms = [
        AlgorithmOut(
            name=name,
            title=learner.title or name,
            task=learner.task,
            params=list(learner.params.model_fields),
            learns=learner.update is not None,
            forgets=learner.forgets,
            families=list(get_args(own.annotation))
            if (own := learner.params.model_fields.get("family"))
            else [],
            takes_exposure=learner.takes_exposure(learner.params()),
            takes_reference=learner.infers is not None,
            has_errors=bool(learner.infers and learner.infers(learner.params())),
            main_params=_main_params(learner.params),
        )
        for name, learner in LEARNERS.items()
    ]
    metrics = [MetricOut(name=name, is_share=it.reads == "hits", **vars(it)) for name, it in METRICS.items()]
    return Catalog(algorithms=algorithms, metrics=metrics, auto_params=_main_params(AutoParams))
