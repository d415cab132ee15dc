from typing import Annotated, Any

import pydantic
from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.access.scopes import CAN_TRAIN
from app.db.database import Database
from app.errors import Problem
from app.exchange.schemas import EXPORT_RESPONSES, IMPORT_BODY, ExportOptions
from app.process.runtime import DatabaseDep
from app.registry import lookup, publishing, views
from app.registry.refs import LIVE, ImportedName, Ref, RefPath, check_name, parse_ref
from app.registry.schemas import ModelOut
from models.export.document import export_json, import_json
from models.model import Model

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])


@router.get(
    "/{ref}/export",
    summary="Export a version, with its preprocessing, as JSON, SQL, ONNX or a scorecard",
    response_class=Response,
    responses=EXPORT_RESPONSES,
)
def export_model(ref: RefPath, options: Annotated[ExportOptions, Query()], database: DatabaseDep) -> Response:
    """SQL and ONNX take models of numbers and categories without a kernel; others are a 409.

    A scorecard needs `points`, and only steps or categories.
    """
    wanted = parse_ref(ref)
    with database.read() as session:
        number, model = lookup.load(session, wanted)
    content, media_type = render(model, wanted.name, options)
    ending = "csv" if options.format == "scorecard" else options.format
    disposition = f'attachment; filename="{wanted.name}-{number}.{ending}"'
    return Response(content, media_type=media_type, headers={"Content-Disposition": disposition})


def render(model: Model[Any], name: str, options: ExportOptions) -> tuple[bytes | str, str]:
    if options.reasons and options.format != "sql":
        raise Problem(422, "unused_param", '"reasons" is for format=sql. Leave it out.')
    # sqlglot, onnx and polars are loaded only when asked for, to keep the process small.
    if options.format == "sql":
        from models.export.sql import export_sql

        return export_sql(
            model, options.dialect, options.table, options.keep, options.reasons or 0
        ), "text/plain"
    if options.format == "scorecard":
        from app.exchange.scorecard import export_scorecard

        return export_scorecard(model), "text/csv"
    if options.format == "onnx":
        from models.export.onnx_graph import export_onnx

        return export_onnx(model, name), "application/octet-stream"
    return export_json(model), "application/json"


@router.post(
    "/{name}/import",
    status_code=201,
    summary="Import a JSON export as a new version",
    openapi_extra=IMPORT_BODY,
)
async def import_model(
    name: ImportedName,
    request: Request,
    database: DatabaseDep,
    promote: Annotated[bool, Query(description="Move the alias `live` to it.")] = True,
) -> ModelOut:
    check_name(name)
    return await run_in_threadpool(_store, database, name, await request.body(), promote)


def _store(database: Database, name: str, document: bytes, promote: bool) -> ModelOut:
    version = publishing.draft(import_json(document), "import")
    with database.write() as session:
        number = publishing.publish(session, name, version, LIVE if promote else None)
        try:
            return views.model_out(session, Ref(name, number))
        except pydantic.ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise Problem(
                422, "invalid_export", f'The export\'s "{field}" is not as Plainfit writes it.'
            ) from error
