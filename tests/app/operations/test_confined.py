"""On file systems that are read-only or full. Each is mounted where only the test's processes see it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.processes import ROOT, Process, eventually
from tests.support.service import Service, body_of, problem_of

PRIVATELY = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
KEY = "a-key-for-this-test"
LINE = "x,y\n1,2\n2,4\n4,8\n"
FIT = {"target": "y", "algorithm": "linear_regression", "validation": "none"}
# A copy of the whole tree in which only the data folder and the kernel's own folders can be written.
LOCK_DOWN = """
root=$0 data=$1; shift
mount --rbind / "$root"
findmnt --submounts --raw --noheadings --output TARGET "$root" | grep -Ev "^$root/(dev|proc|sys)" |
  while read -r mounted; do mount -o remount,bind,ro "$mounted" || true; done
mount --bind "$data" "$root$data"
exec unshare --map-user=54321 --map-group=54321 --root="$root" --wd=/ env -u HOME -u NUMBA_CACHE_DIR "$@"
"""


@pytest.fixture(autouse=True)
def _can_mount(tmp_path):
    trial = [*PRIVATELY, 'mount -t tmpfs tmpfs "$0"', tmp_path]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this system lets no process mount a private file system")


def test_an_unknown_user_needs_to_write_only_the_data_folder(tmp_path):
    api = Service(tmp_path)
    for folder in (api.data_dir, tmp_path / "root"):
        folder.mkdir()
    api.command = [*PRIVATELY, LOCK_DOWN, tmp_path / "root", api.data_dir, *api.command]
    try:
        api.start()
        for folder in (ROOT / "models", Path.home(), tempfile.gettempdir()):
            assert not os.access(f"/proc/{api.process.pid}/root{folder}", os.W_OK)
        notes = api.upload("note,y\n" + "very good,a\nlate and broken,b\n" * 5, types="note:text")
        ref = api.train(notes, "y", "perceptron", validation="none")
        assert [row["prediction"] for row in api.predict(ref, [{"note": "good"}, {"note": "late"}])] == list(
            "ab"
        )
        assert api.http.get(f"/v1/datasets/{notes['id']}/download?format=parquet").content[:4] == b"PAR1"
    finally:
        api.kill()


@pytest.fixture
def on_a_small_disk(tmp_path):
    """A server whose data folder is a file system of 8 MB that outlasts it, and a path into that folder."""
    api = Service(tmp_path, api_key=KEY)
    api.data_dir.mkdir()
    script = 'mount -t tmpfs -o size=8m tmpfs "$0"; echo mounted; exec sleep infinity'
    holder = Process([*PRIVATELY, script, api.data_dir], tmp_path / "mount.log", {}).launch()
    pid = holder.process.pid
    api.command = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials", *api.command]
    try:
        eventually(lambda: "mounted" in holder.log())
        yield api.start(), Path(f"/proc/{pid}/root{api.data_dir}")
    finally:
        api.kill()
        holder.kill()


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))
    assert shutil.disk_usage(disk).free == 0


def test_a_disk_that_others_fill_refuses_writes_but_no_deletion(on_a_small_disk):
    api, disk = on_a_small_disk
    kept, *spare = (api.upload(LINE) for _ in range(3))
    for name in ("line", "line", "spare"):
        api.train(kept, name=name, **FIT)
    key = body_of(api.http.post("/v1/keys", json={"name": "leaked", "scope": "predict"}), 201)
    job = api.get("/v1/jobs")["items"][0]

    fill(disk)
    for refused in (api.send(LINE), api.send(LINE * 10_000)):
        assert problem_of(refused, 507)["code"] == "disk_full"
    assert api.predict("line", [{"x": 5}])[0]["prediction"] == approx(10)

    def delete(*paths):
        for path in paths:
            fill(disk)
            assert api.http.delete(f"/v1/{path}").status_code == 204, path

    delete(f"datasets/{spare[0]['id']}", f"keys/{key['id']}", f"jobs/{job['id']}", "models/line@1")
    fill(disk)
    assert problem_of(api.submit(kept, **FIT), 507)["code"] == "disk_full"
    assert api.stop() == 0
    fill(disk)
    api.start()
    delete(f"datasets/{spare[1]['id']}", "models/spare/aliases/live", "models/spare")

    (disk / "filler").unlink()
    assert api.train(kept, name="line", **FIT) == "line@3"
    assert [len(api.get(f"/v1/{kind}")["items"]) for kind in ("datasets", "models", "jobs")] == [1, 1, 3]


def test_deleting_models_that_filled_the_disk_makes_room_for_a_dataset(on_a_small_disk):
    api, _ = on_a_small_disk
    rng = np.random.default_rng(0)
    ref = api.train(pd.DataFrame(rng.normal(size=(200, 80))).add_prefix("x").assign(y=range(200)), **FIT)
    export = api.http.get(f"/v1/models/{ref}/export").content
    statuses = [api.http.post("/v1/models/copy/import", content=export).status_code]
    while statuses[-1] == 201:
        statuses.append(api.http.post("/v1/models/copy/import", content=export).status_code)
    assert (len(statuses) > 5, statuses[-1]) == (True, 507)

    table = pd.DataFrame({"x": rng.normal(size=50_000)})
    assert api.send(table).status_code == 507
    assert api.http.delete("/v1/models/copy").status_code == 204
    assert api.upload(table)["rows"] == 50_000
