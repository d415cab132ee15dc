"""What a version was made from: its data, its request and its validation."""

from collections.abc import Iterator, Mapping
from typing import Any

from app.registry.schemas import ModelOut
from app.report.charts import bar
from app.report.markup import Markup, block, facts, note, paragraph, table
from app.report.measured import Measured
from app.report.wording import NONE, count, literal, number, percent, plain, quoted
from models.cells.column import Column
from models.cells.values import json_value, listed
from models.model import FeatureProfile, Model

_MOST_COLUMNS, _MOST_NAMES, _LEVELS_NAMED = 200, 40, 4


def data(version: ModelOut, model: Model[Any]) -> Iterator[Markup]:
    weights = ", ".join(f"{quoted(label)} × {plain(own, 4)}" for label, own in model.class_weights.items())
    changed = ", after rows were learned or forgotten" * (version.parent is not None)
    yield facts(
        [
            ("Dataset id", version.dataset or "Not recorded: this model was imported"),
            ("Rows fitted", f"{version.rows:,}{changed}"),
            (
                "Among them",
                version.records and f"{version.records:,} recorded predictions with their outcomes",
            ),
            ("Target", version.target),
            ("Classes", version.classes and listed(version.classes, _MOST_NAMES)),
            ("Positive class", version.positive is not None and literal(version.positive)),
            ("Exposure", version.exposure and f"{version.exposure}, which multiplies the prediction"),
            ("Row weights", model.weight and model.weight.name),
            ("Class weights", weights),
            ("Incomplete rows", "Left out of the fit" if model.drop_missing else "Kept"),
            ("Not predictors", listed(model.unused, _MOST_NAMES)),
        ]
    )
    sizes = {name: size for name, size in model.importance.items() if name != version.exposure}
    columns = sorted(model.features, key=lambda column: -sizes.get(column.name, -1))
    if not columns:
        return
    largest = max(sizes.values(), default=0) or 1
    rows = [
        (
            column.name,
            "exposure" if column.is_exposure else column.type,
            _spread(model, column),
            percent(own.shares[-1]) if (own := model.profiles.get(column.name)) and own.shares else NONE,
            *(
                (number(sizes[column.name], 3), bar(sizes[column.name] / largest))
                if column.name in sizes
                else (None, None)
            ),
        )
        for column in columns[:_MOST_COLUMNS]
    ]
    sampled = max((own.rows for own in model.profiles.values()), default=0)
    yield block(
        "Columns",
        table(["Column", "Type", "Values in training", "Missing", "Importance", ""], rows, words=(0, 1, 2)),
        note(
            sizes and "Importance is the standard deviation of the column's contribution to the score.",
            0 < sampled != version.rows and f"Medians and shares are of {sampled:,} training rows.",
            len(columns) > _MOST_COLUMNS
            and f"These are the first {_MOST_COLUMNS} of {len(columns):,} columns.",
        ),
    )


def _spread(model: Model[Any], column: Column) -> str:
    profile, extent = model.profiles.get(column.name, FeatureProfile()), model.extents.get(column.name)
    if column.type == "text":
        return f"commonest words: {', '.join(profile.levels[: 2 * _LEVELS_NAMED])}"
    if column.type == "category":
        named = [
            f"{level} {percent(share)}"
            for level, share in zip(profile.levels[:_LEVELS_NAMED], profile.shares, strict=False)
        ]
        more = (len(profile.levels) if profile.known is None else len(profile.known)) - len(named)
        return ", ".join(named) + (f" and {more:,} more" if more > 0 else "")

    def shown(value: float) -> str:
        return plain(value) if column.type == "number" else str(json_value(column, value))[:10]

    span = extent.span if extent and not extent.estimated else None
    parts = [
        span and f"{shown(span.low)} to {shown(span.high)}",
        profile.median is not None and f"median {shown(profile.median)}",
    ]
    return ", ".join(part for part in parts if part) or NONE


def request(version: ModelOut) -> Iterator[Markup]:
    if version.request:
        asked = {name: value for name, value in version.request.items() if name != "note"}
        yield block("As it was sent", _settings(asked), note("Every other field had its default."))
    else:
        yield paragraph("This model was imported, and an export does not hold its training request.")
    yield block("As it was resolved", _settings({"algorithm": version.algorithm, **version.params}))
    figures = {name: own for name, own in version.diagnostics.items() if isinstance(own, str | int | float)}
    if figures:
        shown = (
            (name, plain(own) if isinstance(own, float) else literal(own)) for name, own in figures.items()
        )
        yield block("What the fit reported", facts((name.replace("_", " "), own) for name, own in shown))


def _settings(settings: Mapping[str, Any]) -> Markup:
    return facts((name, literal(value)) for name, value in settings.items())


def validation(version: ModelOut, measured: Measured | None) -> Iterator[Markup]:
    if measured is None:
        yield paragraph(
            "This version has no metrics from held-out rows. Nothing here shows how well it predicts."
        )
    else:
        yield paragraph(
            *_scheme(version),
            f"The metrics pool {count(measured.rows)} held-out rows. Each was predicted by a fit that "
            "had not "
            "seen it, with the encoding and any tuning done again without it. The stored model was "
            "then fitted "
            "on all rows.",
            version.metrics_from
            and f"This was done for version {version.metrics_from}, before rows were learned or forgotten.",
        )
    if version.leaderboard:
        rows = [
            (
                literal(entry.get("algorithm")),
                literal(entry.get("params")),
                *(
                    number(own if isinstance(own := entry.get(key), float | int) else None)
                    for key in ("score", "std_error")
                ),
                "chosen" if entry.get("chosen") else entry.get("error") or "",
            )
            for entry in version.leaderboard
        ]
        titles = ["Algorithm", "Params", literal(version.leaderboard[0].get("metric")), "Std. error", ""]
        choice = (
            "The simplest within one standard error of the best is kept. These scores made the choice, "
            "so they are not the metrics."
        )
        yield block("Candidates that were compared", table(titles, rows, words=(0, 1, 4)), note(choice))


def _scheme(version: ModelOut) -> Iterator[str]:
    scheme = version.validation or {}
    if isinstance(share := scheme.get("holdout"), float):
        yield f"{percent(share)} of the rows were held out, once."
    elif "folds" in scheme:
        yield f"Cross-validation on {scheme['folds']} folds."
    if "order_by" in scheme:
        yield (
            f"Rows were taken in the order of {quoted(scheme['order_by'])}, and each fit was scored only "
            "on later ones."
        )
    elif "group" in scheme:
        yield f"Rows that share a {quoted(scheme['group'])} were held out together."
    else:
        seed = f" (seed {version.request.get('seed', 0)})" if version.request else ""
        yield f"Rows were drawn at random{seed}{', in proportion to the classes' if version.classes else ''}."
