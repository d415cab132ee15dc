"""The routes of the Open Inference Protocol."""

from importlib.metadata import version as installed_version
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Request, Response
from pydantic import BaseModel, Field

from app.access.scopes import CAN_PREDICT
from app.process.runtime import SettingsDep
from app.registry.refs import NamePath
from app.serving.cache import CacheDep
from app.serving.fast import INFER, INFER_VERSION
from app.serving.inference import infer, output_types
from app.serving.raw_bodies import body_like
from app.serving.schemas import Label, Value
from app.serving.served import Served
from app.serving.tensors import BYTES

VersionPath = Annotated[
    str, Path(description="A number or an alias.", openapi_examples={"first": {"value": "1"}})
]


class Live(BaseModel):
    live: Literal[True]


class Ready(BaseModel):
    ready: Literal[True]


class ModelReady(Ready):
    name: str


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int] = Field(description="-1 stands for the number of rows.")


class ModelMetadata(BaseModel):
    name: str
    versions: list[str] = Field(description="The version described.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    classes: list[Label] = Field(description="What the columns of `probabilities` stand for.")


class InferTensor(BaseModel):
    name: str
    shape: list[int]
    datatype: str
    data: list[Value | list[Value]] | None = Field(
        None, description="Row-major. Absent from a binary tensor."
    )
    parameters: dict[str, Label] | None = Field(None, description="`binary_data_size`, for a binary tensor.")


class WantedOutput(BaseModel):
    name: str
    parameters: dict[str, Label] | None = Field(None, description="`binary_data` asks for it as bytes.")


class InferRequest(BaseModel):
    id: str | None = None
    inputs: list[InferTensor]
    outputs: list[WantedOutput] | None = None
    parameters: dict[str, Label | list[str]] | None = Field(
        None, description="`binary_data_output`, `threshold`, and `ids` to keep the rows as records."
    )


class InferResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str] | None = Field(None, description="`warning`, if that is `not_recorded`.")
    outputs: list[InferTensor]


_EXAMPLE = {
    "inputs": [
        {"name": "island", "shape": [2, 1], "datatype": BYTES, "data": ["Biscoe", "Dream"]},
        {"name": "body_mass_g", "shape": [2, 1], "datatype": "FP64", "data": [5400, 3300]},
    ]
}
_INFERS: dict[str, Any] = {
    "response_model": InferResponse,
    "openapi_extra": body_like(InferRequest, _EXAMPLE),
}


async def _live_version(name: NamePath, cache: CacheDep) -> Served:
    return await cache.get(name)


async def _named_version(name: NamePath, version: VersionPath, cache: CacheDep) -> Served:
    return await cache.get(f"{name}@{version}")


LiveVersion = Annotated[Served, Depends(_live_version)]
NamedVersion = Annotated[Served, Depends(_named_version)]

router = APIRouter(tags=["Open Inference Protocol"])
_keyed = APIRouter(dependencies=[CAN_PREDICT])


@router.get("/v2/health/live", summary="Whether the server is alive")
async def inference_live() -> Live:
    return Live(live=True)


@router.get("/v2/health/ready", summary="Whether the server takes predictions")
async def inference_ready() -> Ready:
    """Unlike /readyz, this holds while the database is away, because loaded models go on answering."""
    return Ready(ready=True)


@_keyed.get("/v2", summary="The server's name, version and extensions")
def server_metadata() -> ServerMetadata:
    return ServerMetadata(
        name="plainfit", version=installed_version("plainfit"), extensions=["binary_tensor_data"]
    )


@_keyed.get("/v2/models/{name}", summary="The live version's inputs and outputs")
async def model_metadata(served: LiveVersion) -> ModelMetadata:
    model = served.model
    widths = {"prediction": 1, "points": 1, "probabilities": len(model.target.classes)}
    return ModelMetadata(
        name=served.name,
        versions=[str(served.version)],
        platform="plainfit",
        inputs=[
            TensorMetadata(
                name=column.name, datatype="FP64" if column.type == "number" else BYTES, shape=[-1, 1]
            )
            for column in model.features
        ],
        outputs=[
            TensorMetadata(name=name, datatype=datatype, shape=[-1, widths[name]])
            for name, datatype in output_types(model).items()
        ],
        classes=model.target.labels,
    )


@_keyed.get("/v2/models/{name}/versions/{version}", summary="A version's inputs and outputs")
async def version_metadata(served: NamedVersion) -> ModelMetadata:
    return await model_metadata(served)


@_keyed.get("/v2/models/{name}/ready", summary="Load the live version")
async def model_ready(served: LiveVersion) -> ModelReady:
    return ModelReady(name=served.name, ready=True)


@_keyed.get("/v2/models/{name}/versions/{version}/ready", summary="Load a version")
async def version_ready(served: NamedVersion) -> ModelReady:
    return await model_ready(served)


# FastPath gives these same answers first. The routes are what puts them into OpenAPI.
@_keyed.post(INFER, summary="Predict from tensors, with the live version", **_INFERS)
async def model_infer(request: Request, served: LiveVersion, settings: SettingsDep) -> Response:
    reply, headers = await infer(served, await request.body(), dict(request.headers.raw), settings)
    return Response(reply, headers={name.decode(): value.decode() for name, value in headers})


@_keyed.post(INFER_VERSION, summary="Predict from tensors, with a version", **_INFERS)
async def version_infer(request: Request, served: NamedVersion, settings: SettingsDep) -> Response:
    return await model_infer(request, served, settings)


router.include_router(_keyed)
