"""An upload, from its first byte to its row in the database."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from app.datasets.claims import Claim, discard, mark, unmark
from app.datasets.dataset import Dataset
from app.datasets.limits import TooLarge
from app.datasets.options import RereadOptions, UploadOptions
from app.datasets.readers import Readers
from app.datasets.receiving import Received, receive
from app.datasets.records import register
from app.datasets.storage import storage_of
from app.errors import Fault, Problem, is_disk_full
from app.process.runtime import Runtime
from models.cells.values import quoted


async def upload(
    request: Request, options: UploadOptions, runtime: Runtime, parent: Dataset | None = None
) -> Dataset:
    """A file as a dataset of its own, or after the rows of `parent`."""
    async with _claimed(runtime) as claim:
        received = await receive(request, claim.folder / "upload", runtime.settings)
        options = _completed(options, received, parent.name if parent else received.stem)
        if parent is None:
            return await _make(runtime, claim, "ingest", options)
        if options.name != parent.name:
            detail = "An appended dataset keeps its name. Leave out name=, or reread it under another."
            raise Problem(422, "invalid_option", detail)
        return await _make(runtime, claim, "append", options, parent)


async def upload_written(write: Callable[[Path], UploadOptions], runtime: Runtime) -> Dataset:
    """A file that the service writes itself, in a thread. `write` gives the options to read it by."""
    async with _claimed(runtime) as claim:
        return await _make(runtime, claim, "ingest", await run_in_threadpool(write, claim.folder / "upload"))


async def reread(options: RereadOptions, runtime: Runtime, parent: Dataset) -> Dataset:
    if not parent.has_originals:
        detail = (
            f"The dataset {quoted(parent.name)} has no file to read again: a job made it, or its rows were "
            "stored by a release that kept none. Upload the file with these options."
        )
        raise Problem(409, "no_original", detail)
    async with _claimed(runtime) as claim:
        return await _make(runtime, claim, "reread", options, parent.untold() if options.fresh else parent)


@asynccontextmanager
async def _claimed(runtime: Runtime) -> AsyncIterator[Claim]:
    claim = await run_in_threadpool(Claim, runtime.settings)
    try:
        yield claim
    except TooLarge as error:
        fault = Fault(row=error.row, column=error.column, message=error.message)
        raise Problem(413, error.code, error.message, [fault]) from error
    finally:
        await run_in_threadpool(claim.release)


async def _make(runtime: Runtime, claim: Claim, task: str, *arguments: object) -> Dataset:
    storage = storage_of(runtime.settings)
    await run_in_threadpool(mark, storage, claim.id)
    try:
        dataset = await runtime.state(Readers).run(task, claim.id, claim.folder / "upload", *arguments)
    except Exception:
        await run_in_threadpool(discard, storage, claim.id)
        raise
    return await run_in_threadpool(_publish, runtime, dataset)


def _completed(options: UploadOptions, received: Received, name: str) -> UploadOptions:
    try:
        given = {"name": name} | received.fields | options.model_dump(exclude_none=True)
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
