from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from app.access.scopes import CAN_TRAIN
from app.process.runtime import DatabaseDep
from app.registry import lookup, views
from app.registry.refs import RefPath, parse_ref
from app.report.page import POLICY, write_report

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])


@router.get("/{ref}/report", summary="Get a version's report for a reviewer", response_class=HTMLResponse)
def get_report(ref: RefPath, database: DatabaseDep) -> HTMLResponse:
    """One printable page, which loads nothing else and needs no dataset."""
    with database.read() as session:
        version, model = lookup.load_whole(session, parse_ref(ref))
        shown = views.version_out(session, version, model)
    headers = {
        "Content-Security-Policy": POLICY,
        "X-Content-Type-Options": "nosniff",
        "Content-Disposition": f'inline; filename="{shown.name}-{shown.version}.html"',
    }
    return HTMLResponse(write_report(shown, model), headers=headers)
