"""An upload, from its first byte to its row in the database."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from app.datasets.claims import Claim, discard, mark, unmark
from app.datasets.dataset import Dataset
from app.datasets.limits import TooLarge
from app.datasets.options import UploadOptions
from app.datasets.readers import Readers
from app.datasets.receiving import Received, receive
from app.datasets.records import register
from app.datasets.storage import storage_of
from app.errors import Fault, Problem, is_disk_full
from app.runtime import Runtime


async def upload(request: Request, options: UploadOptions, runtime: Runtime) -> Dataset:
    claim = await run_in_threadpool(Claim, runtime.settings)
    try:
        path = claim.folder / "upload"
        options = _completed(options, await receive(request, path, runtime.settings))
        storage = storage_of(runtime.settings)
        await run_in_threadpool(mark, storage, claim.id)
        try:
            dataset = await runtime.state(Readers).run("ingest", claim.id, path, options)
        except Exception:
            await run_in_threadpool(discard, storage, claim.id)
            raise
        return await run_in_threadpool(_publish, runtime, dataset)
    except TooLarge as error:
        fault = Fault(row=error.row, column=error.column, message=error.message)
        raise Problem(413, error.code, error.message, [fault]) from error
    finally:
        await run_in_threadpool(claim.release)


def _completed(options: UploadOptions, received: Received) -> UploadOptions:
    try:
        given = {"name": received.stem} | received.fields | options.model_dump(exclude_none=True)
        return UploadOptions.model_validate(given)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from error


def _publish(runtime: Runtime, dataset: Dataset) -> Dataset:
    storage, committing = storage_of(runtime.settings), False
    try:
        with runtime.database.write() as session:
            registered = register(session, dataset)
            committing = True
    except Exception as error:
        # A commit whose answer was lost may have taken effect: the sweep finds out later.
        if not committing or is_disk_full(error):
            discard(storage, dataset.id)
        raise
    unmark(storage, dataset.id)
    return registered
