"""The way in."""

import os
from typing import Any, Self

from plainfit_client.answers import Version
from plainfit_client.datasets import Data, Dataset, stored, upload
from plainfit_client.jobs import Job
from plainfit_client.models import Model
from plainfit_client.tables import FilePath, Table
from plainfit_client.transport import Transport, path_of


class Plainfit:
    """A running service. `url` and `key` default to PLAINFIT_URL and PLAINFIT_API_KEY.

    `timeout` is the seconds that a request may stay silent; `retries` are the further tries of a safe one.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 60, retries: int = 3
    ) -> None:
        url = url or os.environ.get("PLAINFIT_URL") or "http://127.0.0.1:8000"
        self._transport = Transport(url, key or os.environ.get("PLAINFIT_API_KEY"), timeout, retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    def upload(self, data: FilePath | Table, **options: Any) -> Dataset:
        """A path, a pandas or polars frame, or a list of dicts, with the options of POST /v1/datasets."""
        return upload(self._transport, data, options)

    def dataset(self, id_or_name: str) -> Dataset:
        return Dataset.of(self._transport, self._transport.get(path_of("datasets", id_or_name)))

    def datasets(self, name: str | None = None) -> list[Dataset]:
        return [Dataset.of(self._transport, one) for one in self._transport.pages("/v1/datasets", name=name)]

    def train(
        self, name: str, data: Data, target: str, *, progress: bool | None = None, **fields: Any
    ) -> Model:
        """Upload if need be, train and wait. The fields are those of the training request.

        Gives the model by its name or, with `promote=False`, the new version.
        """
        job = self.start_training(name, data, target, **fields).wait(progress=progress)
        return self.model(name if fields.get("promote", True) else str(job.model))

    def start_training(self, name: str, data: Data, target: str, **fields: Any) -> Job:
        request = {"dataset": stored(self._transport, data, name).id, "target": target, **fields}
        return Job(self._transport, self._transport.once(path_of("models", name, "train"), request))

    def catalog(self) -> dict[str, Any]:
        """The service's `algorithms` and `metrics`, each with what it declares of itself."""
        return dict(self._transport.get("/v1/catalog"))

    def model(self, ref: str) -> Model:
        return Model(self._transport, ref)

    def models(self) -> list[Version]:
        """The live version of each."""
        return [Version.of(one) for one in self._transport.pages("/v1/models")]

    def import_model(self, name: str, export: bytes, *, promote: bool = True) -> Model:
        """Gives the model by its name or, with `promote=False`, the new version."""
        staged = {} if promote else {"promote": False}
        made = self._transport.send("POST", path_of("models", name, "import"), content=export, params=staged)
        return self.model(name if promote else f"{name}@{made.json()['version']}")

    def job(self, id: str) -> Job:
        return Job(self._transport, self._transport.get(path_of("jobs", id)))

    def jobs(self, model: str | None = None, status: str | None = None) -> list[Job]:
        pages = self._transport.pages("/v1/jobs", model=model, status=status)
        return [Job(self._transport, one) for one in pages]
