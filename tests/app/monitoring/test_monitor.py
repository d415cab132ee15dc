import json
import os
import random
import re
import shutil
import subprocess
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx
from sklearn import metrics as sklearn

from app.db.database import now
from app.monitoring.reporting import monitor as report_on
from app.monitoring.schemas import MonitorOptions
from app.records.retention import merge_old_tallies
from app.records.tables import TallyRow
from app.registry import publishing
from app.registry.refs import LIVE, Ref
from app.serving import watching
from app.serving.answering import answer_at_once
from app.serving.cache import ModelCache
from app.serving.seen import Seen
from app.serving.watching import Watcher
from tests.models.training.tables import trained
from tests.support.customers import churn_model, customers, ids_of, monitor, predict_kept, report
from tests.support.lines import post, records
from tests.support.processes import ROOT
from tests.support.service import body_of, problem_of

on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
RULES = ROOT / "examples" / "prometheus-alerts.yml"


@on_sqlite
def test_live_metrics_are_scikit_learn_s_and_estimated_ones_follow_from_the_probabilities(api):
    name, later = churn_model(api), customers(400, 1)
    answers = predict_kept(api, name, later, threshold=0.7)
    said, yes = (
        [one["prediction"] for one in answers],
        np.array([one["probabilities"]["yes"] for one in answers]),
    )
    seen = monitor(api, name)
    assert (seen["predictions"], seen["outcomes"], seen["metrics"]) == (400, 0, None)
    assert seen["estimated"]["accuracy"] == approx(np.where(yes >= 0.7, yes, 1 - yes).mean())
    both_ways = np.repeat([1, 0], 400), np.tile(yes, 2)
    for figure, expected in (("log_loss", sklearn.log_loss), ("roc_auc", sklearn.roc_auc_score)):
        assert seen["estimated"][figure] == approx(
            expected(*both_ways, sample_weight=[*yes, *(1 - yes)]), abs=1e-3
        )

    body_of(report(api, name, zip(ids_of(later), later.left, strict=True)))
    seen = monitor(api, name)
    live = seen["metrics"]
    assert live["accuracy"] == approx(sklearn.accuracy_score(later.left, said))
    assert live["balanced_accuracy"] == approx(sklearn.balanced_accuracy_score(later.left, said))
    assert live["macro_f1"] == approx(sklearn.f1_score(later.left, said, average="macro"))
    assert live["log_loss"] == approx(sklearn.log_loss(later.left, yes))
    assert live["roc_auc"] == approx(sklearn.roc_auc_score(later.left, yes), abs=2e-4)
    assert live["confusion_matrix"] == sklearn.confusion_matrix(later.left, said).tolist()
    assert seen["validated"]["accuracy"] == api.get(f"/v1/models/{name}")["metrics"]["accuracy"]
    assert (seen["alerts"], seen["warnings"]) == ([], [])
    (day,) = seen["days"]
    assert (day["day"], day["drift"], day["metrics"]["log_loss"]) == (
        seen["until"],
        seen["drift"],
        live["log_loss"],
    )

    assert monitor(api, name, until="2020-01-01")["predictions"] == 0
    assert monitor(api, name, since=(now() + timedelta(minutes=1)).isoformat())["predictions"] == 0
    assert monitor(api, name, since="2020-01-01T12:00")["warnings"][0]["code"] == "whole_days"
    problem_of(api.http.get(f"/v1/models/{name}/monitor?version=2"), 404)
    problem_of(api.http.get(f"/v1/models/{name}/monitor?since=2021-01-02&until=2021-01-01"), 422)

    churn_model(api, name=name, class_weight={"yes": 3})
    api.predict(name, [{"calls": 1}], abstain_below=1)
    seen = monitor(api, name)
    assert (seen["version"], seen["predictions"], seen["abstained"], seen["estimated"]) == (2, 401, 1, None)
    assert [warning["code"] for warning in seen["warnings"]] == ["not_calibrated"]
    assert monitor(api, name, version=1)["predictions"] == 400


@on_sqlite
def test_drift_by_any_route_is_that_of_evaluate_and_reaches_prometheus(api):
    odd = 'say "hi"\\'
    tickets = pd.read_csv(ROOT / "examples" / "tickets.csv").drop(columns="ticket_id")
    later = pd.read_csv(ROOT / "examples" / "tickets-later.csv").drop(columns="ticket_id")[:300]
    tickets[odd], later[odd] = np.arange(600) % 7, np.where(np.arange(300) % 3, np.arange(300) % 11, np.nan)
    name = api.train(tickets, "team", "logistic_regression", params={"l2": 0.1}, ngrams=2).partition("@")[0]
    rows = records(later)
    for at in range(40):
        api.predict(name, [rows[at]], **({"ids": [str(at)]} if at % 2 else {}))
    for at in range(40, 60):
        body_of(post(api, name, "invocations", dataframe_records=[rows[at]]))
    api.predict(name, [*rows[60:], {odd: "many"}], on_error="row", top=1)
    seen = monitor(api, name)
    evaluated = api.finish(post(api, name, "evaluate", dataset=api.upload(later)["id"]))["result"]
    assert (seen["predictions"], seen["drift"]) == (300, approx(evaluated["drift"]))
    alerts = {(alert["code"], alert["column"]) for alert in seen["alerts"]}
    assert alerts == {
        ("unseen_levels", "channel"),
        ("unknown_words", "message"),
        ("more_gaps", odd),
        ("drift", odd),
    }
    shares = {one["bin"]: (one["training"], one["now"]) for one in seen["distributions"][odd]}
    assert (shares["missing"], shares["0"][0]) == (approx((0, 1 / 3)), approx(86 / 600))

    families = list(text_string_to_metric_families(api.http.get("/metrics").text))
    own = [one for family in families for one in family.samples if one.labels.get("model") == name]
    samples = {(one.name, *sorted(set(one.labels.values()) - {name})): one.value for one in own}
    assert samples["plainfit_model_predictions", "1"] == 300
    assert samples["plainfit_model_feature_drift", "1", odd] == approx(seen["drift"][odd])
    assert samples["plainfit_model_quality", "1", "accuracy", "validated"] == approx(
        seen["validated"]["accuracy"]
    )
    assert samples["plainfit_model_alert", "1", "more_gaps", odd] == 1
    used = set(re.findall(r"plainfit_\w+", RULES.read_text()))
    assert used <= {one.name for family in families for one in family.samples}


def test_promtool_accepts_the_rules_and_they_fire(tmp_path):
    if not shutil.which("promtool"):
        assert not os.environ.get("REQUIRE_PROMTOOL"), "promtool is required, and is not on PATH"
        pytest.skip("promtool is not on PATH")
    labels = 'model="m",version="1"'
    series = {
        f'plainfit_model_alert{{{labels},code="more_gaps",column="age",instance="{instance}"}}': 1
        for instance in "ab"
    }
    series[f"plainfit_model_predictions{{{labels}}}"] = 5000
    for source, value in (("validated", 0.9), ("estimated", 0.7)):
        series[f'plainfit_model_quality{{{labels},metric="accuracy",source="{source}"}}'] = value
    firing = [f'{{alertname="Plainfit{alert}"}}' for alert in ("InputBroken", "EstimatedAccuracyFell")]
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value}+0x90"} for name, value in series.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": "80m",
                "exp_samples": [{"labels": alert, "value": 1} for alert in firing],
            }
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    for command in (["check", "rules", RULES], ["test", "rules", tmp_path / "test.yml"]):
        ran = subprocess.run(["promtool", *command], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr


class Deployment:
    """A model served in this process, on days of the test's choosing."""

    def __init__(self, runtime, monkeypatch):
        self.runtime, self.patch = runtime, monkeypatch.setattr
        self.model = trained(customers(2000, 0), "left", "logistic_regression", params={"l2": 1})
        runtime.stopping.set()  # Only the test flushes.
        self.watcher, self.cache = Watcher(runtime), ModelCache(runtime)

    def publish(self, learned_from=None):
        version = publishing.draft(self.model, "learn" if learned_from else "train")
        version.parent = version.metrics_from = learned_from
        with self.runtime.database.write() as session:
            publishing.publish(session, "m", version, LIVE)

    def serve(self, frame, days_ago=0, rows_a_request=20):
        self.patch(watching, "now", lambda: now() - timedelta(days_ago))
        rows = records(frame)
        for start in range(0, len(rows), rows_a_request):
            seen, body = (
                Seen(self.cache.load("m")),
                json.dumps({"rows": rows[start : start + rows_a_request]}),
            )
            assert answer_at_once(seen.served, body.encode(), 100, seen)
            self.watcher.count(seen)
        self.watcher.flush()

    def report(self, **options):
        return report_on(self.runtime, "m", MonitorOptions(**options))


def test_alerts_are_about_the_latest_days_and_end_with_the_version(runtime, monkeypatch):
    deployment = Deployment(runtime, monkeypatch)
    deployment.publish()
    for days_ago in range(30, 2, -1):
        deployment.serve(customers(100, days_ago), days_ago)
    seen = deployment.report()
    assert (len(seen.days), seen.alerts, [day.alerts for day in seen.days]) == (28, [], [[]] * 28)
    deployment.serve(customers(100, 2, shift=1.5), 2)
    seen = deployment.report()
    assert (seen.drift["calls"] < 0.1, seen.alerts[0].column) == (True, "calls")
    deployment.serve(customers(1000, 1), 1)
    assert deployment.report().alerts == []

    deployment.serve(customers(300, 0, shift=1.5))
    deployment.publish()
    seen = deployment.report(since=str(now().date() - timedelta(1)))
    assert (seen.version, seen.predictions, seen.alerts) == (1, 1300, [])
    assert [len(day.alerts) for day in seen.days] == [0, 2]


def test_the_counts_of_pruned_versions_are_merged_and_stay_in_the_totals(runtime, monkeypatch):
    deployment = Deployment(runtime, monkeypatch)
    for version in range(1, 6):
        deployment.publish(learned_from=1 if version > 1 else None)
        deployment.serve(customers(20, version))
    before = deployment.report()
    with runtime.database.write() as session:
        publishing.prune_learned(session, "m", 1)
        publishing.delete_version(session, Ref("m", 1))
    merge_old_tallies(runtime)
    with runtime.database.read() as session:
        assert session.query(TallyRow).count() == 2
    after = deployment.report()
    assert (after.predictions, after.drift) == (100, approx(before.drift))
    assert deployment.report(version=5).predictions == 20


def test_a_flood_is_counted_exactly_and_binned_by_a_sample(open_runtime, monkeypatch):
    monkeypatch.setattr(watching, "_MOST_HELD", 400_000)
    monkeypatch.setattr(watching, "random", random.Random(0))
    deployment = Deployment(open_runtime(), monkeypatch)
    deployment.publish()
    flood = pd.concat([customers(4000, 1), customers(4000, 2).assign(plan="plus")])
    deployment.serve(flood, rows_a_request=1)
    seen = deployment.report()
    (plus,) = (share.now for share in seen.distributions["plan"] if share.bin == '"plus"')
    assert (seen.predictions, [alert.column for alert in seen.alerts]) == (8000, ["plan"])
    assert 0 < abs(plus - (flood.plan == "plus").mean()) < 0.06
    # What follows a flood is sampled from its start, and then again counted whole.
    for count in (2000, 1, 30):
        deployment.serve(customers(count, 3), rows_a_request=1)
    assert deployment.report().predictions == 10_031
