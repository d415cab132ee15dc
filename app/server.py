"""Listening: one HTTP process, or several on one socket."""

import shutil
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import structlog
import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from app.access.guard import is_loopback
from app.access.keys import create_first_key
from app.db.migrate import migrate
from app.http.connections import GatheringProtocol
from app.jobs.duties import Duties
from app.jobs.worker import Worker
from app.main import create_app
from app.operations.traffic import Traffic
from app.process.heap import keep_freed
from app.process.lifetime import die_with_parent
from app.process.logs import configure_logs
from app.process.runtime import Runtime
from app.service import begin
from app.settings import Settings

_FREED_MB_KEPT = 8
log = structlog.get_logger()


def serve(runtime: Runtime, host: str, port: int, workers: int, duties: Duties | None) -> None:
    keep_freed(_FREED_MB_KEPT)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Connections wait in the backlog until the application, and with it the key check, is up.
    with socket.create_server((host, port), family=family) as listener, ExitStack() as stack:
        require_key_beyond_loopback(runtime, host)
        begin(runtime)
        if duties:
            stack.enter_context(Worker(runtime, duties))
        port = listener.getsockname()[1]
        address = f"[{host}]" if ":" in host else host
        log.info("serving", url=f"http://{address}:{port}{runtime.settings.url_prefix}", workers=workers)
        if workers == 1:
            uvicorn.Server(_uvicorn(runtime.settings, partial(create_app, runtime))).run([listener])
        else:
            metrics = stack.enter_context(_metrics_folder(runtime, port))
            factory = partial(_create_child_app, runtime.settings, metrics)
            supervisor = Multiprocess(_uvicorn(runtime.settings, factory, workers), [listener])
            supervisor.should_exit = runtime.stopping
            supervisor.run()
    log.info("stopped")


def require_key_beyond_loopback(runtime: Runtime, host: str) -> None:
    if is_loopback(host) or runtime.settings.api_key:
        return
    if made := create_first_key(runtime.database):
        # Not through the log, which blanks keys.
        print(f"{host} is open to others, so a key is needed. This admin key is shown once:\n{made.key}")
        sys.stdout.flush()


def _create_child_app(settings: Settings, metrics: Path) -> ASGIApp:
    die_with_parent()
    keep_freed(_FREED_MB_KEPT)
    configure_logs(settings)
    runtime = Runtime(settings)
    runtime.start_thread(runtime.database.changes.watch)
    runtime.state(Traffic).share_through(metrics)
    migrate(runtime.database, patience=float("inf"))  # A replacement that starts in an outage waits it out.
    return create_app(runtime)


@contextmanager
def _metrics_folder(runtime: Runtime, port: int) -> Iterator[Path]:
    """Named after the listener, so that the next start clears what a killed service left."""
    folder = runtime.settings.data_dir / "metrics" / f"{socket.gethostname()}-{port}"
    shutil.rmtree(folder, ignore_errors=True)
    with runtime.database.room():
        folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _uvicorn(settings: Settings, factory: Callable[[], ASGIApp], workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        lifespan="on",
        http=GatheringProtocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than a proxy's usual 60 s, so that the proxy closes first.
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
    )
