"""The references of the versions that were lately reported on. They never change, so they are kept."""

from functools import lru_cache

import msgspec
import sqlalchemy as sa

from app.errors import Problem
from app.process.runtime import Runtime
from app.registry import lookup
from app.registry.refs import Ref
from app.registry.tables import Training, Version
from models.monitoring.reference import PredictionProfile, Reference

_MOST_KEPT = 512


class References:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._load = lru_cache(_MOST_KEPT)(self._read)

    def get(self, name: str, basis: int) -> Reference | None:
        """None if its last version has just been deleted."""
        try:
            return self._load(name, basis)
        except Problem:
            return None

    def _read(self, name: str, basis: int) -> Reference:
        with self._database.read() as session:
            oldest = sa.select(sa.func.min(Version.number)).where(
                Version.name == name, Version.basis == basis
            )
            _, model = lookup.load(session, Ref(name, session.scalar(oldest) or basis))
            training = session.get(Training, (name, basis))
            return Reference(
                model, msgspec.convert(training and training.predictions, PredictionProfile | None)
            )
