from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from app.access.guard import LOCAL_USER
from app.access.scopes import CAN_TRAIN, PrincipalDep
from app.datasets.readers import ReadersDep
from app.datasets.records import Dataset
from app.http.limits import check_rows
from app.inspection.boundary import check_axes, draw_boundary, spread_rows
from app.inspection.influence import find_influences
from app.inspection.lookup import training_dataset
from app.inspection.sampling import draw, stream_sample
from app.inspection.schemas import (
    Boundary,
    BoundaryOptions,
    InfluenceRequest,
    Influences,
    Sample,
    SampleRequest,
)
from app.process.runtime import Runtime, RuntimeDep
from app.registry import lookup
from app.registry.refs import ImportedRef, RefPath, parse_ref
from app.registry.tables import Version
from models.model import Model

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])


@router.post(
    "/{ref}/sample", summary="Draw made-up rows from a generative model", response_model=Sample, name="sample"
)
def send_sample(ref: RefPath, body: SampleRequest, runtime: RuntimeDep) -> StreamingResponse:
    """For `naive_bayes` and `gda`."""
    pieces = stream_sample(*_to_sample(ref, body, runtime), body, runtime.settings)
    return StreamingResponse(pieces, media_type="application/json")


def sample(ref: str, body: SampleRequest, runtime: Runtime) -> Sample:
    name, number, model = _to_sample(ref, body, runtime)
    return Sample(model=name, version=number, rows=draw(model, body))


def _to_sample(ref: str, body: SampleRequest, runtime: Runtime) -> tuple[str, int, Model[Any]]:
    wanted = parse_ref(ref)
    with runtime.database.read() as session:
        number, model = lookup.load(session, wanted)
    check_rows(body.n, runtime.settings, len(model.features) + 1)
    return wanted.name, number, model


@router.post("/{ref}/influence", summary="Find the training rows that weigh most in a prediction")
def influence(ref: ImportedRef, body: InfluenceRequest, runtime: RuntimeDep) -> Influences:
    """For `linear_regression`, and for models made of support vectors. Any other is a 409.

    The example asks the model that the example of `import` makes.
    """
    with runtime.database.read() as session:
        version, model = lookup.load_whole(session, parse_ref(ref))
    return find_influences(runtime, version, model, body)


@router.get("/{ref}/boundary", summary="Map a classifier's decisions over two number columns")
async def boundary(
    ref: RefPath,
    options: Annotated[BoundaryOptions, Query()],
    runtime: RuntimeDep,
    readers: ReadersDep,
    principal: PrincipalDep = LOCAL_USER,
) -> Boundary:
    """The other columns are held at typical values. An `svm`'s margins are where `scores` is 1 or -1."""

    def load() -> tuple[Version, Model[Any], Dataset | None]:
        with runtime.database.read() as session:
            version, model = lookup.load_whole(session, parse_ref(ref))
        return version, model, training_dataset(runtime, version)

    version, model, dataset = await run_in_threadpool(load)
    check_axes(model, options)
    check_rows(options.resolution**2, runtime.settings, len(model.features))
    records = await spread_rows(readers, dataset) if dataset and principal.scope != "read" else {}
    return await run_in_threadpool(draw_boundary, version, model, options, records)
