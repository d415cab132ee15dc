"""How a version did on held-out rows: its metrics, its decisions and its calibration."""

import math
from collections.abc import Iterator

from app.registry.schemas import ModelOut
from app.report.charts import Axis, Plot
from app.report.markup import Markup, block, note, paragraph, table, tag
from app.report.measured import Calibration, Measured, Residuals, Roc
from app.report.wording import between, count, literal, number, percent, plain, quoted
from models.model import Target
from models.prediction.decisions import threshold_log_odds

_LARGEST_MATRIX, _MOST_CLASSES = 8, 100
# In a validator's words. The console's are plainer.
METRICS = {
    "gini": ("Gini", "2 × AUC − 1. Higher is better."),
    "roc_auc": ("ROC AUC", "The chance that a row of a class outranks one that is not. Higher is better."),
    "ks": ("KS", "The widest gap between the classes' score distributions. Higher is better."),
    "average_precision": (
        "Average precision",
        "The area under the precision-recall curve. Higher is better.",
    ),
    "log_loss": ("Log loss", "Mean −ln of the probability given to the true class. Lower is better."),
    "brier": ("Brier score", "The mean squared error of the probability. Lower is better."),
    "cost": ("Cost a row", "Of the mistakes at the cut-off. The baseline is the cheaper constant decision."),
    "accuracy": ("Accuracy", "The share of rows whose label is predicted rightly."),
    "balanced_accuracy": ("Balanced accuracy", "The mean of the classes' recalls."),
    "macro_f1": ("Macro F1", "The mean of the classes' F1 scores."),
    "deviance": ("Mean deviance", "Of the fitted family. Lower is better."),
    "rmse": ("RMSE", "The root of the mean squared error. Lower is better."),
    "mae": ("MAE", "The mean absolute error. Lower is better."),
    "r2": ("R²", "The share of the target's variance that is accounted for. Higher is better."),
}


def headlines(measured: Measured) -> list[tuple[str, str, str, str]]:
    """Each metric's name, value, baseline and meaning."""
    return [
        (title, number(value), number(getattr(measured.baseline, name)), meaning)
        for name, (title, meaning) in METRICS.items()
        if (value := getattr(measured, name)) is not None
    ]


def metrics(version: ModelOut, measured: Measured) -> Iterator[Markup]:
    guess = (
        "the commonest class, with each class's share as its probability" if version.classes else "the mean"
    )
    yield table(["Metric", "Model", "Baseline", "Meaning"], headlines(measured), words=(0, 3))
    yield note(
        f"The baseline always predicts {guess}.",
        version.exposure
        and "For the deviance it predicts one overall rate times each row's exposure. "
        "The other baselines ignore the exposure, so judge by the deviance.",
    )
    if version.positive is not None and measured.curves.roc:
        yield block("ROC curve", tag("div", _roc(measured.curves.roc[0]), class_="pair"))
    if (residuals := measured.curves.residuals) and len(residuals.edges) > 1:
        yield block("Residuals", tag("div", _residuals(residuals), class_="pair"))


def _shares(title: str, *values: float) -> Axis:
    return Axis(title, values or (0, 1), lambda share: f"{plain(100 * share)}%")


def _roc(roc: Roc) -> Iterator[Markup]:
    plot = Plot("ROC curve", _shares("False positive rate"), _shares("True positive rate"))
    plot.line([0, 1], [0, 1], "guide")
    plot.line(roc.false_positive_rate, roc.true_positive_rate)
    yield plot.drawn()
    yield note(
        "Each point is one possible cut-off. The dashes are the baseline, and KS is the curve's "
        "greatest distance from them."
    )


def _residuals(residuals: Residuals) -> Iterator[Markup]:
    plot = Plot(
        "Residuals",
        Axis("Actual less predicted", residuals.edges),
        _shares("Share of rows", 0, *residuals.shares),
    )
    heights = [share for share in residuals.shares for _ in range(2)]
    plot.band([edge for edge in residuals.edges for _ in range(2)][1:-1], [0] * len(heights), heights)
    yield plot.drawn()
    yield note("How far held-out rows lay from their predictions, on a sample of up to 5,000.")


def decisions(version: ModelOut, target: Target, measured: Measured | None) -> Iterator[Markup]:
    yield paragraph(*_rule(version, target, measured is not None))
    if measured is None:
        return
    shown = sorted(range(len(target.classes)), key=lambda at: -measured.per_class[at].support)[:_MOST_CLASSES]
    places = sorted(shown) if len(shown) <= _LARGEST_MATRIX else []
    titles = [
        "Actual class",
        "Rows",
        *(f"Predicted {literal(target.labels[at])}" for at in places),
        "Precision",
        "Recall",
        "F1",
    ]
    rows = [
        (
            literal((own := measured.per_class[at]).label),
            count(own.support),
            *(count(measured.confusion_matrix[at][said]) for said in places),
            percent(own.precision),
            percent(own.recall),
            number(own.f1, 3),
        )
        for at in sorted(shown)
    ]
    yield table(titles, rows)
    if len(shown) < len(target.classes):
        yield note(f"These are the {len(shown)} commonest of {len(target.classes):,} classes.")
    if (positive := target.positive) is not None:
        of_positives, of_negatives = (
            measured.confusion_matrix[positive],
            measured.confusion_matrix[1 - positive],
        )
        rates = {
            f"Predicted {quoted(version.positive)}": (
                of_positives[positive] + of_negatives[positive],
                sum(of_positives + of_negatives),
            ),
            "False positive rate": (of_negatives[positive], sum(of_negatives)),
            "False negative rate": (of_positives[1 - positive], sum(of_positives)),
        }
        yield paragraph(
            *(f"{name}: {percent(part / whole)}." for name, (part, whole) in rates.items() if whole)
        )


def _rule(version: ModelOut, target: Target, is_measured: bool) -> Iterator[str]:
    if target.threshold is None:
        yield "No cut-off is stored: the class with the highest score is predicted."
        return
    yield f"{quoted(version.positive)} is predicted where its probability is at least {target.threshold}."
    if target.points and math.isfinite(cut := threshold_log_odds(target)):
        yield (f"That is {number(target.points.at_even_odds + target.points.slope * cut)} points or fewer.")
    if costs := target.costs:
        yield (
            "This cut-off cost least on the held-out rows, where a false positive costs "
            f"{plain(costs.false_positive)} "
            f"and a false negative {plain(costs.false_negative)}."
        )
        if is_measured:
            yield (
                "So that this choice does not flatter them, the counts below, and the cost, accuracy "
                "and F1 above, "
                "decide each part of the held-out rows by a cut-off chosen on the other parts."
            )
    else:
        yield "The training request set this cut-off."


def calibration(version: ModelOut, measured: Measured) -> Iterator[Markup]:
    curve = measured.curves.calibration_by_count or measured.curves.calibration
    if curve:
        yield tag(
            "div",
            _calibration_plot(version, curve),
            note(*_calibration_note(version, measured, curve)),
            class_="pair",
        )
    else:
        yield paragraph("This version holds no calibration curve.")
    if measured.deciles:
        rows = [
            (
                str(own.decile),
                between((own.lowest or 0, own.highest or 0), number if own.predicted is None else percent),
                count(own.rows),
                count(own.positives),
                percent(own.predicted),
                percent(own.observed),
                number(own.lift, 3),
                percent(own.captured),
            )
            for own in measured.deciles
        ]
        titles = ["Decile", "Probability", "Rows", "Positives", "Predicted", "Observed", "Lift", "Captured"]
        meaning = (
            "Lift is the observed rate over the overall one. Captured is the share of all positives "
            "in this decile "
            "and those above it. Tied rows on an edge are shared in proportion."
        )
        yield block("Deciles", table(titles, rows), note(meaning))
    elif curve:
        show = percent if version.classes else number
        bins = [
            (
                str(at),
                count(rows),
                show(said),
                show(was),
                number(was / said, 3) if was is not None and said and said > 0 else "",
            )
            for at, (rows, said, was) in enumerate(
                zip(curve.rows, curve.predicted, curve.observed, strict=False), 1
            )
        ]
        yield block(
            "By rising prediction",
            table(["Group", "Rows", "Predicted", "Observed", "Observed ÷ predicted"], bins),
        )


def _calibration_plot(version: ModelOut, curve: Calibration) -> Markup:
    pairs = [
        (x, y)
        for x, y in zip(curve.predicted, curve.observed, strict=False)
        if x is not None and y is not None
    ]
    values = [value for pair in pairs for value in pair] or [0.0]
    margin = (max(values) - min(values)) / 20
    ends = (
        [0, min(1, max(values) + margin)] if version.classes else [min(values) - margin, max(values) + margin]
    )
    x, y = (
        _shares(title, *ends) if version.classes else Axis(title, ends) for title in ("Predicted", "Observed")
    )
    plot = Plot("Calibration", x, y)
    plot.line(ends, ends, "guide")
    plot.dots([x for x, _ in pairs], [y for _, y in pairs])
    return plot.drawn()


def _calibration_note(version: ModelOut, measured: Measured, curve: Calibration) -> Iterator[str]:
    if version.positive is not None:
        what = f"probability of {quoted(version.positive)}"
    elif version.classes:
        what = "probability of the predicted class"
    else:
        what = f"{version.target} for each unit of {version.exposure}" if version.exposure else version.target
    size = "count" if measured.curves.calibration_by_count else "width"
    yield f"Held-out rows in groups of equal {size}, by the predicted {what}."
    yield "A dot on the dashes is a group whose mean prediction is what was observed."
    if version.classes and (total := sum(curve.rows)):
        said, was = (
            sum(n * (v or 0) for n, v in zip(curve.rows, own, strict=False)) / total
            for own in (curve.predicted, curve.observed)
        )
        yield f"Over all rows, {percent(said)} was predicted and {percent(was)} observed."
