import asyncio
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from app.access.scopes import CAN_TRAIN
from app.feedback.learning import Lesson
from app.feedback.schemas import FeedbackRequest, Learned
from app.http.idempotency import Idempotency, IdempotencyDep
from app.process.runtime import Runtime, provided
from app.registry.refs import RefPath, parse_ref

router = APIRouter(prefix="/v1/models", tags=["Feedback"], dependencies=[CAN_TRAIN])


class Turns:
    """Calls for one model wait here, where they hold neither a thread nor a database connection."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, ref: str, body: FeedbackRequest, once: Idempotency, *, forget: bool) -> Learned:
        lesson = Lesson(self._runtime, parse_ref(ref), body, forget)
        async with self.turn(lesson.ref.name):
            return await run_in_threadpool(lesson.apply, once)

    def turn(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())


TurnsDep = Annotated[Turns, provided(Turns)]


@router.post("/{ref}/learn", summary="Learn rows at once, as a new version")
async def learn(ref: RefPath, body: FeedbackRequest, turns: TurnsDep, once: IdempotencyDep) -> Learned:
    """The alias in `ref` moves to the new version; a numbered `ref` moves none. It needs no dataset."""
    return await turns.take(ref, body, once, forget=False)


@router.post("/{ref}/forget", summary="Take rows back out, as a new version")
async def forget(ref: RefPath, body: FeedbackRequest, turns: TurnsDep, once: IdempotencyDep) -> Learned:
    """Send the rows as they were trained on or learned. Rows that cannot have been are a 422."""
    return await turns.take(ref, body, once, forget=True)
