"""The report's sections, in order."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from app.registry.schemas import ModelOut
from app.report import performance, provenance
from app.report.fitted import fitted, scorecard
from app.report.limits import limits
from app.report.markup import Markup, facts, paragraph, tag
from app.report.measured import Measured, read_metrics
from app.report.wording import quoted
from models.learners.table import LEARNERS
from models.model import Model

POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_STYLE = Path(__file__).with_name("report.css")
_ORIGINS = {"train": "Trained", "import": "Imported", "learn": "Learned rows", "forget": "Forgot rows"}
_HEADLINES = 4


def write_report(version: ModelOut, model: Model[Any]) -> str:
    measured = read_metrics(version.metrics, len(model.target.classes))
    title = f"{version.name}, version {version.version}"
    sections = [
        tag("section", tag("h2", f"{at}. {heading}"), content)
        for at, (heading, content) in enumerate(_sections(version, model, measured), 1)
    ]
    # A name has only letters, digits, - and _, so it is safe in a style sheet.
    footer = f'@page {{ @bottom-left {{ content: "{title}"; }} }}'
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'),
        tag("title", f"Model report: {title}"),
        tag("style", Markup(_STYLE.read_text(encoding="utf-8") + footer)),
    ]
    body = tag("body", tag("header", _summary(title, version, measured)), tag("main", sections))
    return "<!doctype html>\n" + tag("html", tag("head", head), body, lang="en")


def _summary(title: str, version: ModelOut, measured: Measured | None) -> Iterator[Markup]:
    yield tag("p", "Model report", class_="note")
    yield tag("h1", title)
    what = quoted(version.target)
    if version.positive is not None:
        what = f"whether {what} is {quoted(version.positive)}"
    family, count = version.params.get("family"), len(version.features)
    method = (LEARNERS[version.algorithm].title or version.algorithm) + (
        f", {family} family" if family and not version.classes else ""
    )
    parent = "" if version.parent is None else f", from version {version.parent}"
    warnings = len(version.warnings)
    yield facts(
        [
            ("Predicts", f"{what[0].upper()}{what[1:]}, from {count:,} column{'s' * (count != 1)}"),
            (
                "Method",
                method + ", with a log link" * (measured is not None and measured.deviance is not None),
            ),
            (_ORIGINS[version.origin], f"{version.created_at:%Y-%m-%d %H:%M} UTC{parent}"),
            ("Cut-off", version.threshold is not None and f"A probability of {version.threshold}"),
            ("Warnings", f"{warnings}, in the first section" if warnings else "None"),
            ("Note", version.note),
        ]
    )
    if measured:
        figures = performance.headlines(measured)[:_HEADLINES]
        tiles = (
            tag("div", tag("span", name), tag("b", value), tag("span", f"baseline {guess}"))
            for name, value, guess, _ in figures
        )
        yield tag("div", tiles, class_="figures")
        yield tag("p", f"On {measured.rows:,} held-out rows.", class_="note")
    else:
        yield paragraph("This version is not validated.")


def _sections(
    version: ModelOut, model: Model[Any], measured: Measured | None
) -> Iterator[tuple[str, Iterable[object]]]:
    if version.warnings:
        yield (
            "Warnings",
            [tag("ul", (tag("li", own.message, " ", tag("code", own.code)) for own in version.warnings))],
        )
    yield "Data", provenance.data(version, model)
    yield "Training request", provenance.request(version)
    yield "Validation", provenance.validation(version, measured)
    if measured:
        yield "Metrics against the baseline", performance.metrics(version, measured)
        yield "Calibration", performance.calibration(version, measured)
    if version.classes:
        yield "Decisions", performance.decisions(version, model.target, measured)
    if version.points:
        yield "Scorecard" if version.scorecard else "Points", scorecard(version, model)
    yield "The fitted model", fitted(version, model)
    yield "Limits", [tag("ul", (tag("li", limit) for limit in limits(version, model)))]
