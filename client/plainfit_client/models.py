"""The routes of one model."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from plainfit_client.answers import Label, Prediction, Version
from plainfit_client.datasets import Data, Dataset, stored
from plainfit_client.errors import PlainfitError, Refused
from plainfit_client.jobs import Job
from plainfit_client.summary import as_html, as_text
from plainfit_client.tables import Row, Rows, Table, numbered, plain
from plainfit_client.transport import Transport, path_of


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
    ) -> list[Prediction]:
        """One prediction a row. A big input goes in batches, all to the version that answered the first."""
        options = {"explain": explain, "threshold": threshold, "coverage": coverage}
        options = {name: value for name, value in options.items() if value is not None}
        table, ref = Rows.of(rows), self.ref
        predictions: list[Prediction] = []
        while (done := len(predictions)) < len(table.rows):
            batch = table.body(done, done + max(1, batch_rows))
            try:
                answer = self._transport.ask(path_of("models", ref, "predict"), batch | options)
            except Refused as refusal:
                if refusal.status != 413 or len(batch["rows"]) == 1:
                    raise _counted_from(done, refusal) from None
                batch_rows = len(batch["rows"]) // 2
            else:
                ref = f"{self.name}@{answer['version']}"
                predictions += (Prediction.of(one, answer["version"]) for one in answer["predictions"])
        return predictions

    def learn(self, rows: Table | Row, *, key: str | None = None) -> dict[str, Any]:
        """Gives `version` and `exact`. With a `key`, the rows count once across your own retries too."""
        return dict(self._transport.once(self._path("learn"), Rows.of(rows).body(), key))

    def forget(self, rows: Table | Row, *, key: str | None = None) -> dict[str, Any]:
        return dict(self._transport.once(self._path("forget"), Rows.of(rows).body(), key))

    def score(
        self, data: Data, *, keep: Sequence[str] = (), explain: bool = False, as_typed: bool = False
    ) -> Dataset:
        """A new dataset of predictions, in row order. Its `warnings` are those of the scoring."""
        if not isinstance(data, Dataset | str | os.PathLike):
            data = numbered(data)
        # An older service refuses a field that it does not know.
        typed = {"as_typed": True} if as_typed else {}
        result = self._run("score", data, keep=list(keep), explain=explain, **typed)
        scored = self._transport.get(path_of("datasets", result["dataset"]))
        return Dataset.of(self._transport, scored | {"warnings": result["warnings"]})

    def evaluate(self, data: Data) -> dict[str, Any]:
        """Gives `metrics`, where the data has the target, and `drift`."""
        return self._run("evaluate", data)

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

    def deploy(self, version: int | None = None, *, alias: str = "live") -> int | None:
        """Point `alias` at a version, by default this one. Gives the version that it held before."""
        request = {"version": self.info().version if version is None else version}
        moved = self._transport.ask(path_of("models", self.name, "aliases", alias), request, "PUT")
        previous: int | None = moved["previous"]
        return previous

    def delete_alias(self, alias: str) -> None:
        self._transport.send("DELETE", path_of("models", self.name, "aliases", alias))

    def export(self, format: Literal["json", "sql", "onnx"] = "json", **options: Any) -> bytes:
        """SQL takes `dialect`, `table` and `keep`."""
        params = {"format": format, **options}
        return self._transport.send("GET", self._path("export"), safe=True, params=params).content

    def delete(self) -> None:
        """A bare name deletes every version."""
        self._transport.send("DELETE", self._path())


def _counted_from(rows_before: int, refusal: Refused) -> Refused:
    """The service counts rows within the batch; the caller knows only the whole input."""
    detail, errors = refusal.detail, []
    for fault in refusal.errors:
        row = fault["row"] and fault["row"] + rows_before
        errors.append(fault | {"row": row})
        if detail is refusal.detail and row:
            detail = detail.replace(f"Row {fault['row']}", f"Row {row}", 1)
    return Refused(detail, refusal.status, refusal.code, errors, refusal.remedy)
