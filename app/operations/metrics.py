"""The traffic and the jobs, for Prometheus. Job figures come from the table, so any process has them."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

import sqlalchemy as sa
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from app.db.database import now
from app.errors import DATABASE_TROUBLE
from app.jobs.tables import UNFINISHED, DeletedJobs, Job
from app.operations.traffic import BUCKETS, Tally, Traffic
from app.process.runtime import Runtime


class Metrics(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._database, self._traffic = runtime.database, runtime.state(Traffic)
        # Of the features that stand above this one. They read the database.
        self.others: list[Collector] = []

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        try:
            stored = [*self._jobs(), *(metric for other in self.others for metric in other.collect())]
        except DATABASE_TROUBLE:
            stored = []
        yield from stored
        yield GaugeMetricFamily("plainfit_database_up", "Whether the database answered.", int(bool(stored)))

    def _requests(self) -> list[Metric]:
        counts: Counter[tuple[str, ...]] = Counter()
        latencies: dict[tuple[str, str], Tally] = {}
        for (route, method, status, model), tally in self._traffic.tallies():
            counts[route, method, str(status), model] += int(sum(tally[:-1]))
            so_far = latencies.get((route, model), [0] * len(tally))
            latencies[route, model] = [a + b for a, b in zip(so_far, tally, strict=True)]

        requests = CounterMetricFamily(
            "plainfit_requests", "Requests answered.", labels=["route", "method", "status", "model"]
        )
        for labels, count in sorted(counts.items()):
            requests.add_metric(labels, count)
        seconds = HistogramMetricFamily(
            "plainfit_request_seconds", "Time taken to answer.", labels=["route", "model"]
        )
        bounds = [*map(str, BUCKETS), "+Inf"]
        for labels, (*buckets, total) in sorted(latencies.items()):
            seconds.add_metric(labels, list(zip(bounds, accumulate(buckets), strict=True)), total)
        return [requests, seconds]

    def _jobs(self) -> list[Metric]:
        stored = sa.select(Job.kind, Job.status, sa.func.count(), sa.func.min(Job.created_at))
        deleted = sa.select(DeletedJobs.kind, DeletedJobs.status, DeletedJobs.jobs, sa.null())
        with self._database.read() as session:
            groups = session.execute(stored.group_by(Job.kind, Job.status).union_all(deleted)).all()

        totals: Counter[tuple[str, str]] = Counter()
        in_status: Counter[str] = Counter()
        longest_wait = 0.0
        for kind, status, count, oldest in groups:
            in_status[status] += count
            if status not in UNFINISHED:
                totals[kind, status] += count
            elif status == "queued":
                longest_wait = max(longest_wait, (now() - oldest).total_seconds())
        ended = CounterMetricFamily("plainfit_jobs", "Jobs that have ended.", labels=["kind", "status"])
        for labels, count in sorted(totals.items()):
            ended.add_metric(labels, count)
        return [
            ended,
            GaugeMetricFamily("plainfit_jobs_running", "Jobs at work.", in_status["running"]),
            GaugeMetricFamily("plainfit_queue_depth", "Jobs that wait for a worker.", in_status["queued"]),
            GaugeMetricFamily("plainfit_queue_age_seconds", "Age of the oldest queued job.", longest_wait),
        ]
