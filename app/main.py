"""The HTTP application: CORS, then the gateway, then the fast path of predictions, then the router."""

import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Match
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from app.abilities.routes import router as abilities
from app.access.guard import Guard
from app.access.routes import router as keys
from app.batch.routes import router as batch
from app.console.routes import Assets
from app.console.routes import router as console
from app.datasets.readers import Readers
from app.datasets.routes import router as datasets
from app.errors import as_problem
from app.exchange.routes import router as exchange
from app.feedback.routes import router as feedback
from app.http.bodies import JsonBodies
from app.http.gateway import Gateway
from app.http.openapi import CONSOLE_ASSETS, DOCS_ASSETS, FAILURE_RESPONSES, complete_document
from app.inspection.drivers import router as drivers
from app.inspection.parameters import router as parameters
from app.inspection.routes import router as inspection
from app.jobs.routes import router as jobs
from app.monitoring.prometheus import ModelMetrics
from app.monitoring.routes import router as monitoring
from app.operations.metrics import Metrics
from app.operations.routes import router as operations
from app.operations.traffic import Traffic
from app.process.runtime import Runtime
from app.registry.routes import router as registry
from app.releasing.routes import router as releasing
from app.report.routes import router as report
from app.serving.fast import FastPath
from app.serving.offloading import Offloading
from app.serving.routes import router as serving
from app.serving.watching import Watcher
from app.settings import Settings
from app.training.catalog import router as catalog
from app.training.routes import router as training
from app.training.uses import router as uses

ROUTERS = [
    datasets,
    uses,
    training,
    catalog,
    registry,
    abilities,
    parameters,
    drivers,
    inspection,
    exchange,
    report,
    serving,
    feedback,
    monitoring,
    releasing,
    batch,
    jobs,
    keys,
    operations,
    console,
]
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")
# A request needs the interpreter's lock many times, and waits this long each time that a thread is busy.
_SWITCH_SECONDS = 0.0005


def create_app(runtime: Runtime) -> ASGIApp:
    settings = runtime.settings
    api = create_api(runtime)
    router = Offloading(runtime, routing(api, settings))
    authenticate, count = runtime.state(Guard).authenticate, runtime.state(Traffic).count
    runtime.state(Metrics).others.append(ModelMetrics(runtime))
    gateway = Gateway(settings, FastPath(runtime, router), api, authenticate, count)
    if not settings.cors_origins:
        return gateway
    return CORSMiddleware(
        gateway,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Content-Disposition", "Location", "Plainfit-Warning", "Retry-After", "X-Request-Id"],
    )


def create_api(runtime: Runtime) -> FastAPI:
    api = FastAPIOffline(
        title="Plainfit",
        summary="Upload a table, train an explainable model, call its /predict.",
        version=version("plainfit"),
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses=FAILURE_RESPONSES,
        exception_handlers=dict.fromkeys((Exception, HTTPException, RequestValidationError), _refuse),
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
    )
    api.state.runtime = runtime
    for router in ROUTERS:
        api.include_router(router)
    api.mount(CONSOLE_ASSETS, Assets())
    complete_document(api)
    return api


def routing(api: FastAPI, settings: Settings) -> ASGIApp:
    return JsonBodies(_under_prefix(api, settings.url_prefix), settings)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        error.headers = {"Allow": ", ".join(_allowed(request))}
    return as_problem(error).response(request.scope["path"].removeprefix(request.scope["root_path"]))


def _allowed(request: Request) -> list[str]:
    """The router names the methods of only the first route with this path."""
    if isinstance(request.scope.get("endpoint"), StaticFiles):
        return ["GET", "HEAD"]
    return [
        method
        for method in _METHODS
        if any(
            route.matches({**request.scope, "method": method})[0] is Match.FULL
            for route in request.app.routes
        )
    ]


def _under_prefix(api: FastAPI, prefix: str) -> ASGIApp:
    """Starlette makes its links from a path that includes the prefix."""

    async def prefixed(scope: Scope, receive: Receive, send: Send) -> None:
        scope["root_path"], scope["path"] = prefix, prefix + scope["path"]
        await api(scope, receive, send)

    return prefixed


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    runtime: Runtime = api.state.runtime
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        _also_set(runtime.stopping, stop_signal)
    runtime.state(Readers)  # Warm by the time of the first upload.
    if runtime.stopping.is_set():  # The signal came before uvicorn was listening for it.
        signal.raise_signal(signal.SIGTERM)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # Collections would otherwise walk every imported module, in the middle of a request.
    yield
    runtime.state(Watcher).flush()


def _also_set(stopping: threading.Event, stop_signal: signal.Signals) -> None:
    """uvicorn waits for open requests before it tells the application, and some of them wait on a job."""
    drain = signal.getsignal(stop_signal)

    def handle(number: int, _frame: object) -> None:
        stopping.set()
        if callable(drain):
            drain(number, None)

    signal.signal(stop_signal, handle)
