"""The monitor's figures for Prometheus. They come from the database, so any process has them."""

import threading
import time
from collections.abc import Iterator
from datetime import timedelta

import sqlalchemy as sa
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.db.database import now
from app.monitoring.reporting import Reporter, Totals, by_day
from app.monitoring.schemas import Findings
from app.process.runtime import Runtime
from app.records.tables import TallyRow
from app.records.tallies import read_tallies
from app.registry.tables import Alias, Version
from models.evaluation.metrics import METRICS

_DAYS = 7
_MOST_FEATURES = 20
# With very many models a scrape is slow. Its figures are then kept so many times as long as they took.
_SLOW_SECONDS, _REUSE = 0.25, 30
_GAUGES = {
    "predictions": ("Rows answered in the last 7 days.", []),
    "outcomes": ("Those of them that have an outcome.", []),
    "quality": ("A metric, as `validated`, `live` on outcomes, or `estimated`.", ["metric", "source"]),
    "feature_drift": ("The population stability index of the 20 features that drifted most.", ["feature"]),
    "prediction_drift": ("The population stability index of the predictions.", []),
    "alert": ("1 for each alert of the monitor.", ["code", "column"]),
}


class ModelMetrics(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._collecting = runtime, threading.Lock()
        self._kept: list[Metric] = []
        self._kept_until = 0.0

    def collect(self) -> list[Metric]:
        with self._collecting:
            if (started := time.monotonic()) >= self._kept_until:
                self._kept = self._gauges()
                took = time.monotonic() - started
                self._kept_until = started + _REUSE * took if took > _SLOW_SECONDS else 0.0
            return self._kept

    def _gauges(self) -> list[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"plainfit_model_{name}", meaning, labels=["model", "version", *labels])
            for name, (meaning, labels) in _GAUGES.items()
        }
        for model, findings in self._findings():
            for name, labels, value in _samples(findings):
                gauges[name].add_metric([model, str(findings.version), *labels], value)
        return list(gauges.values())

    def _findings(self) -> Iterator[tuple[str, Findings]]:
        """Of what an alias leads to. Learned versions count as their basis, which keeps the series few."""
        is_recent = TallyRow.day > now().date() - timedelta(_DAYS)
        in_use = (
            sa.select(Version.name, Version.basis)
            .join(Alias, (Alias.name == Version.name) & Version.number.in_([Alias.version, Alias.canary]))
            .where(
                sa.exists().where(TallyRow.name == Version.name, TallyRow.basis == Version.basis, is_recent)
            )
            .distinct()
        )
        with self._runtime.database.read() as session:
            for name, basis in sorted(session.execute(in_use)):
                tallies = list(
                    read_tallies(session, TallyRow.name == name, TallyRow.basis == basis, is_recent)
                )
                reporter = Reporter(self._runtime, session, name)
                yield name, reporter.findings(Totals.of(tallies), basis, list(by_day(tallies).values()))


def _samples(findings: Findings) -> Iterator[tuple[str, list[str], float]]:
    yield "predictions", [], findings.predictions
    yield "outcomes", [], findings.outcomes
    sources = {"validated": findings.validated, "live": findings.metrics, "estimated": findings.estimated}
    for source, figures in sources.items():
        for metric, value in (figures or {}).items():
            if metric in METRICS and value is not None:
                yield "quality", [metric, source], value
    for feature in sorted(findings.drift, key=lambda name: -findings.drift[name])[:_MOST_FEATURES]:
        yield "feature_drift", [feature], findings.drift[feature]
    if findings.prediction_drift is not None:
        yield "prediction_drift", [], findings.prediction_drift
    for alert in findings.alerts:
        yield "alert", [alert.code, alert.column or ""], 1
