"""Answers /predict and /infer ahead of the router, whose work costs many times a prediction's."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from app.bodies import read_body
from app.runtime import Runtime
from app.serving.answering import answer, answer_at_once
from app.serving.cache import ModelCache
from app.serving.inference import infer
from app.serving.served import Served

PREDICT = "/v1/models/{ref}/predict"
INFER = "/v2/models/{name}/infer"
INFER_VERSION = "/v2/models/{name}/versions/{version}/infer"

_predict_path = re.compile(r"/v1/models/([^/]+)/predict").fullmatch
_infer_path = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer").fullmatch
_JSON = (b"content-type", b"application/json")


class FastPath:
    """The gateway has checked the key and the size of the body, and renders whatever is raised."""

    def __init__(self, runtime: Runtime, router: ASGIApp) -> None:
        self.router, self._settings = router, runtime.settings
        self._cache = runtime.state(ModelCache)
        self._loaded, self._max_rows = self._cache.by_ref.get, runtime.settings.max_predict_rows

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self.router(scope, receive, send)
        if found := _predict_path(scope["path"]):
            scope["template"] = PREDICT
            served = self._at_hand(scope, found[1]) or await self._load(scope, found[1])
            body = await read_body(receive)
            reply = answer_at_once(served, body, self._max_rows) or await answer(served, body, self._settings)
            headers = [_JSON, (b"content-length", b"%d" % len(reply))]
        elif found := _infer_path(scope["path"]):
            scope["template"] = INFER_VERSION if found[2] else INFER
            ref = f"{found[1]}@{found[2]}" if found[2] else found[1]
            served = self._at_hand(scope, ref) or await self._load(scope, ref)
            reply, headers = await infer(
                served, await read_body(receive), dict(scope["headers"]), self._settings
            )
            headers.append((b"content-length", b"%d" % len(reply)))
        else:
            return await self.router(scope, receive, send)
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})

    def _at_hand(self, scope: Scope, ref: str) -> Served | None:
        if (served := self._loaded(ref)) is not None:
            scope["principal"].require_model(served.name)
            scope["model"], served.used = served.name, True
        return served

    async def _load(self, scope: Scope, ref: str) -> Served:
        scope["principal"].require_model(ref.partition("@")[0])
        served = await self._cache.get(ref)
        scope["model"] = served.name
        return served
