"""A niced process that does an HTTP process's work on files, one task at a time."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from app.process.heap import keep_freed
from app.process.starting import collector_paused
from models.notices import Refusal

_KEPT_MEGABYTES = 64


def _tasks() -> dict[str, Callable[..., object]]:
    from app.datasets import presenting
    from app.datasets.reading.deriving import append, reread
    from app.datasets.reading.ingest import ingest

    return {
        "ingest": ingest,
        "reread": reread,
        "append": append,
        "rows": presenting.rows_as_json,
        "csv": presenting.part_as_csv,
        "parquet": presenting.save_as_parquet,
    }


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(connection: Connection) -> None:
    # Before polars is loaded, because threads take their priority from the one that starts them.
    os.nice(10)
    keep_freed(_KEPT_MEGABYTES)
    # A signal to the whole group must not cut short the uploads that the parent is draining.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with collector_paused():
        tasks = _tasks()
    # Reading makes many objects that last, and few cycles.
    gc.set_threshold(100_000)
    while True:
        task, arguments = connection.recv()
        try:
            answer = True, tasks[task](*arguments)
        except (Refusal, OSError) as error:
            answer = False, error
        except BaseException:  # a panic in polars is no Exception
            answer = False, RuntimeError(traceback.format_exc())
        connection.send(answer)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main(Connection(int(sys.argv[1])))
