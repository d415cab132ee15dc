from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.access.scopes import KeyScope
from app.schemas import MODEL_NAME, RequestModel


class KeyRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "operator", "scope": "admin"}]})

    name: str = Field(
        min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$", description="Whose key it is."
    )
    scope: KeyScope = Field(description="`predict`, `train` (all but keys) or `admin`.")
    models: list[Annotated[str, Field(pattern=f"^{MODEL_NAME}$")]] | None = Field(
        default=None, min_length=1, description="Confines a `predict` key to these model names."
    )

    @model_validator(mode="after")
    def _only_predict_is_confined(self) -> Self:
        if self.models is not None and self.scope != "predict":
            raise ValueError('only a key with the scope "predict" can be confined: leave out "models"')
        return self


class KeyOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    scope: KeyScope
    models: list[str] | None
    created_at: datetime


class NewKey(KeyOut):
    key: str = Field(description="Shown only here. Send it as `Authorization: Bearer`.")
