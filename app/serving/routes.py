"""The routes that predict, and each model's own reference."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from app.access.scopes import CAN_PREDICT
from app.http.examples import RECORD_ID, UNLABELLED, as_csv
from app.http.openapi import DOCS_ASSETS
from app.process.runtime import SettingsDep
from app.registry.refs import RefPath
from app.serving.answering import answer
from app.serving.arrow import media as arrow
from app.serving.cache import ServedDep
from app.serving.fast import ENDPOINT, INSTANCES, INVOCATIONS, PREDICT
from app.serving.inference_routes import ModelReady, Ready
from app.serving.inference_routes import router as inference
from app.serving.invocations import Instances, Invocation, InvocationResponse, invoke, stream_instances
from app.serving.model_openapi import describe_model
from app.serving.raw_bodies import body_like
from app.serving.replies import off_the_loop
from app.serving.schemas import PredictRequest, PredictResponse

_EXAMPLES: dict[str, Any] = {
    "records": {"summary": "Rows as objects, with reasons", "value": {"rows": [UNLABELLED], "explain": True}},
    "recorded": {
        "summary": "Kept as a record, for its outcome to come",
        "value": {"rows": [UNLABELLED], "ids": [RECORD_ID], "top": 2, "abstain_below": 0.6},
    },
    "compact": {
        "summary": "The compact form",
        "value": {"columns": [*UNLABELLED], "rows": [[*UNLABELLED.values()]]},
    },
}
_CSV = {"schema": {"type": "string"}, "example": as_csv(UNLABELLED)}
_INVOKES: dict[str, Any] = {
    "response_model": InvocationResponse,
    "openapi_extra": body_like(Invocation, {"dataframe_records": [UNLABELLED]}, **{"text/csv": _CSV}),
}

_models = APIRouter(tags=["Predicting"], dependencies=[CAN_PREDICT])


# FastPath gives these same answers first. The routes are what puts them into OpenAPI.
@_models.post(
    PREDICT,
    summary="Predict from raw rows",
    description="Keys match the model's columns by name, and each value is read as the training file's cells "
    "were. The header `Plainfit-Monitor: off` keeps rows without ids out of the monitor."
    f"\n\n{arrow.ABOUT}",
    response_model=PredictResponse,
    responses={200: {"content": arrow.CONTENT}},
    openapi_extra={"requestBody": {"content": arrow.CONTENT}},
)
async def predict(
    request: Request,
    served: ServedDep,
    settings: SettingsDep,
    body: Annotated[PredictRequest, Body(openapi_examples=_EXAMPLES)],
) -> Response:
    return Response(await answer(served, await request.body(), settings), media_type="application/json")


@_models.post(INVOCATIONS, summary="Predict, in MLflow's scoring protocol", **_INVOKES)
async def invocations(request: Request, served: ServedDep, settings: SettingsDep) -> Response:
    content_type = request.headers.get("content-type", "")
    reply = await off_the_loop(invoke, served, await request.body(), content_type, settings)
    return Response(reply, media_type="application/json")


@_models.post(ENDPOINT, summary="Predict, for MLflow's deployments client", **_INVOKES)
async def endpoint_invocations(request: Request, served: ServedDep, settings: SettingsDep) -> Response:
    return await invocations(request, served, settings)


@_models.post(
    INSTANCES,
    summary="Predict, in KServe's first protocol",
    response_model=InvocationResponse,
    openapi_extra=body_like(Instances, {"instances": [UNLABELLED]}),
)
async def predict_instances(request: Request, served: ServedDep, settings: SettingsDep) -> Response:
    body = await request.body()
    reply = await off_the_loop(lambda: stream_instances(served, body, {}, settings).whole())
    return Response(reply, media_type="application/json")


@_models.get("/v1/models/{ref}/ping", summary="Load a version, as MLflow's client asks")
async def ping_model(served: ServedDep) -> ModelReady:
    return ModelReady(name=served.name, ready=True)


@_models.get("/v1/models/{ref}/openapi.json", summary="This model's own typed /predict, in OpenAPI")
def model_openapi(ref: RefPath, served: ServedDep, settings: SettingsDep) -> dict[str, Any]:
    return describe_model(served, ref, settings.url_prefix)


@_models.get("/v1/models/{ref}/docs", summary="A page to try this model on", response_class=HTMLResponse)
async def model_docs(ref: RefPath, served: ServedDep, settings: SettingsDep) -> HTMLResponse:
    assets = settings.url_prefix + DOCS_ASSETS
    return get_swagger_ui_html(
        openapi_url=f"{settings.url_prefix}/v1/models/{ref}/openapi.json",
        title=f"{served.name} · Plainfit",
        swagger_js_url=f"{assets}/swagger-ui-bundle.js",
        swagger_css_url=f"{assets}/swagger-ui.css",
        swagger_favicon_url=f"{assets}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "docExpansion": "full"},
    )


router = APIRouter()
router.include_router(_models)
router.include_router(inference)


@router.get(
    "/ping", summary="Whether the server takes predictions, as MLflow's client asks", tags=["Predicting"]
)
async def ping() -> Ready:
    return Ready(ready=True)
