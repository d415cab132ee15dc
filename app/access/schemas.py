from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from app.access.scopes import CONFINABLE, KeyScope
from app.db.database import now
from app.http.schemas import MODEL_NAME, RequestModel


class KeyRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "operator", "scope": "admin"}]})

    name: str = Field(
        min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$", description="Whose key it is."
    )
    scope: KeyScope = Field(
        description="`read`, `predict`, `feedback` (also outcomes and learning), `train` (all but keys) "
        "or `admin`."
    )
    models: list[Annotated[str, Field(pattern=f"^{MODEL_NAME}$")]] | None = Field(
        default=None, min_length=1, description="Confines a `predict` or `feedback` key to these model names."
    )
    expires_at: datetime | None = Field(
        default=None, description="When the key stops working; in UTC, unless it has an offset."
    )

    @field_validator("expires_at")
    @classmethod
    def _check_expiry(cls, moment: datetime | None) -> datetime | None:
        if moment is None:
            return None
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment <= now():
            raise ValueError("it has passed: give a time to come")
        # Later, some time zone would put it in the year 10000.
        return min(moment, datetime(9999, 12, 30, tzinfo=UTC))

    @model_validator(mode="after")
    def _check_confinement(self) -> Self:
        if self.models is not None and self.scope not in CONFINABLE:
            raise ValueError('only a "predict" or "feedback" key can be confined: leave out "models"')
        return self


class KeyOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    scope: KeyScope
    models: list[str] | None
    created_at: datetime
    expires_at: datetime | None = None


class NewKey(KeyOut):
    key: str = Field(description="Shown only here. Send it as `Authorization: Bearer`.")
