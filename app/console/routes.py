"""The console's page, its files, and signing in. Everything else it does through /v1."""

from html import escape
from pathlib import Path
from string import Template
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from app.access.cookie import forget_key, remember_key
from app.access.guard import LOCAL_USER, Guard
from app.access.scopes import CAN_TRAIN
from app.errors import Problem
from app.process.runtime import SettingsDep, provided

_FOLDER = Path(__file__).parent
_SAMPLE = _FOLDER.parents[1] / "examples" / "penguins.csv"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Checked on each use, so that an upgrade never mixes old modules with new ones.
    "Cache-Control": "no-cache",
}
router = APIRouter(include_in_schema=False)


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_FOLDER / "static")

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


@router.get("/")
def console(request: Request, guard: Annotated[Guard, provided(Guard)], settings: SettingsDep) -> Response:
    """The gateway lets everyone through to here, since a caller without a key gets the sign-in page."""
    try:
        principal = guard.authenticate(dict(request.scope["headers"]))
    except Problem as problem:
        if problem.status != 401:
            raise
        return _page("sign-in.html", prefix=settings.url_prefix)
    keys = "off" if principal is LOCAL_USER else "on"
    key = {"key_id": principal.key_id, "configured_key": "on" if settings.api_key else "off"}
    return _page("console.html", prefix=settings.url_prefix, scope=principal.scope, keys=keys, **key)


@router.get("/console/penguins.csv", dependencies=[CAN_TRAIN])
def sample_table() -> FileResponse:
    return FileResponse(_SAMPLE, media_type="text/csv")


@router.post("/console/session", status_code=204, dependencies=[CAN_TRAIN])
def sign_in(request: Request, response: Response, settings: SettingsDep) -> None:
    """Turns the bearer key, which the gateway has checked, into a cookie."""
    remember_key(request, response, settings.url_prefix)


@router.delete("/console/session", status_code=204, dependencies=[CAN_TRAIN])
def sign_out(response: Response, settings: SettingsDep) -> None:
    forget_key(response, settings.url_prefix)


def _page(name: str, **values: str) -> HTMLResponse:
    template = Template((_FOLDER / name).read_text(encoding="utf-8"))
    page = template.substitute({key: escape(value) for key, value in values.items()})
    return HTMLResponse(page, headers=_HEADERS | {"Cache-Control": "no-store"})
