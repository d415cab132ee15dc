"""Charts as inline SVG, which read in black and white too."""

import math
from collections.abc import Callable, Iterable, Sequence

from app.report.markup import Markup, tag
from app.report.wording import plain

_WIDTH, _HEIGHT = 330, 215
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 16, 8, 36
_STRIP = 110
_LONGEST_TITLE = 42


class Axis:
    def __init__(self, title: str, values: Iterable[float], show: Callable[[float], str] = plain) -> None:
        self.title = title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"
        known = [value for value in values if abs(value) < 1e300] or [0.0]
        self.show, self.low, self.high = show, min(known), max(known)
        if self.high - self.low <= 1e-9 * abs(self.high) + 1e-300:
            margin = abs(self.high) / 2 if abs(self.high) > 1e-290 else 1
            self.low, self.high = self.low - margin, self.high + margin

    def share(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)

    def marks(self, most: int) -> list[float]:
        least = (self.high - self.low) / most
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * size for size in (1, 2, 2.5, 5, 10) if unit * size >= least * (1 - 1e-9))
        return [
            step * n
            for n in range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        ]


class Plot:
    def __init__(self, label: str, x: Axis, y: Axis) -> None:
        self._label, self._x, self._y, self._marks = label, x, y, list[Markup]()

    def _across(self, value: float) -> float:
        return _LEFT + self._x.share(value) * (_WIDTH - _LEFT - _RIGHT)

    def _up(self, value: float) -> float:
        return _HEIGHT - _BOTTOM - self._y.share(value) * (_HEIGHT - _TOP - _BOTTOM)

    def _path(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self._across(x):.1f},{self._up(y):.1f}" for x, y in zip(xs, ys, strict=False))

    def line(self, xs: Sequence[float], ys: Sequence[float], kind: str = "line") -> None:
        self._marks.append(tag("polyline", points=self._path(xs, ys), class_=kind))

    def band(self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float]) -> None:
        self._marks.append(
            tag("polygon", points=self._path([*xs, *xs[::-1]], [*lows, *highs[::-1]]), class_="band")
        )

    def dots(self, xs: Sequence[float], ys: Sequence[float]) -> None:
        self._marks += [
            tag("circle", cx=self._across(x), cy=self._up(y), r=3) for x, y in zip(xs, ys, strict=False)
        ]

    def drawn(self) -> Markup:
        x, y, floor, frame = self._x, self._y, _HEIGHT - _BOTTOM, []
        for mark in x.marks(5 if len(x.show(x.high)) < 8 else 3):
            at = self._across(mark)
            frame.append(tag("line", x1=at, x2=at, y1=_TOP, y2=floor, class_="grid"))
            frame.append(tag("text", x.show(mark), x=at, y=floor + 13, text_anchor="middle"))
        for mark in y.marks(5):
            at = self._up(mark)
            frame.append(tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=at, y2=at, class_="grid"))
            frame.append(tag("text", y.show(mark), x=_LEFT - 5, y=at + 3, text_anchor="end"))
        middle = (_LEFT + _WIDTH - _RIGHT) / 2
        frame.append(tag("text", x.title, x=middle, y=_HEIGHT - 5, text_anchor="middle"))
        turned = f"translate(10 {(_TOP + floor) / 2}) rotate(-90)"
        frame.append(tag("text", y.title, transform=turned, text_anchor="middle"))
        box = f"0 0 {_WIDTH} {_HEIGHT}"
        return tag("svg", frame, self._marks, viewBox=box, role="img", aria_label=self._label, class_="plot")


def strip(axis: Axis, value: float, interval: Sequence[float] | None) -> Markup:
    """For a table's cell: an estimate and its interval, beside a line at 0."""
    zero, at, *ends = (4 + axis.share(own) * (_STRIP - 8) for own in (0, value, *(interval or ())))
    marks = [
        tag("line", x1=zero, x2=zero, y1=0, y2=12, class_="guide"),
        tag("line", x1=ends[0], x2=ends[1], y1=6, y2=6, class_="line") if ends else None,
        tag("circle", cx=at, cy=6, r=2.5),
    ]
    return tag("svg", marks, viewBox=f"0 0 {_STRIP} 12", aria_hidden="true", class_="strip")


def bar(share: float) -> Markup:
    return tag(
        "svg",
        tag("rect", y=2, width=_STRIP * float(share), height=8),
        viewBox=f"0 0 {_STRIP} 12",
        aria_hidden="true",
        class_="strip",
    )
