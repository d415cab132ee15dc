"""From the daily sums to how a model is doing. No record is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.db.database import now
from app.monitoring.references import References
from app.monitoring.schemas import (
    CanaryReport,
    Day,
    Findings,
    Monitor,
    MonitorOptions,
    Performance,
    Share,
    Side,
)
from app.process.runtime import Runtime
from app.records.tables import TallyRow
from app.records.tallies import Tally, predicting, read_tallies
from app.registry import lookup
from app.registry.refs import LIVE, Ref
from app.registry.schemas import ModelWarning
from app.registry.tables import Alias, Event, Version
from models.arrays import Floats
from models.cells.column import Label
from models.cells.values import listed
from models.evaluation.drift import expected_shares
from models.monitoring.alerts import judge_canary, quality_alerts, traffic_alerts
from models.monitoring.bins import bin_names, prediction_bins
from models.monitoring.quality import Quality
from models.monitoring.reference import Reference
from models.monitoring.traffic import Traffic
from models.notices import Notice

DEFAULT_DAYS = 90
# Alerts are about the latest day, and about as many of the latest days as it takes to have these rows.
_RECENT_ROWS = 1000
_MOST_DISTRIBUTIONS = 50
_UNLIKE_TRAINING = ("more_gaps", "unseen_levels", "unknown_words")
Sums = TypeVar("Sums", Traffic, Quality)


@dataclass
class Totals:
    """By basis, since the bins of one training are not another's."""

    traffic: dict[int, Traffic] = field(default_factory=dict)
    quality: dict[int, Quality] = field(default_factory=dict)

    @classmethod
    def of(cls, tallies: Iterable[Tally]) -> Totals:
        totals = cls()
        for source, _, sums in tallies:
            own: dict[int, Any] = totals.traffic if isinstance(sums, Traffic) else totals.quality
            own[source.basis] = own[source.basis].merge(sums) if source.basis in own else sums
        return totals

    @property
    def all_quality(self) -> Quality:
        return _merged(self.quality.values(), Quality())


def _merged(parts: Iterable[Sums], total: Sums) -> Sums:
    for part in parts:
        total = total.merge(part)
    return total


class Reporter:
    """For one model, as it stands when this is made."""

    def __init__(self, runtime: Runtime, session: Session, name: str) -> None:
        self._references, self._name = runtime.state(References), name
        # The metrics that a learned version shows are those of its basis.
        firsts = sa.select(sa.func.min(Version.number)).where(Version.name == name).group_by(Version.basis)
        stored = sa.select(Version.basis, Version.headline).where(
            Version.name == name, Version.number.in_(firsts.correlate(None))
        )
        self._validated = dict(session.execute(stored).all())

    def reference(self, basis: int | None) -> Reference | None:
        return self._references.get(self._name, basis) if basis and basis in self._validated else None

    def performance(self, totals: Totals, labels: Sequence[Label] | None = None) -> Performance:
        trusted = (
            own.without_bins()
            for basis, own in totals.traffic.items()
            if own.rated and (reference := self.reference(basis)) and not reference.miscalibrated
        )
        quality = totals.all_quality
        return Performance(
            predictions=sum(own.rows for own in totals.traffic.values()),
            abstained=round(sum(own.abstained for own in totals.traffic.values())),
            outcomes=quality.rows,
            metrics=quality.report(labels),
            estimated=_merged(trusted, Traffic()).estimate(labels),
        )

    def findings(
        self, totals: Totals, basis: int | None, recent: Sequence[Totals], *, by_class: bool = False
    ) -> Findings:
        """The alerts are about `recent`: days, the latest first."""
        reference, traffic = self.reference(basis), totals.traffic.get(basis or 0, Traffic())
        performance = self.performance(totals, reference.target.labels if reference and by_class else None)
        if reference and reference.miscalibrated:
            performance.estimated = None
        drift, found = reference.drift(traffic) if reference else {}, []
        if reference and basis:
            for quality in _recent([day.quality[basis] for day in recent if basis in day.quality]):
                found += quality_alerts(reference, quality)
            for own in _recent([day.traffic[basis] for day in recent if basis in day.traffic]):
                found += traffic_alerts(reference, own, drift if own is traffic else None)
        # The latest day alone tells it more sharply, so its message stands.
        alerts: dict[tuple[str, str | None], Notice] = {}
        for alert in found:
            alerts.setdefault((alert.code, alert.column), alert)
        return Findings(
            **dict(performance),
            version=basis,
            validated=self._validated.get(basis or 0),
            drift=drift,
            prediction_drift=reference.prediction_drift(traffic) if reference else None,
            alerts=[ModelWarning.of(alert) for alert in alerts.values()],
        )


def _recent(latest_first: Sequence[Sums]) -> list[Sums]:
    """The latest day alone and, if that has few rows, with some before it."""
    spans = list(latest_first[:1])
    for earlier in latest_first[1:]:
        if spans[-1].rows >= _RECENT_ROWS:
            break
        spans[1:] = [spans[-1].merge(earlier)]
    return spans


def by_day(tallies: Iterable[Tally]) -> dict[date, Totals]:
    """The latest first."""
    grouped: defaultdict[date, list[Tally]] = defaultdict(list)
    for tally in tallies:
        grouped[tally.day].append(tally)
    return {day: Totals.of(grouped[day]) for day in sorted(grouped, reverse=True)}


def monitor(runtime: Runtime, name: str, options: MonitorOptions) -> Monitor:
    start, stop, today = options.start, options.stop, now().date()
    last = (stop - timedelta(microseconds=1)).date() if stop else max(today, start.date() if start else today)
    first = start.date() if start else last - timedelta(DEFAULT_DAYS - 1)
    with runtime.database.read() as session:
        asked = lookup.find_version(
            session, Ref(name, options.version or lookup.current_number(session, name))
        )
        conditions = [TallyRow.name == name, TallyRow.predicts == predicting(asked.task, asked.target)]
        conditions += [TallyRow.version == options.version] if options.version else []
        is_to_come = start is not None and start > now()
        tallies = (
            [] if is_to_come else list(read_tallies(session, *conditions, TallyRow.day.between(first, last)))
        )
        reporter = Reporter(runtime, session, name)
        canary = _canary(session, reporter, name)
    totals, days = Totals.of(tallies), by_day(tallies)
    # Where it answered nothing, another version is reported on: without alerts, if that has been replaced.
    basis = (
        asked.basis if asked.basis in totals.traffic or not days else _busiest(next(iter(days.values())), 0)
    )
    is_replaced = stop is None and basis is not None and basis < asked.basis
    findings = reporter.findings(totals, basis, [] if is_replaced else list(days.values()), by_class=True)
    reference, traffic = reporter.reference(basis), totals.traffic.get(basis or 0, Traffic())
    return Monitor(
        **dict(findings),
        model=name,
        since=first,
        until=last,
        distributions=_distributions(reference, traffic, findings.drift) if reference else {},
        prediction_distribution=_prediction_distribution(reference, traffic) if reference else [],
        canary=canary,
        warnings=[ModelWarning.of(notice) for notice in _doubts(options, reference, findings)],
        days=[
            Day(**dict(reporter.findings(own, _busiest(own, basis), [own])), day=day)
            for day, own in reversed(days.items())
        ],
    )


def _busiest(totals: Totals, preferred: int | None) -> int | None:
    if preferred in totals.traffic:
        return preferred
    return max(totals.traffic, key=lambda basis: totals.traffic[basis].rows, default=None)


def _doubts(options: MonitorOptions, reference: Reference | None, findings: Findings) -> Iterator[Notice]:
    if any(moment and moment.time() != time() for moment in (options.start, options.stop)):
        message = "Predictions are counted by the day, in UTC, so the period was widened to whole days."
        yield Notice("whole_days", message)
    if reference and reference.miscalibrated:
        yield reference.miscalibrated
    elif reference and reference.unchecked and findings.estimated:
        message = (
            f"Version {findings.version} was not validated, so nothing shows that its probabilities, on "
            "which the estimated metrics rest, are right."
        )
        yield Notice("calibration_unchecked", message)
    strange = [alert.column for alert in findings.alerts if alert.code in _UNLIKE_TRAINING]
    if strange and findings.estimated:
        message = f"The estimated metrics may be far off: input unlike training's comes in {listed(strange)}."
        yield Notice("estimate_in_doubt", message)


def _distributions(reference: Reference, traffic: Traffic, drift: dict[str, float]) -> dict[str, list[Share]]:
    counts, shown = reference.feature_counts(traffic), {}
    for name in sorted(drift, key=lambda name: -drift[name])[:_MOST_DISTRIBUTIONS]:
        profile, own = reference.profiles[name], counts[name]
        shown[name] = _shares(
            bin_names(reference.columns[name], profile), expected_shares(profile, own).tolist(), own
        )
    return shown


def _prediction_distribution(reference: Reference, traffic: Traffic) -> list[Share]:
    if (counted := reference.prediction_counts(traffic)) is None:
        return []
    return _shares(prediction_bins(reference)[0], counted[0].shares, counted[1])


def _shares(names: Sequence[str], training: Sequence[float], counts: Floats) -> list[Share]:
    """Bins of one name become one, and those that were always empty are left out."""
    sums: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for name, then, share in zip(names, training, (counts / (counts.sum() or 1)).tolist(), strict=True):
        sums[name][0] += then
        sums[name][1] += share
    return [
        Share(bin=name, training=then, now=share) for name, (then, share) in sums.items() if then or share
    ]


def _canary(session: Session, reporter: Reporter, name: str) -> CanaryReport | None:
    alias = session.get(Alias, (name, LIVE))
    began = session.get(Event, (name, alias.trial)) if alias and alias.trial else None
    if alias is None or began is None or alias.canary is None:
        return None
    # A day earlier too, since the clocks of two machines may differ.
    within = TallyRow.name == name, TallyRow.day >= began.at.date() - timedelta(1)
    main, canary = (
        Totals.of(read_tallies(session, *within, TallyRow.trial == sign * began.number)) for sign in (-1, 1)
    )
    verdict, metric = judge_canary(canary.all_quality, main.all_quality)
    return CanaryReport(
        version=alias.canary,
        share=alias.canary_share or 0,
        since=began.at,
        main=Side(**dict(reporter.performance(main)), version=alias.version),
        canary=Side(**dict(reporter.performance(canary)), version=alias.canary),
        verdict=verdict,
        metric=metric,
    )
