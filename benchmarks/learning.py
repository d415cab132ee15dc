"""How long it takes to learn one message, after few and after many learned rows, and to refit instead.

    python benchmarks/learning.py path/to/SMSSpamCollection

Every time is that of one HTTP call to a real service on SQLite, until the new version is durable and live.
"""

import argparse
import csv
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from tests.support.service import Service, body_of

COLUMNS = ["label", "message"]
LEARNED_ROWS = (5_000, 500_000)
ROWS_A_CALL = 50_000
ROUNDS, LEARNS_A_ROUND = 10, 20


def learn(api: Service, name: str, rows: list[list[str]]) -> None:
    body_of(api.http.post(f"/v1/models/{name}/learn", json={"columns": COLUMNS, "rows": rows}))


def train(api: Service, name: str, dataset: dict[str, object], **fields: object) -> None:
    job = body_of(api.submit(dataset, "label", "naive_bayes", name, wait=600, **fields))
    if job["status"] != "succeeded":
        raise RuntimeError(job)


def measure(api: Service, messages: list[list[str]]) -> dict[str, list[float]]:
    draw, sms = random.Random(0), api.upload(pd.DataFrame(messages, columns=COLUMNS))
    learns: dict[str, Callable[[list[list[str]]], None]] = {}
    refits = {f"refit on {len(messages):,} rows, with 5 folds": partial(train, api, "refit", sms)}
    for count in (0, *LEARNED_ROWS):
        # Drawn from the training messages, so the vocabulary stays the same.
        name, learned = f"after-{count}", draw.choices(messages, k=count)
        everything = api.upload(pd.DataFrame(messages + learned, columns=COLUMNS), types="message:text")
        refit = partial(train, api, "refit", everything, validation="none")
        refits[f"refit on {len(messages) + count:,} rows, no validation"] = refit
        if count:
            train(api, name, sms)
            for start in range(0, count, ROWS_A_CALL):
                learn(api, name, learned[start : start + ROWS_A_CALL])
            # A model in use is in the cache, which loads each new version before the call is answered.
            api.predict(name, [{"message": "hello"}])
            learns[f"learn one message after {count:,} learned rows"] = partial(learn, api, name)

    times = defaultdict(list)
    for _ in range(ROUNDS):
        for message in draw.choices(messages, k=LEARNS_A_ROUND):
            for title, learn_rows in draw.sample(list(learns.items()), len(learns)):
                times[title].append(timed(partial(learn_rows, [message])))
        for title, refit in refits.items():
            times[title].append(timed(refit))
    return times


def timed(call: Callable[[], None]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("messages", type=Path, help="the SMS Spam Collection: a label, a tab and a message")
    with parser.parse_args().messages.open(encoding="utf-8") as file:
        messages = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    with tempfile.TemporaryDirectory() as folder:
        api = Service(Path(folder))
        try:
            times = measure(api.start(), messages)
        finally:
            api.kill()
    print("| Call | Median, ms | Quartiles, ms | Calls |\n|---|---|---|---|")
    for title, seconds in sorted(times.items()):
        low, median, high = (1000 * value for value in statistics.quantiles(seconds, n=4))
        print(f"| {title} | {median:.1f} | {low:.1f}–{high:.1f} | {len(seconds)} |")


if __name__ == "__main__":
    main()
