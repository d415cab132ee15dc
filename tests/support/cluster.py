"""A real Dask scheduler with worker processes, on loopback."""

import sys

from distributed import Client

from tests.support.processes import ForkedModule, Process, free_port

DASK = [sys.executable, "-m", "dask"]
QUIET = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, workers=2, forks=False):
        kind = ForkedModule if forks else Process
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        worker = [*DASK, "worker", self.address, "--nthreads=1", "--no-nanny", f"--local-directory={folder}"]
        self.scheduler = kind([*DASK, "scheduler", f"--port={port}", *QUIET], folder / "scheduler.log", {})
        self.workers = [kind([*worker, *QUIET], folder / f"worker-{n}.log", {}) for n in range(workers)]

    def __enter__(self):
        for process in (self.scheduler, *self.workers):
            process.launch()
        self.client = Client(self.address, timeout=60, set_as_default=False)
        self.client.wait_for_workers(len(self.workers), timeout=60)
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()

    def tasks_done(self):
        """By each worker."""
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())
