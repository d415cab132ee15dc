"""Predictions a second, beside MLServer, FastAPI and a bare handler. Plainfit runs with a key and metrics."""

import json
import re
import sys
import tempfile
import timeit
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa

from app.db.database import Database
from app.registry import lookup
from app.registry.publishing import draft, publish
from app.registry.refs import LIVE, parse_ref
from app.serving.arrow.media import ARROW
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
ROW = dict(zip(NAMES, BATCH[0].tolist(), strict=True))
MODELS = [f"churn-{number}" for number in range(1000)]


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        bench.store_models(options.sms)
        print_header("Serving", "Plainfit", "Beside", "Its figure", "Ratio", "Target")
        for part in (
            *(bench.mlserver, bench.json_batches, bench.arrow_batches, bench.bare),
            *(bench.explain, bench.threshold, bench.top, bench.reasons, bench.naive_bayes),
            *(bench.text, bench.many_models, bench.during_a_job),
        ):
            if re.search(options.only, part.__name__):
                part()


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.service = folder, Service(folder, api_key=KEY)
        self.row = self.call("churn", {"rows": [ROW]})
        self.batch = self.call("churn", {"columns": NAMES, "rows": BATCH.tolist()})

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
            for algorithm in ("additive", "naive_bayes"):
                api.train(table, "y", algorithm, name=algorithm, validation="none")
            api.train(self.folder / "sms.csv", "label", "naive_bayes", name="spam")
        finally:
            api.stop()

    @cached_property
    def _mlserver(self) -> tuple[list[object], Call, Call]:
        """Its command, and its requests of one row and of the batch."""
        python, port, repository = python_of("mlserver"), free_port(), self.folder / "mlserver"
        repository.mkdir()
        run_module(python, "benchmarks.serving.mlserver_model", repository, port, free_port(), free_port())
        row, batch = (Call(port, ["/v2/models/churn/infer"], _tensor_json(x)) for x in (BATCH[:1], BATCH))
        return [python.with_name("mlserver"), "start", repository], row, batch

    @contextmanager
    def _beside_mlserver(self) -> Iterator[tuple[Server, Server]]:
        command, its_row, _ = self._mlserver
        with serving(command, its_row) as peer, self.plainfit("--no-jobs") as ours:
            yield ours, peer

    def _require_as_mlserver(self, probabilities: Any) -> None:
        expected = np.array(self._mlserver[2].json()["outputs"][0]["data"])[1::2]
        require_same("MLServer", abs(probabilities - expected[: len(probabilities)]).max(), 1e-5)

    def mlserver(self) -> None:
        (command, its_row, its_batch), binary = self._mlserver, self.binary()
        starts = [(_start(self.plainfit("--no-jobs")), _start(serving(command, its_row))) for _ in range(5)]
        our_start, its_start = np.median(starts, axis=0)
        with self._beside_mlserver() as (ours, peer):
            self._require_as_mlserver(_probabilities(self.row))
            self._require_as_mlserver(np.frombuffer(binary.send().content[-16 * len(BATCH) :])[1::2])
            _compare("One row, requests/s", *load(self.row, its_row), "MLServer", 12)
            # The JSON batches are there so that the memory is that of a process which has served them.
            _, as_binary, its_json = load(self.batch, binary, its_batch)
            _compare("1,000-row binary tensors, rows/s", as_binary, its_json, "MLServer's JSON", 5, 1000)
            _at_most("An HTTP process's memory, MB", ours.megabytes, "MLServer", peer.megabytes, 0.6)
        _at_most("Start to first prediction, s", our_start, "MLServer", its_start, 0.6)

    def json_batches(self) -> None:
        """Parsing alone is msgspec's decoding of the same body, in this process."""
        with self._beside_mlserver():
            self._require_as_mlserver(_probabilities(self.batch))
            ours, its = load(self.batch, self._mlserver[2])
        seconds = timeit.repeat(lambda: msgspec.json.decode(self.batch.body), number=300, repeat=3)
        parsing = Load(300 / float(np.median(seconds)), 0)
        _compare("1,000-row JSON batches, rows/s", ours, its, "MLServer", 2.5, 1000)
        _compare("1,000-row JSON batches, rows/s", ours, parsing, "parsing alone", 0.4, 1000)

    def arrow_batches(self) -> None:
        table, sink = pa.table(dict(zip(NAMES, BATCH.T, strict=True))), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        headers = HEADERS | {"Content-Type": ARROW, "Accept": ARROW}
        call = replace(self.row, body=sink.getvalue().to_pybytes(), headers=headers)
        with self._beside_mlserver():
            answers = pa.ipc.open_stream(call.send().content).read_all()
            self._require_as_mlserver(answers["probability_1"].to_numpy().reshape(len(BATCH)))
            _compare(
                "1,000-row Arrow batches, rows/s", *load(call, self._mlserver[2]), "MLServer's JSON", 15, 1000
            )

    def explain(self) -> None:
        self._option({"explain": True}, 0.5, "churn", "additive", "spam")

    def threshold(self) -> None:
        self._option({"threshold": 0.3}, 0.8, "churn")

    def top(self) -> None:
        self._option({"top": 1}, 0.8, "churn")

    def reasons(self) -> None:
        self._option({"reasons": 3}, 0.8, "churn", "additive")

    def _option(self, option: dict[str, Any], target: float, *models: str) -> None:
        with self.plainfit("--no-jobs"):
            for model in models:
                row = {"message": self.message} if model == "spam" else ROW
                self._require_as_in_a_batch(model, row, option)
                calls = (self.call(model, {"rows": [row], **own}) for own in (option, {}))
                what = {"churn": "One row", "additive": "One row, additive,", "spam": "One SMS message"}[
                    model
                ]
                _compare(f"{what} with `{next(iter(option))}`, requests/s", *load(*calls), "without", target)

    def naive_bayes(self) -> None:
        with self.plainfit("--no-jobs"):
            self._require_as_in_a_batch("naive_bayes", ROW, {})
            loads = load(self.call("naive_bayes", {"rows": [ROW]}), self.row)
            _compare("One row, Gaussian naive Bayes, requests/s", *loads, "logistic regression", 0.7)

    def _require_as_in_a_batch(self, model: str, row: dict[str, Any], option: dict[str, Any]) -> None:
        """One row and a hundred are scored by different code."""
        alone, among = (
            self.call(model, {"rows": [row] * n, **option}).json()["predictions"][0] for n in (1, 100)
        )
        require_same(f"One row of {model} and its batch", _gap(alone, among), 1e-9)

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


def _probabilities(call: Call) -> data.Array:
    return np.array([answer["probabilities"]["1"] for answer in call.json()["predictions"]])


def _gap(one: Any, other: Any) -> float:
    """The largest difference between the numbers of two answers. Infinite where anything else differs."""
    if isinstance(one, dict) and isinstance(other, dict):
        return _gap([*one, *one.values()], [*other, *other.values()])
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return max(map(_gap, one, other), default=0)
    return abs(one - other) if type(one) is type(other) is float else 0 if one == other else np.inf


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
