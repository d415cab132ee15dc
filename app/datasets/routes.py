from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from sqlalchemy import false, select

from app.access.scopes import CAN_TRAIN
from app.datasets.claims import Claim, discard, mark, unmark
from app.datasets.options import RereadOptions, UploadOptions
from app.datasets.readers import ReadersDep
from app.datasets.records import Dataset, dataset_of, find_dataset, unregister, unused_folders
from app.datasets.schemas import DatasetOut, DatasetRows
from app.datasets.storage import storage_of
from app.datasets.tables import DatasetRow
from app.datasets.uploading import reread, upload
from app.errors import is_disk_full
from app.http import examples
from app.http.paging import Page, PagingDep
from app.process.runtime import DatabaseDep, Runtime, RuntimeDep, SettingsDep

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"], dependencies=[CAN_TRAIN])

_PARQUET = "application/vnd.apache.parquet"
_MOST_CELLS_A_PAGE = 2_000_000
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
_UPLOAD_BODY = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": examples.TABLE},
        "multipart/form-data": {"schema": _FORM},
        "application/octet-stream": {"schema": _FILE},
    },
}
_DOWNLOADS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}, _PARQUET: {"schema": _FILE}}}
}


def _named_dataset(
    dataset: Annotated[str, Path(description="An id, or a name's newest upload.", examples=[examples.NAME])],
    database: DatabaseDep,
) -> Dataset:
    with database.read() as session:
        return find_dataset(session, dataset)


async def _scratch(settings: SettingsDep) -> AsyncIterator[Claim]:
    with Claim(settings) as claim:
        yield claim


NamedDataset = Annotated[Dataset, Depends(_named_dataset)]


@router.post("", status_code=201, summary="Upload a table", openapi_extra={"requestBody": _UPLOAD_BODY})
async def upload_dataset(
    request: Request, options: Annotated[UploadOptions, Query()], runtime: RuntimeDep, response: Response
) -> DatasetOut:
    """Delimited text, xlsx, Parquet, JSON or JSON Lines, gzipped or not. No option is needed."""
    return _created(await upload(request, options, runtime), runtime, response)


@router.post("/{dataset}/reread", status_code=201, summary="Read a dataset's files again, with other options")
async def reread_dataset(
    found: NamedDataset, options: Annotated[RereadOptions, Query()], runtime: RuntimeDep, response: Response
) -> DatasetOut:
    """Gives a new dataset. `types` merges with the earlier ones, and any other option replaces the old."""
    return _created(await reread(options, runtime, found), runtime, response)


@router.post(
    "/{dataset}/append",
    status_code=201,
    summary="Add a file's rows",
    openapi_extra={"requestBody": _UPLOAD_BODY},
)
async def append_to_dataset(
    request: Request,
    found: NamedDataset,
    options: Annotated[UploadOptions, Query()],
    runtime: RuntimeDep,
    response: Response,
) -> DatasetOut:
    """Gives a new dataset of the same name: the old rows, then the new ones, read by the old one's rules."""
    return _created(await upload(request, options, runtime, found), runtime, response)


def _created(dataset: Dataset, runtime: Runtime, response: Response) -> DatasetOut:
    response.headers["Location"] = f"{runtime.settings.url_prefix}{router.prefix}/{dataset.id}"
    return DatasetOut.of(dataset)


@router.get("", summary="List the datasets, newest first")
def list_datasets(database: DatabaseDep, paging: PagingDep, name: str | None = None) -> Page[DatasetOut]:
    query = select(DatasetRow)
    if name is not None:
        query = query.where(DatasetRow.name == name if name.isprintable() else false())
    with database.read() as session:
        order = DatasetRow.created_at, DatasetRow.id
        rows, cursor = paging.fetch(session, query, *order, descending=True)
    return Page(items=[DatasetOut.of(dataset_of(row)) for row in rows], next=cursor)


@router.get("/{dataset}", summary="Describe a dataset and its columns")
def get_dataset(found: NamedDataset) -> DatasetOut:
    return DatasetOut.of(found)


@router.get("/{dataset}/rows", summary="Read a dataset's rows", response_model=DatasetRows)
async def get_rows(
    found: NamedDataset,
    readers: ReadersDep,
    offset: Annotated[int, Query(ge=0, description="The rows to pass over.")] = 0,
    limit: Annotated[int, Query(ge=1, le=100_000, description="The most rows on a page.")] = 100,
) -> Response:
    start = min(offset, found.rows)
    stop = start + min(limit, max(_MOST_CELLS_A_PAGE // len(found.columns), 1))
    return Response(await readers.run("rows", found, start, stop), media_type="application/json")


@router.get(
    "/{dataset}/download", summary="Download a dataset", response_class=Response, responses=_DOWNLOADS
)
async def download_dataset(
    found: NamedDataset,
    readers: ReadersDep,
    scratch: Annotated[Claim, Depends(_scratch)],
    format: Literal["csv", "parquet"] = "csv",
) -> Response:
    """The table as it was read. In CSV, text that a spreadsheet would run gets a leading `'`."""
    filename = f"{found.name}.{format}"
    if format == "parquet":
        await readers.run("parquet", found, scratch.folder / "download")
        return FileResponse(scratch.folder / "download", media_type=_PARQUET, filename=filename)

    async def parts(first: bytes) -> AsyncIterator[bytes]:
        yield first
        for part in range(1, len(found.parts)):
            yield await readers.run("csv", found, part)

    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(filename)}"}
    return StreamingResponse(parts(await readers.run("csv", found, 0)), 200, headers, "text/csv")


@router.delete("/{dataset}", status_code=204, summary="Delete a dataset; its models keep serving")
def delete_dataset(found: NamedDataset, runtime: RuntimeDep) -> None:
    storage = storage_of(runtime.settings)
    with runtime.database.read() as session:
        marked = unused_folders(session, found)
    try:
        for folder in marked:
            mark(storage, folder)
    except OSError as error:
        if not is_disk_full(error):  # deleting is the way out of that
            raise
    with runtime.database.write(urgent=True) as session:
        unused = unregister(session, found)
    for folder in marked | unused:
        (discard if folder in unused else unmark)(storage, folder)
