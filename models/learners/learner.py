"""What a learner is given, and what it must give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from models.arrays import Floats, Ints
from models.cells.column import Cell, Column, ColumnFacts
from models.chunks import Chunks
from models.features.encoder import Encoder, Encoding
from models.features.examples import Encoded, Examples, Targets
from models.features.learning import learn_encoder
from models.features.levels import CALENDAR
from models.features.number_terms import count_monomials
from models.features.part import Part
from models.features.rows import Rows
from models.features.survey import Survey
from models.model import Fit, Model, State, Target, Task
from models.notices import Refusal

# "if needed": where plainer candidates leave something to gain. "after a lead": where the one before leads.
Turn = Literal["always", "if needed", "after a lead"]
Errors = Literal["plain", "robust", "cluster"]


_MOST_DENSE_TERMS, _FEWEST_WIDE_TERMS = 500, 30
# `auto` proposes a method that holds every row for up to so many.
MOST_ROWS_PROPOSED = 100_000


class Params(BaseModel):
    """An algorithm's own options."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def offered(title: str, when: dict[str, list[str]] | None = None, /, **choices: str) -> dict[str, Any]:
    """Marks a main param, which forms offer: its title, those of its choices, and what others must be."""
    return {"x-offered": {"title": title, "when": when or {}, "choices": choices}}


OwnParams = TypeVar("OwnParams", bound=Params)


def require_memory(needed: float, allowed: float, what: str, way_out: str) -> None:
    if needed > allowed:
        message = (
            f"{what} would need about {needed / 2**20:,.0f} MB, and a job may use {allowed / 2**20:,.0f} MB"
            f" (PLAINFIT_JOB_MEMORY_MB). {way_out}"
        )
        raise Refusal("too_large_to_fit", message)


@dataclass(frozen=True)
class Outline:
    """What is known of a request before a row is read. `classes` is 0 for a regression."""

    features: tuple[ColumnFacts, ...]
    rows: int
    classes: int
    encoding: Encoding
    memory: int
    target: ColumnFacts | None = None
    exposure: str | None = None
    errors: Errors = "plain"

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def of_type(self, *types: str) -> list[ColumnFacts]:
        return [facts for facts in self.features if facts.column.type in types]

    @property
    def terms(self) -> int:
        """About how many terms there will be, words aside."""
        return (
            count_monomials(len(self.of_type("number")), self.encoding.polynomial)
            + sum(facts.distinct for facts in self.of_type("category"))
            + len(self.of_type("date")) * (1 + sum(map(len, CALENDAR.values())))
            + sum(facts.missing > 0 for facts in self.features)
        )

    @property
    def is_narrow(self) -> bool:
        """Whether a method that works on a dense design is worth trying."""
        return not self.of_type("text") and self.terms <= _MOST_DENSE_TERMS

    @property
    def is_wide(self) -> bool:
        """Whether its terms are so many, beside its rows, that most may be noise."""
        return not self.of_type("text") and self.terms >= max(_FEWEST_WIDE_TERMS, self.rows / 10)

    @property
    def may_curve(self) -> bool:
        """Whether it is narrow, and has measurements along which a boundary could bend."""
        return self.is_narrow and bool(self.of_type("number", "date"))


@dataclass(frozen=True)
class Proposal:
    """Params for `auto` to try. It goes by rising `complexity`, and prefers the lower of two that tie."""

    complexity: int
    params: dict[str, Any]
    tried: Turn = "always"
    # It is tried a second time with word pairs and runs of characters.
    rich_text: bool = False


@dataclass(frozen=True)
class Training:
    """The rows that one fit may see. Every class has some, but for those that params alone named."""

    examples: Chunks[Examples]
    features: tuple[Column, ...]
    target: Target
    encoding: Encoding
    # How many folds tuning holds out in turn: 0 where the rows are too few. A row whose `Targets.fold`
    # is this number is in every fit, as all but the latest are for rows in time.
    folds: int
    seed: int = 0
    memory: int = 4 << 30
    # False for a fit that is only scored: it may skip inference, statistics and costly diagnostics.
    stored: bool = True
    # On time.monotonic(). A fit that reaches it stops short, and warns.
    deadline: float = float("inf")
    progress: Callable[[float], None] = lambda fraction: None
    # By class: the factor that is in each row's weight, and counts no further rows.
    class_weights: Floats | None = None
    # The column whose cells are in `Targets.exposure`.
    exposure: str | None = None
    errors: Errors = "plain"

    @cached_property
    def survey(self) -> Survey:
        return self.examples.map_reduce(partial(Survey.of, self.features), Survey.merge)

    def encoder(self, *, drop_first: bool) -> Encoder:
        """An unpenalised fit drops each category's first level, which the intercept stands for."""
        return learn_encoder(self.examples, self.features, self.survey, self.encoding, drop_first=drop_first)

    def encoded(self, encoder: Encoder) -> Chunks[Encoded]:
        return self.examples.map(lambda chunk: Encoded(encoder.encode(chunk.rows), chunk.targets))

    def standardized(self, encoder: Encoder) -> Chunks[Encoded]:
        return self.examples.map(lambda chunk: Encoded(encoder.standardized(chunk.rows), chunk.targets))


@dataclass(frozen=True)
class Feedback:
    """Rows to learn or to forget. Their classes count in `target`: the model's own, and any new ones."""

    examples: Examples
    forget: bool
    target: Target
    # Where each of the model's classes stands in `target`.
    moved: Ints
    # What the grown model may need while it is made.
    memory: float = float("inf")


@dataclass(frozen=True)
class Updated(Generic[State]):
    """`target` leaves out any class whose rows have all been forgotten."""

    fit: Fit[State]
    target: Target
    exact: bool


@dataclass(frozen=True)
class Influence:
    """A training row's part in one prediction. `index` is its place in the dataset, from 0."""

    index: int
    weight: float
    contribution: float

    @classmethod
    def of_shares(cls, shares: Floats, targets: Targets, top: int) -> list[Influence]:
        """The weightiest rows, where a prediction is Σ shareᵢ yᵢ."""
        return [
            cls(int(targets.index[at]), float(shares[at]), float(shares[at] * targets.target[at]))
            for at in np.argsort(-np.abs(shares), kind="stable")[:top]
        ]

    @staticmethod
    def weightiest(top: int, left: list[Influence], right: list[Influence]) -> list[Influence]:
        return sorted(left + right, key=lambda row: -abs(row.weight))[:top]


@dataclass(frozen=True, kw_only=True)
class Learner(Generic[OwnParams, State]):
    """An algorithm. What it cannot do is None; what only some of its fits can do raises `Unsupported`."""

    name: str
    # None for one that does either.
    task: Task | None
    params: type[OwnParams]
    # The type of `Fit.state`, by which it is checked when read back.
    state: Any
    # Refuses what cannot succeed, before any work.
    check: Callable[[Outline, OwnParams], None]
    fit: Callable[[Training, OwnParams], Fit[State]]
    # What was fitted, readable: `terms` for a linear score, and whatever else the method gives.
    describe: Callable[[Model[State]], dict[str, Any]]
    # Its scores are margins, not log odds: probabilities need calibration.
    margins: bool = False
    # Classes that the params name, though the data may lack them.
    named_classes: Callable[[OwnParams], Sequence[str]] | None = None
    update: Callable[[Model[State], Feedback], Updated[State]] | None = None
    # Exact prediction intervals, rows × 2, for a coverage; None where this fit has none.
    intervals: Callable[[Model[State], Rows, float], Floats | None] | None = None
    # From how many rows, of which class (None for any), and a seed.
    sample: Callable[[Model[State], int, int | None, int], list[dict[str, Cell]]] | None = None
    # The top so many for one row. The last argument gives the training rows, or refuses if they are gone.
    influence: Callable[[Model[State], Rows, int, Callable[[], Chunks[Examples]]], list[Influence]] | None = (
        None
    )
    # Its score is a sum of each column's own log likelihood, from which a missing cell is left out.
    sums_likelihoods: bool = False
    # The rows of `sample`, made one at a time.
    draw: Callable[[Model[State], int, int | None, int], Iterator[dict[str, Cell]]] | None = None
    # Its name for the console's readers.
    title: str = ""
    needs_features: bool = True
    # Whether a fit with these params needs only summaries of chunks, and so can run on a cluster.
    distributes: Callable[[OwnParams], bool] = lambda params: False
    proposals: Callable[[Outline], Iterable[Proposal]] = lambda outline: ()
    # Its `update` gives what a refit would, and so can forget rows too.
    forgets: bool = False
    # Which of its fits have an `update`, where not all do: "with squared loss".
    updates_only: str = ""
    # Whether a fit with these params has standard errors. None where no fit has, nor takes a `reference`.
    infers: Callable[[OwnParams], bool] | None = None
    # Whether a fit with these params can have a log link, and so an exposure.
    takes_exposure: Callable[[OwnParams], bool] = lambda params: False
    # The parts of a fit that each learned row changes throughout, and what makes them again from the rest.
    # A learned version may be stored without them, so `derive` must give the same in every later release.
    derived: tuple[str, ...] = ()
    derive: Callable[[Model[State]], Fit[State]] | None = None
    # How much of each of a part's terms the rows hold, where its state knows better than the part.
    term_shares: Callable[[Model[State], Part], Floats | None] = lambda model, part: None
