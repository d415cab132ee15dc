"""Limits, crashes and a disk that takes no more."""

import gzip
import io
import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import openpyxl
import pandas as pd
import polars as pl
import pytest

from app.datasets.claims import Claim, mark
from app.datasets.storage import part_key, storage_of
from app.datasets.sweeping import sweep
from app.datasets.writer import DatasetWriter
from app.errors import as_problem
from app.settings import Settings
from models.cells.column import Column
from tests.support.processes import eventually, has_ended
from tests.support.service import problem_of

LARGE = b"x,y\n" + b"1.5,a\n" * 8_000_000


def leftovers(service):
    return sorted(str(path.relative_to(service.data_dir)) for path in service.data_dir.glob("*/*"))


def reader_of(service):
    return next(child for child in service.children() if "app.datasets.reader_process" in child.cmdline())


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_limits(serve):
    service = serve("--no-jobs", max_upload_mb=0.1, max_columns=3, max_cell_length=20)
    limit, wide = int(0.1 * 2**20), pd.DataFrame([[1, 2, 3, 4]], columns=list("abcd"))
    full = (b"x,y\n" + b"1,2\n" * limit)[: limit - 1] + b"\n"
    refused = {
        "PLAINFIT_MAX_UPLOAD_MB": [
            full + b"\n",
            full * 30,
            gzip.compress(full + b"\n"),
            pd.DataFrame({"x": [1.5] * 20_000}).to_parquet(),
            pd.DataFrame({"x": pd.Categorical(["a" * 20] * 6000)}).to_parquet(),
            workbook([["x"], *[[1]] * 3000]),
        ],
        "PLAINFIT_MAX_COLUMNS": [
            wide,
            wide.to_parquet(),
            wide.to_json(orient="records"),
            workbook([list("abcd")]),
        ],
        "PLAINFIT_MAX_CELL_LENGTH": [f"x\n{'é' * 21}\n", f"{'x' * 21}\n1\n", f'[{{"x": "{"a" * 21}"}}]'],
    }
    for setting, uploads in refused.items():
        for upload in uploads:
            assert setting in problem_of(service.send(upload), 413)["detail"]
    endless = service.http.post("/v1/datasets", content=iter([full] * 30))
    assert problem_of(endless, 413)["code"] == "upload_too_large"
    assert leftovers(service) == []
    assert service.upload(full)["rows"] == limit // 4 - 1
    assert service.upload(f"a,b,c\n{'é' * 20},1,2\n")["rows"] == 1


def test_a_crash_keeps_what_was_acknowledged_and_nothing_else(serve, spawned_children):
    service = serve()
    kept = service.upload("x\n1\n")
    reader = reader_of(service)
    assert reader.nice() > os.nice(0) or reader.nice() == 19
    with ThreadPoolExecutor() as threads:
        upload = threads.submit(service.send, LARGE)
        eventually(lambda: len(list(service.data_dir.glob("datasets/*"))) == 2)
        service.process.kill()
        with pytest.raises(httpx.TransportError):
            upload.result()
    eventually(lambda: has_ended(reader))
    service.kill()
    time.sleep(1)
    service.start()
    eventually(lambda: leftovers(service) == [f"datasets/{kept['id']}"])
    assert service.get("/v1/datasets")["items"] == [kept]
    assert service.get(f"/v1/datasets/{kept['id']}/rows")["items"] == [{"x": 1}]


def test_a_reader_that_dies_or_cannot_write_leaves_nothing(serve, spawned_children):
    service = serve("--no-jobs")
    with ThreadPoolExecutor() as threads:
        upload = threads.submit(service.send, LARGE)
        eventually(lambda: list(service.data_dir.glob("datasets/*")))
        reader_of(service).kill()
        assert problem_of(upload.result(), 503)["code"] == "reader_stopped"
    assert leftovers(service) == []
    kept = service.upload("x\n1\n")
    reader_of(service).rlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    assert service.send(LARGE[:100_000]).is_server_error
    assert leftovers(service) == [f"datasets/{kept['id']}"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_told_and_leaves_nothing(tmp_path):
    def write():
        with DatasetWriter(Settings(data_dir=tmp_path), [Column(name="x", type="number")]) as writer:
            (claim,) = tmp_path.glob("scratch/*")
            part = tmp_path / part_key(claim.name, 0)
            part.parent.mkdir(parents=True)
            part.symlink_to("/dev/full")
            writer.write([pl.int_range(50_000, eager=True)])
            writer.finish("full")

    with pytest.raises(OSError, match="No space") as raised:
        write()
    assert as_problem(raised.value).status == 507
    assert list(tmp_path.glob("*/*")) == []


def test_the_sweep_spares_living_work_and_unmarked_files(open_runtime):
    runtime = open_runtime()
    storage, root = storage_of(runtime.settings), runtime.settings.data_dir
    with Claim(runtime.settings) as living:
        for dataset_id in (living.id, "of-another-database", "expired", "on-another-machine"):
            with storage.create(part_key(dataset_id, 0)):
                pass
        for dataset_id in (living.id, "expired", "on-another-machine"):
            mark(storage, dataset_id)
        for path in (living.folder, root / "unfinished" / "expired"):
            os.utime(path, (0, 0))
        sweep(runtime)
        assert living.folder.exists()
    assert {path.name for path in root.glob("datasets/*")} == {
        living.id,
        "of-another-database",
        "on-another-machine",
    }
