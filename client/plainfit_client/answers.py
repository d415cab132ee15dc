"""What the service answers. Fields that a newer service adds are passed over."""

from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

Label = str | int | float | bool
Shape = TypeVar("Shape")


def build(shape: type[Shape], answer: dict[str, Any], **parsed: Any) -> Shape:
    known: Any = shape
    return shape(**({f.name: answer[f.name] for f in fields(known) if f.name in answer} | parsed))


@dataclass(frozen=True)
class Notice:
    code: str
    message: str
    column: str | None = None
    # What would mend it: {"step": "reread" or "train", "set": that step's options}.
    remedy: dict[str, Any] | None = field(default=None, hash=False)


def notices_in(answer: dict[str, Any]) -> list[Notice]:
    return [build(Notice, warning) for warning in answer.get("warnings", ())]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    missing: int
    distinct: int
    profile: dict[str, Any] = field(repr=False)
    left_out: str | None = None


@dataclass(frozen=True)
class Contribution:
    feature: str
    contribution: float
    # For a text column: each word that counted, with its part.
    words: dict[str, float]
    # Under a log link: what the column multiplies the base by.
    factor: float | None = None


@dataclass(frozen=True)
class Explanation:
    """`base` and the contributions add up to `score`."""

    base: float
    score: float
    contributions: list[Contribution]

    @classmethod
    def of(cls, answer: dict[str, Any]) -> Self:
        contributions = [
            build(
                Contribution, one, words={word["word"]: word["contribution"] for word in one.get("words", ())}
            )
            for one in answer["contributions"]
        ]
        return build(cls, answer, contributions=contributions)


@dataclass(frozen=True)
class Reason:
    feature: str
    contribution: float


@dataclass(frozen=True)
class Prediction:
    """A field that this model or request does not give is None."""

    # None where the model abstained, or the row has an `error`.
    prediction: Label | None
    version: int
    probabilities: dict[str, float] | None = None
    score: float | None = None
    distance: float | None = None
    interval: list[float] | None = None
    plausible: list[Label] | None = None
    explanation: Explanation | None = None
    warnings: list[Notice] = field(default_factory=list)
    error: str | None = None
    points: float | None = None
    reasons: list[Reason] | None = None

    @classmethod
    def of(cls, answer: dict[str, Any], version: int) -> Self:
        explanation = Explanation.of(answer["explanation"]) if answer.get("explanation") else None
        reasons = [build(Reason, one) for one in answer["reasons"]] if "reasons" in answer else None
        return build(
            cls,
            answer,
            version=version,
            explanation=explanation,
            reasons=reasons,
            warnings=notices_in(answer),
        )

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value not in (None, []))
        return f"Prediction({', '.join(given)})"


@dataclass(frozen=True)
class Version:
    """One fit. In a list, `metrics` has only the headline figures, and `params` to `warnings` are empty."""

    name: str
    version: int
    aliases: list[str]
    algorithm: str
    task: str
    target: str
    rows: int
    dataset: str | None
    origin: str
    created_at: str
    metrics: dict[str, Any] | None = field(repr=False)
    params: dict[str, Any] = field(default_factory=dict, repr=False)
    features: list[str] = field(default_factory=list, repr=False)
    classes: list[Label] | None = field(default=None, repr=False)
    positive: Label | None = field(default=None, repr=False)
    diagnostics: dict[str, Any] = field(default_factory=dict, repr=False)
    leaderboard: list[dict[str, Any]] | None = field(default=None, repr=False)
    learning_curve: list[dict[str, Any]] | None = field(default=None, repr=False)
    warnings: list[Notice] = field(default_factory=list, repr=False)
    note: str | None = field(default=None, repr=False)
    records: int = field(default=0, repr=False)
    exposure: str | None = field(default=None, repr=False)
    threshold: float | None = field(default=None, repr=False)
    costs: dict[str, float] | None = field(default=None, repr=False)
    points: dict[str, float] | None = field(default=None, repr=False)
    scorecard: bool = field(default=False, repr=False)
    unused: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, answer: dict[str, Any]) -> Self:
        return build(cls, answer, warnings=notices_in(answer))
