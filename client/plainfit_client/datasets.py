"""Uploads, and what the service holds of them."""

import csv
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from plainfit_client.answers import Column, Label, Notice, build, notices_in
from plainfit_client.tables import FilePath, Table, as_file
from plainfit_client.transport import Transport, path_of

# The answer to an upload comes once the whole file has been read.
UPLOAD_SECONDS = 3600


@dataclass(frozen=True)
class Dataset:
    id: str
    name: str
    rows: int
    columns: list[Column] = field(repr=False)
    read_as: dict[str, Any] | None = field(repr=False)
    warnings: list[Notice]
    _transport: Transport = field(repr=False, compare=False)
    parent: str | None = field(default=None, repr=False)
    origin: str = field(default="upload", repr=False)
    options: dict[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, transport: Transport, answer: dict[str, Any]) -> Self:
        columns = [build(Column, column) for column in answer["columns"]]
        return build(cls, answer, columns=columns, warnings=notices_in(answer), _transport=transport)

    def records(self) -> Iterator[dict[str, Label | None]]:
        """Every row, a page at a time. `pandas.DataFrame(dataset.records())` makes a frame."""
        return self._transport.pages(path_of("datasets", self.id, "rows"), "offset", limit=1000)

    def download(self, file: FilePath) -> None:
        """As Parquet if the name ends in .parquet, and otherwise as CSV."""
        file_format = "parquet" if Path(file).suffix.lower() == ".parquet" else "csv"
        self._transport.save(path_of("datasets", self.id, "download"), Path(file), format=file_format)

    def reread(self, **options: Any) -> "Dataset":
        """A new dataset of the same files, read with these options on top of the earlier ones."""
        path, params = path_of("datasets", self.id, "reread"), _as_parameters(options)
        response = self._transport.send("POST", path, params=params, timeout=UPLOAD_SECONDS)
        return Dataset.of(self._transport, response.json())

    def append(self, data: FilePath | Table, **options: Any) -> "Dataset":
        """A new dataset of the same name: these rows, then those of `data`."""
        return upload(self._transport, data, options, self)

    def uses(self) -> dict[str, Any]:
        """The `models` that were trained on it, and the unfinished `jobs` that read it."""
        return dict(self._transport.get(path_of("datasets", self.id, "uses")))

    def delete(self) -> None:
        self._transport.send("DELETE", path_of("datasets", self.id))


Data = Dataset | FilePath | Table


def upload(
    transport: Transport, data: FilePath | Table, options: Mapping[str, Any], after: Dataset | None = None
) -> Dataset:
    params, path = _as_parameters(options), path_of("datasets", *((after.id, "append") if after else ()))

    def send(file: tuple[str, Any], defaults: dict[str, Any]) -> Dataset:
        response = transport.send(
            "POST", path, files={"file": file}, params=defaults | params, timeout=UPLOAD_SECONDS
        )
        return Dataset.of(transport, response.json())

    if isinstance(data, str | os.PathLike):
        with Path(data).open("rb") as opened:
            return send((Path(data).name, opened), {})
    content, known = as_file(data)
    return send(("data", content), known)


def stored(transport: Transport, data: Data, name: str) -> Dataset:
    """The dataset itself, or a new upload. A table that is no file goes by `name`.

    The caller never sees that dataset, so its warnings are raised as Python's.
    """
    if isinstance(data, Dataset):
        return data
    dataset = upload(transport, data, {} if isinstance(data, str | os.PathLike) else {"name": name})
    for notice in dataset.warnings:
        warnings.warn(notice.message, stacklevel=4)
    return dataset


def _as_parameters(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _as_parameter(value) for name, value in options.items() if value is not None}


def _as_parameter(value: Any) -> Any:
    if isinstance(value, Mapping):
        return ",".join(f"{column}:{kind}" for column, kind in value.items())
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    # As a line of CSV, so that an item may hold a comma.
    line = io.StringIO()
    csv.writer(line).writerow(value)
    return line.getvalue().removesuffix("\r\n")
