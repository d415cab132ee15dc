"""A model as one SELECT."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlglot import exp

from models.arrays import Floats
from models.cells.column import Column, Label
from models.cells.values import marked_numbers
from models.export.algebra import Operator
from models.export.formula import Formula
from models.export.spellings import slots_by_spelling, slots_by_value
from models.export.sql_steps import Expression, Steps
from models.model import Model
from models.notices import Refusal, Unsupported

DialectName = Literal["sqlite", "postgres", "duckdb", "bigquery"]
Expressions = Sequence[Expression]


@dataclass(frozen=True)
class _Dialect:
    text: str
    # A cell as a double, and NULL where it is missing.
    number: str
    # Stops the planner from pasting a step's expressions into each of their uses.
    fence: str = ""
    constant: str = "{}"
    greatest: str = "GREATEST"


_DIALECTS: dict[DialectName, _Dialect] = {
    # SQLite would cast "" and "NA" to 0.
    "sqlite": _Dialect(
        "TEXT",
        "CASE WHEN {0} GLOB '*[0-9]*' THEN CAST({0} AS REAL) END",
        " LIMIT -1 OFFSET 0",
        greatest="MAX",
    ),
    # Postgres takes a bare constant for an exact decimal, and would then compute in decimals.
    "postgres": _Dialect("TEXT", "NULLIF(CAST({0} AS FLOAT8), 'NaN')", " OFFSET 0", constant="{}::FLOAT8"),
    "duckdb": _Dialect("TEXT", "NULLIF(CAST({0} AS DOUBLE), 'NaN'::DOUBLE)"),
    "bigquery": _Dialect("STRING", "IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))"),
}
# Postgres raises an error where exp underflows.
_LEAST_EXPONENT = -700.0
# SQLite's functions take up to 127 arguments.
_MOST_ARGUMENTS = 100


def export_sql(model: Model[Any], dialect: DialectName, table: str, keep: Sequence[str] = ()) -> str:
    """Selects `keep`, `prediction`, and `probability_1`, ... in the order of the model's classes."""
    sql = _Sql(dialect)
    answer = Formula(model, sql).answer()
    results = {"prediction": sql.label(answer.scores, answer.labels) if answer.labels else answer.scores[0]}
    results |= {f"probability_{n}": chance for n, chance in enumerate(answer.probabilities or (), start=1)}
    for name in keep:
        if name.lower() in results:
            raise Refusal(
                "invalid_column", f'"keep" cannot hold "{name}", which the query itself gives.', name
            )
    selected = {sql.identifier(name): sql.steps.bind(sql.cell(name)) for name in keep} | results
    source = ".".join(sql.identifier(part) for part in table.split("."))
    return sql.steps.query(selected, source, _DIALECTS[dialect].fence)


class _Sql:
    def __init__(self, dialect: DialectName) -> None:
        self._name, self._dialect, self.steps = dialect, _DIALECTS[dialect], Steps()

    def identifier(self, name: str) -> str:
        # BigQuery reads escapes inside its quotes, and allows no backslash or backtick in a name.
        if not name or "\0" in name or (self._name == "bigquery" and set(name) & set("\\`\n\r")):
            raise Unsupported("cannot_export", f"{name!r} cannot be a name in {self._name}. Use format=json.")
        return exp.to_identifier(name, quoted=True).sql(self._name)

    def _literal(self, value: Label) -> str:
        if isinstance(value, str) and "\0" in value:
            raise Unsupported("cannot_export", f"SQL text cannot hold {value!r}. Use format=json.")
        return exp.convert(value).sql(self._name)

    def _float(self, value: float) -> str:
        # With an exponent, every dialect reads a double and divides it as one.
        digits = repr(abs(float(value)))
        written = self._dialect.constant.format(digits if "e" in digits else f"{digits}e0")
        return f"(-{written})" if value < 0 else written

    def cell(self, name: str) -> Expression:
        # SQLite reads an unknown bare name as a string; a qualified one is an error.
        return Expression(f"source.{self.identifier(name)}")

    def _number(self, column: Column) -> Expression:
        number = self._dialect.number.format(self.cell(column.name).sql)
        for marker in sorted(marked_numbers(column)):
            number = f"NULLIF({number}, {self._float(marker)})"
        return Expression(number)

    def constant(self, values: Sequence[float] | Floats) -> Expressions:
        return [Expression(self._float(value)) for value in values]

    def number(self, column: Column, fill: float) -> Expressions:
        return self.keep([Expression(f"COALESCE({self._number(column).sql}, {self._float(fill)})")])

    def gap(self, column: Column) -> Expressions:
        if column.holds != "number":
            return self.slot(column, (), missing=1, unseen=0)
        return self.keep([Expression(f"CASE WHEN {self._number(column).sql} IS NULL THEN 1 ELSE 0 END")])

    def slot(self, column: Column, levels: Sequence[str], *, missing: int, unseen: int) -> Expressions:
        if column.holds == "number":
            cell = self._number(column).sql
            cases = {self._float(value): slot for value, slot in slots_by_value(column, levels).items()}
        else:
            cell = f"LOWER(TRIM(CAST({self.cell(column.name).sql} AS {self._dialect.text})))"
            # Some databases lower only ASCII, so other spellings are lowered by the same function.
            cases = {
                self._literal(written.lower())
                if written.isascii()
                else f"LOWER({self._literal(written)})": slot
                for written, slot in slots_by_spelling(column, levels, missing).items()
            }
        known = _case(cell, {value: str(slot) for value, slot in cases.items()}, str(unseen))
        return self.keep([Expression(f"CASE WHEN {cell} IS NULL THEN {missing} ELSE {known} END")])

    def lookup(self, key: Expressions, table: Mapping[int, Floats], default: Floats) -> Expressions:
        def output(at: int, otherwise: float) -> Expression:
            cases = {str(k): self._float(row[at]) for k, row in table.items() if row[at] != otherwise}
            return Expression.of(_case(key[0].sql, cases, self._float(otherwise)), *key)

        return [output(at, otherwise) for at, otherwise in enumerate(default.tolist())]

    def join(self, vectors: Sequence[Expressions]) -> Expressions:
        return [expression for vector in vectors for expression in vector]

    def combine(self, left: Expressions, operator: Operator, right: Expressions) -> Expressions:
        return [Expression.of(f"({a.sql} {operator} {b.sql})", a, b) for a, b in _side_by_side(left, right)]

    def transform(self, vector: Expressions, matrix: Floats) -> Expressions:
        def times(value: Expression, weight: float) -> Expression:
            return value if weight == 1 else Expression.of(f"{value.sql} * {self._float(weight)}", value)

        return [
            self._total(
                [times(value, weight) for value, weight in zip(vector, weights, strict=True) if weight]
            )
            for weights in matrix.T.tolist()
        ]

    def _total(self, terms: Expressions) -> Expression:
        """In short runs, because databases limit the depth of an expression."""
        if len(terms) > 32:
            terms = [self._total(terms[: len(terms) // 2]), self._total(terms[len(terms) // 2 :])]
        return Expression.of(f"({' + '.join(term.sql for term in terms) or self._float(0)})", *terms)

    def if_above(
        self, left: Expressions, right: Expressions, then: Expressions, otherwise: Expressions
    ) -> Expressions:
        return [
            Expression.of(f"CASE WHEN {a.sql} > {b.sql} THEN {c.sql} ELSE {d.sql} END", a, b, c, d)
            for a, b, c, d in _side_by_side(left, right, then, otherwise)
        ]

    def largest(self, vector: Expressions) -> Expressions:
        if len(vector) > _MOST_ARGUMENTS:
            vector = self.join([self.largest(vector[0::2]), self.largest(vector[1::2])])
        return [
            Expression.of(f"{self._dialect.greatest}({', '.join(value.sql for value in vector)})", *vector)
        ]

    def exp(self, vector: Expressions) -> Expressions:
        least = self.constant([_LEAST_EXPONENT])
        powers = [Expression.of(f"EXP({value.sql})", value) for value in vector]
        return self.if_above(vector, least, powers, self.constant([0]))

    def keep(self, vector: Expressions) -> Expressions:
        return [self.steps.bind(expression) for expression in vector]

    def label(self, scores: Expressions, labels: Sequence[Label]) -> Expression:
        (best,) = self.keep(self.largest(scores))
        cases = " ".join(
            f"WHEN {score.sql} THEN {self._literal(label)}"
            for score, label in zip(scores, labels, strict=True)
        )
        return Expression.of(f"CASE {best.sql} {cases} END", best, *scores)


def _case(subject: str, cases: Mapping[str, str], otherwise: str) -> str:
    branches = " ".join(f"WHEN {value} THEN {result}" for value, result in cases.items())
    return f"CASE {subject} {branches} ELSE {otherwise} END" if cases else otherwise


def _side_by_side(*vectors: Expressions) -> Iterator[tuple[Expression, ...]]:
    width = max(map(len, vectors))
    return zip(*([*vector] * (width // len(vector)) for vector in vectors), strict=True)
