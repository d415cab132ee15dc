"""What was fitted, for any algorithm: effects, coefficients, rates or class means, and the points."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import msgspec

from app.registry.schemas import ModelOut
from app.report.charts import Axis, strip
from app.report.effects import effects
from app.report.markup import Markup, block, note, paragraph, table, tag
from app.report.wording import NONE, between, count, factor, literal, number, p_value, percent, plain, quoted
from models.export.scorecard import list_card
from models.learners.table import LEARNERS
from models.learners.weightiest import describe_weightiest
from models.model import Model
from models.packing import plain_scalar
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore

Entry = dict[str, Any]
_MOST_LINES, _MOST_WORDS, _FEWEST_TERMS, _MOST_CLASSES, _MOST_CARD_LINES = 500, 100, 5, 8, 2000
_ERRORS = {
    "plain": "Standard errors assume independent rows and a rightly specified model.",
    "robust": "Standard errors are robust (sandwich, HC0), and assume independent rows.",
    "cluster": "Standard errors are clustered, so rows of one cluster need not be independent.",
}


def fitted(version: ModelOut, model: Model[Any]) -> Iterator[Markup]:
    score, has_text = model.fit.score, "text" in version.types.values()
    linear = score.linear if isinstance(score, GaussianScore) else score
    top = max(_FEWEST_TERMS, (_MOST_WORDS if has_text else _MOST_LINES) // model.target.outputs)
    width = linear.fitted.encoder.width if isinstance(linear, LinearScore) else 0
    found = describe_weightiest(model, top) if width > top else LEARNERS[model.algorithm].describe(model)
    described: Entry = msgspec.to_builtins(found, enc_hook=plain_scalar)
    unit, ratio = _scale(version, model)
    if "effects" in described:
        yield from effects(described["effects"], unit, ratio, version.params.get("monotone") or {})
        if isinstance(score, LinearScore) and score.outputs == 1:
            base = score.bias.item()
            yield tag(
                "p",
                f"The effects are added to a base of {number(base)}",
                ratio and f", whose exp is {factor(base)}",
                ".",
            )
        if words := [
            term for term in described["terms"] if any(version.types[c] == "text" for c in term["columns"])
        ]:
            yield block("The weightiest words", _terms(words, ratio))
    elif "terms" in described:
        yield from _coefficients(version, described, unit, ratio)
        if width > top:
            yield note(
                f"These are the {top} weightiest of {width:,} terms. GET "
                f"/v1/models/{version.name}@{version.version}/parameters has all."
            )
    elif "groups" in described:
        yield from _rates(version, described["groups"])
    elif entries := described.get("likelihoods") or described.get("means"):
        yield from _by_class(entries)
    else:
        yield paragraph(
            "A kernel model is a weighted sum over training rows. It has no coefficient or effect "
            "for a column,",
            "and no standard errors. The table of columns gives each one's importance.",
        )


def _scale(version: ModelOut, model: Model[Any]) -> tuple[str, str | None]:
    """What the score measures, and the name of a term's exponential."""
    if model.fit.score.link == "log":
        return f"the log of the expected {version.target}", "Relativity"
    if not version.classes:
        return version.target, None
    if version.positive is None:
        return "a class's score, of which only the differences between classes count", None
    if LEARNERS[model.algorithm].margins:
        return f"the margin in favour of {quoted(version.positive)}", None
    return f"the log odds of {quoted(version.positive)}", "Odds ratio"


def _coefficients(version: ModelOut, described: Entry, unit: str, ratio: str | None) -> Iterator[Markup]:
    terms = described["terms"]
    has_errors = any(term["std_error"] is not None for term in terms)
    is_penalised = version.params.get("l1") or version.params.get("l2")
    if has_errors:
        errors = _ERRORS.get(str(version.diagnostics.get("errors")), _ERRORS["plain"])
    elif is_penalised:
        errors = (
            "A penalty shrinks these coefficients, so they have no standard errors or p-values. A fit "
            'with "l2": 0 and no "l1" has them.'
        )
    else:
        errors = "This fit gives no standard errors, so the uncertainty of its coefficients is not known."
    yield paragraph(
        f"Each coefficient is what its term adds to {unit}, in the column's own units, with the "
        "others unchanged.",
        ratio and f"The {ratio.lower()} is exp(coefficient).",
        errors,
        has_errors and "Intervals are of 95%, and p-values are two-sided and not corrected for their number.",
    )
    for label, own in groupby(terms, lambda term: term["class"]):
        shown = _terms(list(own), ratio)
        yield shown if label is None else block(f"For {quoted(label)}", shown)
    for label, own in groupby(described.get("contrasts", ()), lambda term: term["class"]):
        yield block(
            f"{quoted(label)} against {quoted(described['reference_class'])}", _terms(list(own), "Odds ratio")
        )
    if any(term["coefficient"] is None for term in terms):
        yield note(f"A term marked {NONE} has no finite coefficient of its own.")


def _terms(terms: Sequence[Entry], ratio: str | None) -> Markup:
    # Levels share a unit, so they can be drawn on one scale. Numbers do not.
    levels = [term for term in terms if term["level"] is not None and term["coefficient"] is not None]
    scale = Axis("", [0, *(end for term in levels for end in term["interval"] or [term["coefficient"]])])
    drawn = set(map(id, levels))
    rows = [
        (
            term["term"],
            literal(term["class"]) if terms[0]["class"] != terms[-1]["class"] else None,
            term["against"],
            number(term["coefficient"]),
            None if term["std_error"] is None else number(term["std_error"], 3),
            p_value(term["p_value"]),
            factor(term["coefficient"]) if ratio else None,
            between(term["interval"], factor if ratio else number),
            strip(scale, term["coefficient"], term["interval"]) if id(term) in drawn else None,
        )
        for term in terms
    ]
    interval = "Its interval" if ratio else "Interval"
    return table(
        ["Term", "Class", "Against", "Coefficient", "Std. error", "p", ratio or "", interval, ""],
        rows,
        words=(0, 1, 2),
    )


def _rates(version: ModelOut, groups: Sequence[Entry]) -> Iterator[Markup]:
    labels = list(groups[0]["counts"])
    if version.classes and version.positive is not None:
        labels = [labels[version.classes.index(version.positive)]]
    largest = sorted(groups, key=lambda own: -sum(own["counts"].values()))[
        : max(1, _MOST_LINES // len(labels))
    ]
    rows = [
        (
            ", ".join(
                f"{name}: {'(missing)' if level is None else literal(level)}"
                for name, level in own["group"].items()
            )
            or "All rows",
            label,
            count(sum(own["counts"].values())),
            count(own["counts"][label]),
            percent(own["map"][label]),
            between(own["credible_interval"][label], percent),
        )
        for own in largest
        for label in labels
    ]
    yield paragraph(
        "Each group's rate is its own share of the class, drawn towards the prior. The largest group "
        "comes first.",
        len(largest) < len(groups) and f"These are {len(largest):,} of {len(groups):,} groups.",
    )
    yield table(
        ["Group", "Class", "Rows", "Of the class", "Rate", "95% credible interval"], rows, words=(0, 1)
    )


def _by_class(entries: Sequence[Entry]) -> Iterator[Markup]:
    def cell(entry: Entry, label: str) -> str:
        if "mean" not in entry:
            return percent(entry["probability"][label])
        variance = entry.get("variance", {}).get(label)
        return number(entry["mean"][label]) + (
            "" if variance is None else f" (sd {number(variance**0.5, 3)})"
        )

    labels = list(entries[0].get("mean") or entries[0]["probability"])
    yield paragraph(
        "This model compares how likely a row is in each class, so a column has no single coefficient.",
        "The table has each class's mean of a number, or its share of a level or word. The method "
        "gives no standard errors.",
        len(entries) > _MOST_LINES and f"These are the first {_MOST_LINES} of {len(entries):,} terms.",
        len(labels) > _MOST_CLASSES
        and f"Only the first {_MOST_CLASSES} of {len(labels):,} classes are shown.",
    )
    labels = labels[:_MOST_CLASSES]
    yield table(
        ["Term", *labels],
        ([own["term"], *(cell(own, label) for label in labels)] for own in entries[:_MOST_LINES]),
    )


def scorecard(version: ModelOut, model: Model[Any]) -> Iterator[Markup]:
    assert version.points
    scale = version.points
    yield paragraph(
        f"{plain(scale.score)} points stand for odds of {plain(scale.odds)} to 1 against "
        f"{quoted(version.positive)}, and",
        f"each {plain(scale.double)} more for twice those odds.",
        not version.scorecard
        and "The points vary smoothly with the columns, so there is no card of whole numbers.",
    )
    if not version.scorecard:
        return
    base, *lines = list_card(model)
    columns = [(name, list(own)) for name, own in groupby(lines, lambda line: line.column)]
    yield paragraph(
        f"A row's points are the base, {base.points}, plus one line of each table.",
        "A range [a, b) includes a and not b. (other) is any level that is not listed.",
        "Each line is rounded, so a total may differ from the exact points by up to "
        f"{plain((len(columns) + 1) / 2)}.",
        "The prediction goes by the exact probability, so a row so near the cut-off may fall on either side.",
    )
    if len(lines) > _MOST_CARD_LINES:
        yield note(
            f"The card has {len(lines):,} lines, too many to print. The export with format=scorecard "
            "has them."
        )
        return
    tables = (
        table(
            [name, "Points"],
            ((line.bin, f"{line.points:+}".replace("-", "−") if line.points else "0") for line in own),
        )
        for name, own in columns
    )
    yield tag("div", tables, class_="card")
