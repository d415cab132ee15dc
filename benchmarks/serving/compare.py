"""Predictions a second, beside MLServer, FastAPI and a bare handler. Plainfit runs with a key and metrics."""

import json
import re
import sys
import tempfile
from argparse import Namespace
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from app.db.database import Database
from app.registry import lookup
from app.registry.publishing import draft, publish
from app.registry.refs import LIVE, parse_ref
from app.settings import Settings
from benchmarks import data
from benchmarks.environments import python_of, run_module
from benchmarks.report import at_least, at_most, figure, print_header, print_row, require_same
from benchmarks.serving.load import Call, Load, Server, load, serving
from tests.support.processes import PLAINFIT, free_port
from tests.support.service import Service

KEY = "a-key-for-the-benchmark-only"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
X, Y = data.classification(5000, 30)
NAMES = [f"feature_{at}" for at in range(30)]
BATCH = X[:1000].round(6)
MODELS = [f"churn-{number}" for number in range(1000)]


def run(options: Namespace) -> None:
    python_of("mlserver"), python_of("scikit-learn")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        bench.store_models(options.sms)
        print_header("Serving", "Plainfit", "Beside", "Its figure", "Ratio", "Target")
        for part in (bench.mlserver, bench.bare, bench.text, bench.many_models, bench.during_a_job):
            if re.search(options.only, part.__name__):
                part()


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.service = folder, Service(folder, api_key=KEY)
        self.row = self.call("churn", {"rows": [dict(zip(NAMES, BATCH[0].tolist(), strict=True))]})

    def call(self, model: str, body: Any) -> Call:
        return Call(self.service.port, [f"/v1/models/{model}/predict"], json.dumps(body).encode(), HEADERS)

    def plainfit(self, *arguments: str) -> AbstractContextManager[Server]:
        command = [PLAINFIT, "serve", "--port", self.service.port, *arguments]
        return serving(command, self.row, PLAINFIT_DATA_DIR=str(self.service.data_dir), PLAINFIT_API_KEY=KEY)

    def store_models(self, sms: Path | None) -> None:
        texts, spam = data.messages(5000, sms)
        self.message = sorted(texts, key=len)[len(texts) // 2]
        pl.DataFrame({"message": texts, "label": np.where(spam, "spam", "ham")}).write_csv(
            self.folder / "sms.csv"
        )
        api = self.service.start()
        try:
            table = pl.DataFrame(X, NAMES).with_columns(y=Y).write_csv()
            api.train(table, "y", "logistic_regression", name="churn", params={"l2": 0.5}, standardize=False)
            api.train(self.folder / "sms.csv", "label", "naive_bayes", name="spam")
        finally:
            api.stop()

    def mlserver(self) -> None:
        python, port, repository = python_of("mlserver"), free_port(), self.folder / "mlserver"
        repository.mkdir()
        run_module(python, "benchmarks.serving.mlserver_model", repository, port, free_port(), free_port())
        its_row, its_batch = (
            Call(port, ["/v2/models/churn/infer"], _tensor_json(x)) for x in (BATCH[:1], BATCH)
        )
        batch, binary = self.call("churn", {"columns": NAMES, "rows": BATCH.tolist()}), self.binary()
        command = [python.with_name("mlserver"), "start", repository]
        starts = [(_start(self.plainfit("--no-jobs")), _start(serving(command, its_row))) for _ in range(5)]
        our_start, its_start = np.median(starts, axis=0)
        with serving(command, its_row) as peer, self.plainfit("--no-jobs") as ours:
            expected = np.array(its_batch.json()["outputs"][0]["data"])[1::2]
            from_json = [answer["probabilities"]["1"] for answer in batch.json()["predictions"]]
            from_binary = np.frombuffer(binary.send().content[-16 * len(BATCH) :])[1::2]
            from_row = self.row.json()["predictions"][0]["probabilities"]["1"]
            for found in (np.array(from_json), from_binary, np.array([from_row])):
                require_same("MLServer", abs(found - expected[: len(found)]).max(), 1e-5)
            _compare("One row, requests/s", *load(self.row, its_row), "MLServer", 12)
            as_json, as_binary, its_json = load(batch, binary, its_batch)
            _compare("1,000-row JSON batches, rows/s", as_json, its_json, "MLServer", 1, 1000)
            _compare("1,000-row binary tensors, rows/s", as_binary, its_json, "MLServer's JSON", 5, 1000)
            _at_most("An HTTP process's memory, MB", ours.megabytes, "MLServer", peer.megabytes, 0.6)
        _at_most("Start to first prediction, s", our_start, "MLServer", its_start, 0.6)

    def binary(self) -> Call:
        tensor = {"name": "x", "shape": BATCH.shape, "datatype": "FP64"}
        inputs = [tensor | {"parameters": {"binary_data_size": BATCH.nbytes}}]
        outputs = [{"name": "probabilities", "parameters": {"binary_data": True}}]
        header = json.dumps({"inputs": inputs, "outputs": outputs}).encode()
        headers = HEADERS | {"Inference-Header-Content-Length": str(len(header))}
        return Call(self.service.port, ["/v2/models/churn/infer"], header + BATCH.tobytes(), headers)

    def bare(self) -> None:
        constant = replace(self.row, port=free_port())
        with serving(_uvicorn(sys.executable, "bare", constant.port), constant), self.plainfit("--no-jobs"):
            _compare("One row, requests/s", *load(self.row, constant), "a bare ASGI handler", 0.5)

    def text(self) -> None:
        ours = self.call("spam", {"rows": [{"message": self.message}]})
        peers = Call(free_port(), ["/predict"], json.dumps({"message": self.message}).encode())
        command = _uvicorn(python_of("scikit-learn"), "spam_pipeline", peers.port)
        with serving(command, peers, MESSAGES_CSV=str(self.folder / "sms.csv")), self.plainfit("--no-jobs"):
            spam = ours.json()["predictions"][0]["probabilities"]["spam"]
            require_same("The spam filter", abs(spam / peers.json()["probabilities"][1] - 1), 1e-6)
            _compare("One SMS message, requests/s", *load(ours, peers), "FastAPI and scikit-learn", 10)

    def many_models(self) -> None:
        any_model = replace(self.row, paths=[f"/v1/models/{name}/predict" for name in MODELS])
        with Database(Settings(data_dir=self.service.data_dir)).write() as session:
            _, model = lookup.load(session, parse_ref("churn"))
            for name in MODELS:
                publish(session, name, draft(model, "import"), LIVE)
        with self.plainfit("--no-jobs"):
            for path in any_model.paths:
                replace(self.row, paths=[path]).send()
            _compare("1,000 models at random, requests/s", *load(any_model, self.row), "one model", 0.8)

    def during_a_job(self) -> None:
        """The job shares the server's core."""
        api = self.service
        noise = pl.DataFrame(data.numbers(40_000, 10)[0]).with_columns(y=pl.int_range(40_000) % 2)
        with self.plainfit():
            api.train("x,y\n1,2\n2,4\n4,8\n", "y", "linear_regression", validation="none")
            (idle,) = load(self.row)
            job = api.submit(noise.write_csv(), "y", "svm", wait=0, params={"kernel": "rbf", "C": 100}).json()
            api.await_job(job, "running")
            (busy,) = load(self.row)
            if api.get(f"/v1/jobs/{job['id']}")["status"] != "running":
                raise SystemExit("The job ended before the load did.")
            api.http.post(f"/v1/jobs/{job['id']}/cancel")
        _at_most("p99 of one row while a job runs, ms", busy.p99_ms, "no job", idle.p99_ms, 3)


def _start(starting: AbstractContextManager[Server]) -> float:
    with starting as server:
        return server.seconds_to_ready


def _tensor_json(x: data.Array) -> bytes:
    tensor = {"name": "x", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}
    return json.dumps({"inputs": [tensor], "outputs": [{"name": "predict_proba"}]}).encode()


def _uvicorn(python: object, module: str, port: int) -> list[object]:
    quiet = ["--no-access-log", "--no-server-header", "--no-proxy-headers", "--lifespan=off"]
    return [
        python,
        "-m",
        "uvicorn",
        f"benchmarks.serving.{module}:app",
        "--host=127.0.0.1",
        "--port",
        port,
        *quiet,
    ]


def _compare(name: str, ours: Load, peers: Load, peer: str, target: float, rows: int = 1) -> None:
    ratio = at_least(ours.rate / peers.rate, target)
    print_row(name, figure(ours.rate * rows), peer, figure(peers.rate * rows), *ratio)


def _at_most(name: str, ours: float, peer: str, peers: float, target: float) -> None:
    print_row(name, figure(ours), peer, figure(peers), *at_most(ours / peers, target))
