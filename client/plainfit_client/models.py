"""The routes of one model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal

from plainfit_client.answers import Label, Prediction, Version
from plainfit_client.arrow import MEDIA_TYPE, ArrowRows
from plainfit_client.datasets import UPLOAD_SECONDS, Data, Dataset, stored
from plainfit_client.errors import PlainfitError, Refused
from plainfit_client.jobs import Job
from plainfit_client.summary import as_html, as_text
from plainfit_client.tables import Row, Rows, Table, numbered, plain
from plainfit_client.transport import Transport, encode, path_of

# A day or a time, or either in ISO 8601.
Moment = date | str | None
_OUTCOMES_AT_ONCE = 10_000
# How a service that cannot read an Arrow stream refuses it. An older one takes it for JSON.
_NO_ARROW = ("invalid_arrow", "invalid_json", "request_too_deep")


class Model:
    """`ref` is `name` (whichever version is live at each call), `name@3` or `name@staging`."""

    def __init__(self, transport: Transport, ref: str) -> None:
        self._transport, self.ref, self.name = transport, ref, ref.partition("@")[0]

    def __repr__(self) -> str:
        try:
            return as_text(self.info())
        except PlainfitError as error:
            return f"Model({self.ref!r}): {error}"

    def _repr_html_(self) -> str | None:
        try:
            return as_html(self.info())
        except PlainfitError:
            return None

    def _path(self, *rest: str) -> str:
        return path_of("models", self.ref, *rest)

    def info(self) -> Version:
        return Version.of(self._transport.get(self._path()))

    def parameters(self, *, top: int | None = None) -> dict[str, Any]:
        """`top` keeps only so many of the weightiest terms of each class."""
        return dict(self._transport.get(self._path("parameters"), **({"top": top} if top else {})))

    def drivers(self) -> dict[str, Any]:
        """Each column's effect in probability or the target's units, and the most telling words."""
        return dict(self._transport.get(self._path("drivers")))

    def abilities(self, *, coverage: float | None = None) -> dict[str, Any]:
        """Which exports and options it takes, such as `onnx`, and `why_not` for the others."""
        return dict(self._transport.get(self._path("abilities"), **_given(coverage=coverage)))

    def versions(self) -> list[Version]:
        return [Version.of(one) for one in self._transport.pages(path_of("models", self.name, "versions"))]

    def predict(
        self,
        rows: Table | Row,
        *,
        explain: bool = False,
        threshold: float | None = None,
        coverage: float | None = None,
        batch_rows: int = 10_000,
        ids: Iterable[object] | None = None,
        top: int | None = None,
        abstain_below: float | None = None,
        on_error: Literal["request", "row"] | None = None,
        reasons: int | None = None,
        monitor: bool = True,
    ) -> list[Prediction]:
        """One prediction a row. A big input goes in batches, all to the version that answered the first.

        With `ids`, one for each row, the rows are kept as records. Without them, `monitor=False` keeps
        made-up rows out of the monitor.
        """
        options = _given(explain=explain, threshold=threshold, coverage=coverage)
        options |= _given(top=top, abstain_below=abstain_below, on_error=on_error, reasons=reasons)
        table, ref = ArrowRows.of(rows) or Rows.of(rows), self.ref
        names = None if ids is None else [ids] if isinstance(ids, str) else list(map(_id, ids))
        # The service sees only one batch at a time.
        if names is not None and not len(names) == len(set(names)) == len(table):
            raise ValueError(f"Each of the {len(table):,} rows needs an id of its own.")
        headers = {} if monitor else {"Plainfit-Monitor": "off"}
        predictions: list[Prediction] = []
        while (done := len(predictions)) < len(table):
            stop = min(len(table), done + max(1, batch_rows))
            try:
                answer = self._ask(ref, table, done, stop, names and names[done:stop], options, headers)
            except Refused as refusal:
                if isinstance(table, ArrowRows) and refusal.code in _NO_ARROW:
                    table = Rows.of(rows)
                elif refusal.status != 413 or stop - done == 1:
                    raise _counted_from(done, refusal) from None
                else:
                    batch_rows = (stop - done) // 2
            else:
                ref = f"{self.name}@{answer['version']}"
                for row, one in enumerate(answer["predictions"], 1):
                    if "error" in one:
                        one["error"] = one["error"].replace(f"Row {row}", f"Row {done + row}", 1)
                    predictions.append(Prediction.of(one, answer["version"]))
        return predictions

    def _ask(
        self,
        ref: str,
        table: ArrowRows | Rows,
        start: int,
        stop: int,
        ids: list[str] | None,
        options: dict[str, Any],
        headers: dict[str, str],
    ) -> Any:
        path = path_of("models", ref, "predict")
        if isinstance(table, Rows):
            params, content = {}, encode(table.body(start, stop) | _given(ids=ids) | options)
        else:
            params, content = options | _given(ids=ids and table.id_column), table.stream(start, stop, ids)
            headers = headers | {"Content-Type": MEDIA_TYPE}
        return self._transport.send(
            "POST", path, safe=True, params=params, content=content, headers=headers
        ).json()

    def outcomes(
        self, actuals: Mapping[Any, Label] | Iterable[tuple[object, Label]], *, learn: bool = False
    ) -> dict[str, Any]:
        """The true values by id: a dict, a pandas series or pairs. Gives `matched` and the `unknown` ids."""
        pairs = actuals.items() if hasattr(actuals, "items") else actuals
        outcomes = [{"id": _id(record), "actual": plain(actual)} for record, actual in pairs]
        total: dict[str, Any] = {}
        for start in range(0, len(outcomes) or 1, _OUTCOMES_AT_ONCE):
            batch = {"outcomes": outcomes[start : start + _OUTCOMES_AT_ONCE], "learn": learn}
            for field, value in self._transport.ask(path_of("models", self.name, "outcomes"), batch).items():
                total[field] = total[field] + value if field in total and field != "version" else value
        return total

    def record(self, id: object) -> dict[str, Any]:
        return dict(self._transport.get(path_of("models", self.name, "records", _id(id))))

    def delete_record(self, id: object) -> None:
        self._transport.send("DELETE", path_of("models", self.name, "records", _id(id)))

    def records_dataset(self, *, since: Moment = None, until: Moment = None) -> Dataset:
        """A new dataset of the records that have outcomes."""
        path, period = path_of("models", self.name, "records", "dataset"), _given(since=since, until=until)
        made = self._transport.send("POST", path, content=encode(period), timeout=UPLOAD_SECONDS)
        return Dataset.of(self._transport, made.json())

    def monitor(
        self, *, since: Moment = None, until: Moment = None, version: int | None = None
    ) -> dict[str, Any]:
        """Traffic, live and estimated metrics, drift and `alerts`. `name@3` means that version alone."""
        if version is None and self.ref != self.name:
            version = self.info().version
        params = _given(since=since, until=until, version=version)
        return dict(self._transport.get(path_of("models", self.name, "monitor"), **params))

    def retrain(
        self,
        data: Data | None = None,
        *,
        promote: bool | Literal["if_better"] = "if_better",
        note: str | None = None,
        progress: bool | None = None,
    ) -> dict[str, Any]:
        """Train again, with the records that have outcomes, and wait.

        Gives the new version as `model`, whether it was `promoted`, the `reason` and both `scores`.
        """
        dataset = None if data is None else stored(self._transport, data, self.name).id
        request = _given(promote=promote, note=note, dataset=dataset)
        job = Job(self._transport, self._transport.once(path_of("models", self.name, "retrain"), request))
        return job.wait(progress=progress).result | {"model": job.model}

    def history(self) -> list[dict[str, Any]]:
        """Each version made or deleted and each alias moved, with the key behind it, newest first."""
        return list(self._transport.pages(path_of("models", self.name, "history")))

    def learn(self, rows: Table | Row, *, key: str | None = None) -> dict[str, Any]:
        """Gives `version` and `exact`. With a `key`, the rows count once across your own retries too."""
        return dict(self._transport.once(self._path("learn"), Rows.of(rows).body(), key))

    def forget(self, rows: Table | Row, *, key: str | None = None) -> dict[str, Any]:
        return dict(self._transport.once(self._path("forget"), Rows.of(rows).body(), key))

    def score(
        self,
        data: Data,
        *,
        keep: Sequence[str] = (),
        explain: bool | Literal["text"] = False,
        as_typed: bool = False,
        reasons: int | None = None,
    ) -> Dataset:
        """A new dataset of predictions, in row order. Its `warnings` are those of the scoring."""
        if not isinstance(data, Dataset | str | os.PathLike):
            data = numbered(data)
        # An older service refuses a field that it does not know.
        typed = {"as_typed": True} if as_typed else {}
        result = self._run(
            "score", data, keep=list(keep), explain=explain, **typed, **_given(reasons=reasons)
        )
        scored = self._transport.get(path_of("datasets", result["dataset"]))
        return Dataset.of(self._transport, scored | {"warnings": result["warnings"]})

    def evaluate(self, data: Data, *, by: str | None = None) -> dict[str, Any]:
        """Gives `metrics`, `drift`, `prediction_drift` and, with `by`, `groups`."""
        return self._run("evaluate", data, **_given(by=by))

    def _run(self, verb: str, data: Data, **fields: Any) -> dict[str, Any]:
        request = {"dataset": stored(self._transport, data, f"{self.name}-{verb}").id, **fields}
        return Job(self._transport, self._transport.once(self._path(verb), request)).wait().result

    def sample(self, n: int = 10, *, label: Label | None = None, seed: int = 0) -> list[dict[str, Any]]:
        return list(
            self._transport.ask(self._path("sample"), {"n": n, "label": plain(label), "seed": seed})["rows"]
        )

    def influence(self, row: Row, *, top: int = 10) -> list[dict[str, Any]]:
        request = {"row": Rows.of(row).rows[0], "top": top}
        return list(self._transport.ask(self._path("influence"), request)["rows"])

    def boundary(self, x: str, y: str, **options: Any) -> dict[str, Any]:
        """A classifier's decisions on a grid over two number columns. It takes `resolution`."""
        return dict(self._transport.get(self._path("boundary"), x=x, y=y, **options))

    def aliases(self) -> dict[str, int]:
        pages = self._transport.pages(path_of("models", self.name, "aliases"))
        return {one["alias"]: one["version"] for one in pages}

    def deploy(
        self,
        version: int | None = None,
        *,
        alias: str = "live",
        if_version: int | None = None,
        canary: tuple[int, float] | None = None,
    ) -> int | None:
        """Point `alias` at a version, by default this one. Gives the version that it held before.

        It is refused unless the alias holds `if_version`. `canary` is another version, and its share.
        """
        request = _given(version=self.info().version if version is None else version, if_version=if_version)
        if canary:
            request["canary"] = {"version": canary[0], "share": canary[1]}
        path = path_of("models", self.name, "aliases", alias)
        # A second try of a move that took effect would be refused, as if another caller had come between.
        moved = self._transport.send("PUT", path, safe=if_version is None, content=encode(request))
        previous: int | None = moved.json()["previous"]
        return previous

    def delete_alias(self, alias: str) -> None:
        self._transport.send("DELETE", path_of("models", self.name, "aliases", alias))

    def export(self, format: Literal["json", "sql", "onnx", "scorecard"] = "json", **options: Any) -> bytes:
        """SQL takes `dialect`, `table`, `keep` and `reasons`. A scorecard is a CSV."""
        params = {"format": format, **options}
        return self._transport.send("GET", self._path("export"), safe=True, params=params).content

    def report(self) -> str:
        """One printable HTML page for a reviewer. Save it as UTF-8."""
        return self._transport.send("GET", self._path("report"), safe=True).text

    def delete(self) -> None:
        """A bare name deletes every version."""
        self._transport.send("DELETE", self._path())


def _given(**fields: Any) -> dict[str, Any]:
    """An older service refuses a field that it does not know, so none is sent unasked."""
    return {name: plain(value) for name, value in fields.items() if value is not None}


def _id(given: object) -> str:
    if (cell := plain(given)) is None:
        raise ValueError("An id is missing.")
    # A frame's column of whole numbers becomes floats on the slightest occasion.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _counted_from(rows_before: int, refusal: Refused) -> Refused:
    """The service counts rows within the batch; the caller knows only the whole input."""
    detail, errors = refusal.detail, []
    for fault in refusal.errors:
        row = fault["row"] and fault["row"] + rows_before
        errors.append(fault | {"row": row})
        if detail is refusal.detail and row:
            detail = detail.replace(f"Row {fault['row']}", f"Row {row}", 1)
    return Refused(detail, refusal.status, refusal.code, errors, refusal.remedy)
