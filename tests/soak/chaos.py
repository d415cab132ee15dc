"""Two API processes and two workers on one Postgres, and the faults that befall them."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.soak.users import Users
from tests.support.processes import PLAINFIT, Process, eventually
from tests.support.service import Service


def soak(postgres, folder, kills, restarts, seed):
    """Gives counts of what was done. Fails if anything acknowledged is lost, doubled or wrong."""
    settings = {"database_url": postgres.new_database(), "data_dir": folder / "data"}
    settings |= {"job_lease_seconds": 4, "job_processes": 1}
    apis = [Service(folder, "--no-jobs", **settings) for _ in range(2)]
    workers = [Process([PLAINFIT, "worker"], folder / f"worker-{n}.log", settings) for n in range(2)]
    try:
        for process in (*apis, *workers):
            process.launch()
        users = Users([api.await_ready() for api in apis], seed)
        with ThreadPoolExecutor(len(users.habits)) as pool:
            running = [pool.submit(users.keep_doing, habit) for habit in users.habits]
            try:
                faults = inflict(random.Random(seed), postgres, [*apis, *workers], kills, restarts)
            finally:
                users.stopping.set()
        for user in running:
            user.result()
        counts = users.audit() + faults
        # A worker sweeps as it starts.
        workers[0].stop()
        workers[0].launch()
        eventually(lambda: {path.name for path in (folder / "data" / "datasets").iterdir()} == users.listed())
        return counts
    finally:
        for process in (*apis, *workers):
            process.kill()


def inflict(chance, postgres, processes, kills, restarts):
    faults = ["kill"] * kills + ["database restart"] * restarts
    chance.shuffle(faults)
    for fault in faults:
        time.sleep(chance.uniform(0.5, 3))
        if fault == "kill":
            kill_one(chance, chance.choice(processes))
        else:
            postgres.stop()
            time.sleep(chance.uniform(0, 2))
            postgres.start()
    return Counter(f"{fault}s" for fault in faults)


def kill_one(chance, process):
    """A child is its parent's to replace. A parent is started again, as a supervisor would."""
    assert process.process.poll() is None, f"it ended by itself:\n{process.log()[-2000:]}"
    children = process.children()
    if children and chance.random() < 0.4:
        with suppress(psutil.NoSuchProcess):
            chance.choice(children).kill()
    else:
        process.process.kill()
        process.process.wait()
        process.launch()
