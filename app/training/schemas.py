from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from models.training.request import TrainingRequest

IF_BETTER = "if_better"


def _in_one_sentence(given: Any, read: ValidatorFunctionWrapHandler) -> Any:
    try:
        return read(given)
    except ValidationError:
        raise ValueError(f'give true, false or "{IF_BETTER}"') from None


Promote = Annotated[
    bool | Literal["if_better"],
    WrapValidator(_in_one_sentence),
    Field(
        description="Move the alias `live` to the new version; `if_better`: only if it beats the live one."
    ),
]
Note = Annotated[
    str | None, Field(max_length=10_000, pattern=r"^[^\x00]*$", description="Shown with the version.")
]


class TrainRequest(TrainingRequest):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"dataset": "penguins", "target": "species", "algorithm": "naive_bayes"}]
        }
    )

    dataset: str = Field(description="Its id, or its name, which means the newest upload of that name.")
    promote: Promote = True
    note: Note = None
