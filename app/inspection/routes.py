from fastapi import APIRouter

from app.access.scopes import CAN_TRAIN
from app.inspection.influence import find_influences
from app.inspection.sampling import draw
from app.inspection.schemas import InfluenceRequest, Influences, Sample, SampleRequest
from app.registry import lookup
from app.registry.refs import RefPath, parse_ref
from app.runtime import RuntimeDep
from app.serving.limits import check_rows

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])


@router.post("/{ref}/sample", summary="Draw made-up rows from a generative model")
def sample(ref: RefPath, body: SampleRequest, runtime: RuntimeDep) -> Sample:
    """For `naive_bayes` and `gda`."""
    wanted = parse_ref(ref)
    with runtime.database.read() as session:
        number, model = lookup.load(session, wanted)
    check_rows(body.n, runtime.settings, len(model.features) + 1)
    return Sample(model=wanted.name, version=number, rows=draw(model, body))


@router.post("/{ref}/influence", summary="Find the training rows that weigh most in a prediction")
def influence(ref: RefPath, body: InfluenceRequest, runtime: RuntimeDep) -> Influences:
    """For `linear_regression`, and for models made of support vectors. Any other is a 409."""
    with runtime.database.read() as session:
        version, model = lookup.load_whole(session, parse_ref(ref))
    return find_influences(runtime, version, model, body)
