"""An additive model's effects: a curve or a table for each column, and a grid for each pair."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from app.report.charts import Axis, Plot, strip
from app.report.markup import Markup, block, note, paragraph, table, tag
from app.report.wording import between, count, factor, literal, number, plain, quoted, stretch

Effect = dict[str, Any]
_MOST_EFFECTS, _MOST_KNOTS, _MOST_ACROSS, _MOST_DOWN = 120, 9, 6, 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def effects(
    listed: Sequence[Effect], unit: str, ratio: str | None, monotone: dict[str, str]
) -> Iterator[Markup]:
    """`ratio` names exp(effect), where that means something."""
    drawn = [effect for effect in listed if "x" in effect]
    yield paragraph(
        f"Each effect is what a value adds to {unit}, with the other columns unchanged, against the average",
        "training row. The weightiest comes first.",
        ratio and f"The {ratio.lower()} is exp(effect), against the same average.",
        "The 95% bands are the posterior's at the chosen smoothness, point by point. They do not "
        "allow for the",
        "choice of steps, smoothness or pairs, nor for a monotone constraint, and they take rows as "
        "independent.",
        len(drawn) > _MOST_EFFECTS and f"These are the first {_MOST_EFFECTS} of {len(drawn):,} effects.",
    )
    tabled = [own for own in drawn if "grid" not in own and not _is_curve(own)]
    scale = Axis("", [0, *(end for own in tabled for point in _points(own) for end in point[2])])
    for effect in drawn[:_MOST_EFFECTS]:
        title = " and ".join(_axis_name(effect, at) for at in range(len(effect["columns"])))
        if direction := monotone.get(effect["columns"][0]):
            title += f", constrained to be {direction}"
        if effect["class"] is not None:
            title += f", for {quoted(effect['class'])}"
        if "grid" in effect:
            yield block(title, _grid(effect))
        elif _is_curve(effect):
            points = _points(effect)
            shown = [points[at] for at in _spaced(len(effect["x"]), _MOST_KNOTS)] + points[len(effect["x"]) :]
            rows = [
                (name, number(y, 3), between(band, _short), factor(y) if ratio else None)
                for name, y, band, _ in shown
            ]
            yield block(
                title,
                tag(
                    "div",
                    _curve(effect),
                    table(["At", "Effect", "95% band", ratio or ""], rows),
                    class_="pair",
                ),
            )
        else:
            yield block(title, _table(effect, ratio, scale))


def _short(value: float) -> str:
    return number(value, 3)


def _is_curve(effect: Effect) -> bool:
    return effect["shapes"][0] == "line" and len(effect["x"]) > 2 and not effect["calendar"][0]


def _axis_name(effect: Effect, at: int) -> str:
    calendar = effect.get("calendar", [None])[at]
    return str(effect["columns"][at]) + (f" ({calendar})" if calendar else "")


def _name(point: object, shape: str) -> str:
    if point is None:
        return "(missing)"
    if isinstance(point, str):
        return stretch(point) if shape == "steps" else point
    return plain(point) if isinstance(point, int | float) else literal(point)


def _points(effect: Effect) -> list[tuple[str, float, tuple[float, float], float]]:
    """Each one's name, effect, band and rows."""
    points = list(zip(*(effect[key] for key in ("x", "y", "low", "high", "rows")), strict=False))
    if gap := effect.get("missing"):
        points.append((None, gap["y"], gap["low"], gap["high"], gap["rows"]))
    return [(_name(x, effect["shapes"][0]), y, (low, high), rows) for x, y, low, high, rows in points]


def _spaced(size: int, most: int) -> list[int]:
    return sorted({round(at * (size - 1) / (most - 1)) for at in range(most)})


def _table(effect: Effect, ratio: str | None, scale: Axis) -> Iterator[Markup]:
    rows = [
        (
            *(name, count(rows), _short(y), between(band, _short), strip(scale, y, band)),
            *((factor(y), between(band, factor)) if ratio else (None, None)),
        )
        for name, y, band, rows in _points(effect)
    ]
    yield table(["Value", "Rows", "Effect", "95% band", "", ratio or "", "95% band"], rows)
    if len(rows) >= 100:
        yield note("Only the 100 commonest levels are listed.")


def _curve(effect: Effect) -> Markup:
    xs, title = effect["x"], effect["columns"][0]
    if isinstance(xs[0], str):
        xs = [(datetime.fromisoformat(x).replace(tzinfo=UTC) - _EPOCH) / timedelta(1) for x in xs]
        across = Axis(title, xs, lambda days: (_EPOCH + timedelta(math.floor(days))).date().isoformat())
    else:
        across = Axis(title, xs)
    plot = Plot(f"Effect of {title}", across, Axis("Effect", [0, *effect["low"], *effect["high"]]))
    plot.band(xs, effect["low"], effect["high"])
    plot.line([xs[0], xs[-1]], [0, 0], "guide")
    plot.line(xs, effect["y"])
    return plot.drawn()


def _grid(effect: Effect) -> Iterator[Markup]:
    down, across = _spaced(len(effect["x"]), _MOST_DOWN), _spaced(len(effect["y"]), _MOST_ACROSS)
    grid, high, (first, second) = effect["grid"], effect["high"], effect["shapes"]
    titles = [
        f"{_axis_name(effect, 0)} ↓ {_axis_name(effect, 1)} →",
        *(_name(effect["y"][j], second) for j in across),
    ]
    rows = [
        [
            _name(effect["x"][i], first),
            *(f"{number(grid[i][j], 2)} ± {number(high[i][j] - grid[i][j], 2)}" for j in across),
        ]
        for i in down
    ]
    yield table(titles, rows)
    whole = len(effect["x"]), len(effect["y"])
    yield note(
        "What the pair adds beyond its two columns' own effects, with the half-width of its 95% band.",
        (len(down), len(across)) != whole
        and f"These points are spread over a grid of {whole[0]} × {whole[1]}.",
    )
