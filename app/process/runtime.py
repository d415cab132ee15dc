"""What one process shares among its requests or jobs, and the dependencies that hand it to routes."""

import threading
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

from fastapi import Depends, Request

from app.db.database import Database
from app.settings import Settings

State = TypeVar("State")


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.stopping = threading.Event()
        self._states: dict[object, object] = {}
        self._building = threading.RLock()

    def state(self, build: Callable[["Runtime"], State]) -> State:
        """A feature's own state, built once in each process."""
        if build not in self._states:
            with self._building:
                if build not in self._states:
                    self._states[build] = build(self)
        return cast(State, self._states[build])

    def start_thread(self, loop: Callable[[threading.Event], None]) -> None:
        """Run `loop` in the background. It returns when the event that it is given is set."""
        threading.Thread(target=loop, args=(self.stopping,), name=loop.__qualname__, daemon=True).start()


# Dependencies are coroutines because FastAPI sends a plain function to a thread.
async def _runtime(request: Request) -> Runtime:
    return cast(Runtime, request.app.state.runtime)


RuntimeDep = Annotated[Runtime, Depends(_runtime)]


def provided(build: Callable[[Runtime], object]) -> Any:
    """A dependency on `runtime.state(build)`."""

    async def state(runtime: RuntimeDep) -> object:
        return runtime.state(build)

    return Depends(state)


SettingsDep = Annotated[Settings, provided(lambda runtime: runtime.settings)]
DatabaseDep = Annotated[Database, provided(lambda runtime: runtime.database)]
