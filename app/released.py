"""Released names that nothing here uses any more. `models/released/table.py` leads to them."""

from starlette.types import ASGIApp

from app.access.guard import Guard
from app.http import gateway
from app.operations.traffic import Traffic
from app.process.runtime import Runtime


class Gateway(gateway.Gateway):
    def __init__(self, runtime: Runtime, app: ASGIApp, lifespan: ASGIApp) -> None:
        authenticate, count = runtime.state(Guard).authenticate, runtime.state(Traffic).count
        super().__init__(runtime.settings, app, lifespan, authenticate, count)
