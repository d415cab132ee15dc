"""The options of naive Bayes, and which likelihood they give each column."""

from typing import Literal

import numpy as np
from pydantic import Field

from models.arrays import Floats
from models.cells.column import Column, ColumnFacts
from models.features.number_terms import Domain, outside
from models.learners.learner import Outline, Params, require_memory
from models.notices import Refusal

Likelihood = Literal["categorical", "multinomial", "bernoulli", "gaussian", "buckets"]

DOMAINS: dict[Likelihood, Domain] = {"multinomial": "counts", "bernoulli": "flags"}

_DEFAULT_BUCKETS = 10
_LARGEST_COUNT = 1e100
_SUITED: dict[str, tuple[Likelihood, ...]] = {
    "category": ("categorical",),
    "text": ("multinomial", "bernoulli"),
    "number": ("gaussian", "buckets", "multinomial", "bernoulli"),
    "date": ("gaussian", "buckets"),
}
# A count is held in the statistics, its estimate and its weight, and twice more while they are made.
BYTES_A_COUNT = 6 * 8


class NaiveBayesParams(Params):
    """One likelihood for each column, independent given the class."""

    smoothing: float = Field(
        1.0, ge=0, le=1e12, description="Added to every count. 1 is Laplace smoothing, and 0 the MLE."
    )
    text: Literal["multinomial", "bernoulli"] = Field(
        "multinomial", description="For text columns: count each word, or note only whether it is there."
    )
    numbers: Literal["gaussian", "buckets", "multinomial", "bernoulli"] = Field(
        "gaussian",
        description="For number columns. `multinomial` takes counts, as one bag; `bernoulli` takes 0 and 1.",
    )
    likelihoods: dict[str, Likelihood] = Field(
        default_factory=dict, description="By column name, overriding `text` and `numbers`."
    )
    buckets: int = Field(
        _DEFAULT_BUCKETS, ge=2, le=1000, description="How many quantile bins the `buckets` likelihood makes."
    )
    shared_variance: bool = Field(
        False, description="Give all classes the pooled variance of a Gaussian column, which makes it linear."
    )

    def likelihood_of(self, column: Column) -> Likelihood:
        if column.type == "category":
            return "categorical"
        by_type: dict[str, Likelihood] = {"text": self.text, "number": self.numbers, "date": "gaussian"}
        return self.likelihoods.get(column.name, by_type[column.type])


def check(outline: Outline, params: NaiveBayesParams) -> None:
    features = {facts.column.name: facts for facts in outline.features}
    for name, likelihood in params.likelihoods.items():
        if name not in features:
            message = (
                f'"likelihoods" names "{name}", which is not a feature. Add it to "features", or drop it.'
            )
            raise Refusal("unknown_column", message, name)
        _check_suits(features[name], likelihood)
    for facts in outline.of_type("number"):
        if facts.minimum is not None and facts.maximum is not None:
            extremes = np.array([facts.minimum, facts.maximum] + [0.5] * (facts.distinct > 2))
            require_in_range(facts.column.name, params.likelihood_of(facts.column), extremes)
    _check_all_used(outline, params)
    bucketed = sum(params.likelihood_of(facts.column) == "buckets" for facts in outline.features)
    needed = (outline.terms + bucketed * params.buckets) * outline.classes * BYTES_A_COUNT * 4
    way_out = 'Leave out columns with many levels, lower "polynomial", or merge rare classes.'
    require_memory(
        needed, outline.memory, f"{outline.terms:,} terms for {outline.classes:,} classes", way_out
    )


def require_in_range(column: str, likelihood: Likelihood, values: Floats) -> None:
    if likelihood == "multinomial" and (outside("counts", values) | (values > _LARGEST_COUNT)).any():
        cause = "holds a negative or enormous number, and the multinomial likelihood takes counts"
    elif likelihood == "bernoulli" and outside("flags", values).any():
        cause = "holds numbers other than 0 and 1, which are all that the Bernoulli likelihood takes"
    else:
        return
    message = f'Column "{column}" {cause}. Correct it, or give it "gaussian" or "buckets" in "likelihoods".'
    raise Refusal("unsuited_likelihood", message, column)


def _check_suits(facts: ColumnFacts, likelihood: Likelihood) -> None:
    column = facts.column
    # With two levels, the two likelihoods are the same.
    is_flag = column.type == "category" and likelihood == "bernoulli" and facts.distinct <= 2
    if likelihood not in _SUITED[column.type] and not is_flag:
        suited = " or ".join(f'"{name}"' for name in _SUITED[column.type])
        message = (
            f'The {column.type} column "{column.name}" cannot take the likelihood "{likelihood}".'
            f' Use {suited}, or change its type with "types".'
        )
        raise Refusal("unsuited_likelihood", message, column.name)


def _check_all_used(outline: Outline, params: NaiveBayesParams) -> None:
    used = {params.likelihood_of(facts.column) for facts in outline.features}
    of_numbers = {params.likelihood_of(facts.column) for facts in outline.of_type("number")}
    for option, given, needs, among in (
        ("buckets", params.buckets != _DEFAULT_BUCKETS, "buckets", used),
        ("shared_variance", params.shared_variance, "gaussian", used),
        ("polynomial", outline.encoding.polynomial > 1, "gaussian", of_numbers),
    ):
        if given and needs not in among:
            message = (
                f'"{option}" applies to number columns with the likelihood "{needs}", and there are none.'
                f' Leave it out, or set "numbers" to "{needs}".'
            )
            raise Refusal("unused_param", message)
