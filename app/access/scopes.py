"""What a caller may do. The gateway has already found out who it is."""

from dataclasses import dataclass
from typing import Annotated, Literal, cast

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from app.errors import Problem

KeyScope = Literal["predict", "train", "admin"]
_RANKS: dict[KeyScope, int] = {"predict": 0, "train": 1, "admin": 2}


@dataclass(frozen=True, slots=True)
class Principal:
    key_id: str
    scope: KeyScope
    models: frozenset[str] | None = None

    def require(self, scope: KeyScope) -> None:
        if _RANKS[self.scope] < _RANKS[scope]:
            detail = f'This key has the scope "{self.scope}". Use one with the scope "{scope}".'
            raise Problem(403, "scope_too_narrow", detail)

    def require_model(self, name: str) -> None:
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
    if ref := request.path_params.get("ref") or request.path_params.get("name"):
        principal.require_model(ref.partition("@")[0])


async def _can_train(principal: PrincipalDep) -> None:
    principal.require("train")


async def _can_admin(principal: PrincipalDep) -> None:
    principal.require("admin")


CAN_PREDICT = Depends(_can_predict)
CAN_TRAIN = Depends(_can_train)
CAN_ADMIN = Depends(_can_admin)
