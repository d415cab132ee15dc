"""How long it takes to learn one message, after few and after many learned rows, and to refit instead.

Every time is that of one HTTP call to a real service on SQLite, until the new version is durable and live.
"""

import random
import sqlite3
import statistics
import tempfile
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.report import at_most, figure, print_header, print_row
from tests.support.service import Service, body_of

Rows = list[tuple[str, str]]

COLUMNS = ["label", "message"]
TRAINED, FEW, MANY = 5_000, 5_000, 500_000
ROWS_A_CALL = 50_000
ROUNDS, LEARNS_A_ROUND, CORRECTIONS = 8, 20, 19


def run(options: Namespace) -> None:
    texts, spam = data.messages(TRAINED, options.sms)
    messages = [("spam" if is_spam else "ham", text) for is_spam, text in zip(spam, texts, strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        api = Service(Path(scratch)).start()
        try:
            ms = _measure(api, messages)
            correction = options.data and _correct(api, options.data / "banking77")
        finally:
            api.stop()
    print_header("Learning one message", "ms", "Beside", "Its ms", "Ratio", "Target")
    # The two differ by noise alone, for which a tenth is allowed.
    _compare(MANY, ms["many"], f"after {FEW:,}", ms["few"], 1.1)
    _compare(FEW, ms["few"], f"training on the first {TRAINED:,} again", ms["refit"], 0.2)
    _compare(FEW, ms["few"], "the same without validation", ms["unvalidated"], 0.2)
    if correction:
        print()
        print_header("Correcting one ticket of banking77", "ms", "kB added", "Target")
        milliseconds, kilobytes = correction
        verdict = f"< 200 kB: {'met' if kilobytes < 200 else 'MISSED'}"
        print_row("Logistic regression on words and pairs", figure(milliseconds), figure(kilobytes), verdict)


def _correct(api: Service, folder: Path) -> tuple[float, float]:
    """The median time, and the mean growth of the database, over fewer calls than pruning begins at."""
    fields = {"params": {"l2": 0.01}, "ngrams": 2, "validation": "none"}
    api.train(api.upload(folder / "train.csv"), "category", "logistic_regression", name="desk", **fields)
    api.predict("desk", [{"text": "hello"}])
    rows, before = pl.read_csv(folder / "test.csv").sample(CORRECTIONS, seed=0).to_dicts(), _bytes_in_use(api)
    times = [
        _timed(lambda row=row: body_of(api.http.post("/v1/models/desk/learn", json={"rows": [row]})))
        for row in rows
    ]
    return 1000 * statistics.median(times), (_bytes_in_use(api) - before) / 1000 / CORRECTIONS


def _bytes_in_use(api: Service) -> int:
    with closing(sqlite3.connect(api.data_dir / "plainfit.db")) as database:
        pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(
            database.execute(f"SELECT (page_count - freelist_count) * page_size FROM {pages}").fetchone()[0]
        )


def _compare(learned: int, ours: float, beside: str, other: float, target: float) -> None:
    name = f"After {learned:,} learned rows"
    print_row(name, figure(ours), beside, figure(other), *at_most(ours / other, target))


def _measure(api: Service, messages: Rows) -> dict[str, float]:
    """Median milliseconds. The calls take turns, so that noise hits them alike."""
    draw = random.Random(0)
    dataset = api.upload(pl.DataFrame(messages, COLUMNS, orient="row").write_csv())
    for name, count in (("few", FEW), ("many", MANY)):
        _train(api, name, dataset)
        # Drawn from the training messages, so the vocabulary stays the same.
        for start in range(0, count, ROWS_A_CALL):
            _learn(api, name, draw.choices(messages, k=min(ROWS_A_CALL, count - start)))
        # A model in use is in the cache, which loads each new version before the call is answered.
        api.predict(name, [{"message": "hello"}])
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for message in draw.choices(messages, k=LEARNS_A_ROUND):
            for name in draw.sample(["few", "many"], 2):
                times[name].append(_timed(partial(_learn, api, name, [message])))
        times["refit"].append(_timed(partial(_train, api, "refit", dataset)))
        times["unvalidated"].append(_timed(partial(_train, api, "refit", dataset, validation="none")))
    return {name: 1000 * statistics.median(seconds) for name, seconds in times.items()}


def _learn(api: Service, name: str, rows: Rows) -> None:
    body_of(api.http.post(f"/v1/models/{name}/learn", json={"columns": COLUMNS, "rows": rows}))


def _train(api: Service, name: str, dataset: dict[str, object], **fields: object) -> None:
    job = body_of(api.submit(dataset, "label", "naive_bayes", name, **fields))
    if job["status"] != "succeeded":
        raise SystemExit(f"Training failed: {job}")


def _timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
