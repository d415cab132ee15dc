"""The base of every request body, and what several of them hold."""

from pydantic import BaseModel, ConfigDict

MODEL_NAME = "[A-Za-z0-9_-]{1,64}"


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)
