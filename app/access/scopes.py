"""What a caller may do. The gateway has already found out who it is."""

import math
import re
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Literal, cast

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from app.errors import Problem

KeyScope = Literal["read", "predict", "feedback", "train", "admin"]
CONFINABLE: tuple[KeyScope, ...] = ("predict", "feedback")
_INCLUDED: dict[KeyScope, set[KeyScope]] = {
    "read": {"read"},
    "predict": {"predict"},
    "feedback": {"predict", "feedback"},
    "train": {"read", "predict", "feedback", "train"},
    "admin": {"read", "predict", "feedback", "train", "admin"},
}
# These are matched against a route's template, so no name that a caller chooses can pass for one.
_gives_rows = re.compile(r"/(rows|download|export|records/\{id})$").search
_is_feedback = re.compile(r"/(learn|forget|outcomes)$").search
# The id of the key behind the change that is being made, for a model's history.
acting_key: ContextVar[str | None] = ContextVar("acting_key", default=None)


@dataclass(frozen=True, slots=True)
class Principal:
    key_id: str
    scope: KeyScope
    models: frozenset[str] | None = None
    # In seconds since 1970.
    expires_at: float = math.inf

    def require(self, scope: KeyScope) -> None:
        if scope not in _INCLUDED[self.scope]:
            detail = f'This key has the scope "{self.scope}". Use one with the scope "{scope}".'
            raise Problem(403, "scope_too_narrow", detail)

    def require_model(self, name: str) -> None:
        """That the caller may predict with it."""
        if self.scope == "read":
            self.require("predict")
        if self.models is not None and name not in self.models:
            detail = f'This key is confined to other models. Use one that lists "{name}".'
            raise Problem(403, "model_not_allowed", detail)


# The scheme only puts the key into the OpenAPI document.
async def _principal(
    request: Request, _: Annotated[object, Depends(HTTPBearer(scheme_name="key", auto_error=False))]
) -> Principal:
    return cast(Principal, request.scope["principal"])


PrincipalDep = Annotated[Principal, Depends(_principal)]


async def _can_predict(request: Request, principal: PrincipalDep) -> None:
    if principal.scope == "read" and request.method == "GET":
        return
    if ref := request.path_params.get("ref") or request.path_params.get("name"):
        principal.require_model(ref.partition("@")[0])


async def _can_train(request: Request, principal: PrincipalDep) -> None:
    """Or has the narrower scope that is enough for this route."""
    template = request.scope["route"].path
    acting_key.set(principal.key_id)
    if _is_feedback(template):
        principal.require("feedback")
        await _can_predict(request, principal)
    else:
        principal.require("read" if request.method == "GET" and not _gives_rows(template) else "train")


async def _can_admin(principal: PrincipalDep) -> None:
    principal.require("admin")


CAN_PREDICT = Depends(_can_predict)
CAN_TRAIN = Depends(_can_train)
CAN_ADMIN = Depends(_can_admin)
