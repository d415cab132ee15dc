"""A model as one SELECT."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlglot import Dialect, exp

from models.arrays import Floats
from models.cells.column import Column, Label
from models.cells.numbers import read_number
from models.cells.values import MARKERS, SPACES, TRUTHS, marked_numbers
from models.export.formula import Formula
from models.export.spellings import fold_spellings, slots_by_spelling, slots_by_value, trained_spellings
from models.export.sql_dialects import DIALECTS
from models.export.sql_dialects import DialectName as DialectName
from models.export.sql_steps import MOST_JOINS, Expression, Steps
from models.features.algebra import Operator
from models.model import Model
from models.notices import Refusal, Unsupported
from models.prediction.top_reasons import NO_REASON, least_reason

Expressions = Sequence[Expression]

# Postgres raises an error where exp underflows.
_LEAST_EXPONENT = -700.0
# SQLite's functions take up to 127 arguments.
_MOST_ARGUMENTS = 100
# A CASE tries its branches in turn, and a long one is slow even to compile. Larger lookups are joins.
_MOST_BRANCHES = 200
# Control characters and unusual spaces, which an editor or a file opened as text may change.
_INVISIBLE = re.compile(r"([\x01-\x1f]|[^\S ])")
_TRAILING_ZERO = re.compile(r"-?[0-9]+\.[0-9]*0")
_DIGIT = re.compile("[0-9]")
_EXPECTS = (
    "Number columns must hold plain numbers, with a decimal point and no thousands marks or units.",
    "A column that held only 0 and 1 may hold false and true.",
    "A level matches in each spelling that the version keeps from training, whatever its case and outer",
    "spaces. Another spelling is unseen if it has a letter that folds to several, as a ligature does.",
)


def export_sql(
    model: Model[Any], dialect: DialectName, table: str, keep: Sequence[str] = (), reasons: int = 0
) -> str:
    """Selects `keep`, `prediction`, `probability_1`, ... in the order of the model's classes, `points`, and
    `reason_1`, ..."""
    sql = _Sql(dialect, trained_spellings(model))
    formula = Formula(model, sql)
    answer = formula.answer()
    results = {"prediction": sql.label(answer.scores, answer.labels) if answer.labels else answer.scores[0]}
    probabilities = {
        f"probability_{n}": chance for n, chance in enumerate(answer.probabilities or (), start=1)
    }
    results |= probabilities
    if answer.points:
        results["points"] = answer.points[0]
    if reasons:
        pushes = {name: sql.of_best(answer.scores, own) for name, own in formula.contributions().items()}
        named = sql.hardest(pushes, least_reason(model), reasons)
        results |= {f"reason_{n}": name for n, name in enumerate(named, start=1)}
    for name in keep:
        if name.lower() in results:
            raise Refusal(
                "invalid_column", f'"keep" cannot hold "{name}", which the query itself gives.', name
            )
    selected = {sql.identifier(name): sql.steps.bind(sql.cell(name)) for name in keep} | results
    source = ".".join(sql.identifier(part) for part in table.split("."))
    classes = zip(probabilities, model.target.labels, strict=False)
    lines = [*(f"{name} is that of the class {_in_comment(label)}" for name, label in classes), *_EXPECTS]
    comment = "/*\n" + "".join(f"  {line}\n" for line in lines) + "*/\n"
    query = sql.steps.query(selected, source, DIALECTS[dialect].fence, comment)
    _require_room(len(query.encode()), dialect)
    return query


def _in_comment(label: Label) -> str:
    """As JSON, with no star to open or close a comment."""
    written = json.dumps(label, ensure_ascii=False)
    return "".join(c if c.isprintable() and c != "*" else f"\\u{ord(c):04x}" for c in written)


def _require_room(size: int, dialect: DialectName) -> None:
    if size > (most := DIALECTS[dialect].most_bytes):
        message = (
            f"The query would be over {most // 10**6} MB, the limit for {dialect}: it holds a number for each"
            " class and each level or term. Train with fewer of them, use format=onnx, or score a dataset"
            " with POST .../score."
        )
        raise Unsupported("cannot_export", message)


class _Sql:
    def __init__(self, dialect: DialectName, trained: Mapping[str, Sequence[str]]) -> None:
        self._name, self._dialect, self.steps = dialect, DIALECTS[dialect], Steps()
        self._trained, self._table_bytes = trained, 0
        self._generator = Dialect.get_or_raise(dialect).generator()

    def identifier(self, name: str) -> str:
        # BigQuery reads escapes inside its quotes, and allows no backslash or backtick in a name.
        if not name or "\0" in name or (self._name == "bigquery" and set(name) & set("\\`\n\r")):
            raise Unsupported("cannot_export", f"{name!r} cannot be a name in {self._name}. Use format=json.")
        return exp.to_identifier(name, quoted=True).sql(self._name)

    def _literal(self, value: Label) -> str:
        if not isinstance(value, str):
            return exp.convert(value).sql(self._name)
        if "\0" in value:
            raise Unsupported("cannot_export", f"SQL text cannot hold {value!r}. Use format=json.")
        pieces = [
            self._dialect.character.format(ord(piece))
            if at % 2
            else self._generator.generate(exp.convert(piece))
            for at, piece in enumerate(_INVISIBLE.split(value))
            if piece
        ]
        return " || ".join(pieces) or "''"

    def _float(self, value: float) -> str:
        written = self._dialect.constant.format(_digits(abs(value)))
        return f"(-{written})" if value < 0 else written

    def cell(self, name: str) -> Expression:
        # SQLite reads an unknown bare name as a string; a qualified one is an error.
        return Expression(f"source.{self.identifier(name)}")

    def _trimmed(self, text: str) -> str:
        return self._dialect.trim.format(self._dialect.text.format(text), self._literal(SPACES))

    def _number(self, column: Column) -> Expression:
        """NULL where the cell is missing or, in a category coded as numbers, a word."""
        dialect, cell = self._dialect, self.cell(column.name).sql
        number = dialect.number.format(cell)
        if self._name == "sqlite":
            number = f"CASE WHEN TYPEOF({cell}) <> 'text' THEN {number} ELSE {self._parsed(column)} END"
        elif column.zero_one or column.type == "category":
            number = self._parsed(column)
        number = dialect.without_nan.format(number)
        for marker in sorted(marked_numbers(column)) if column.type == "number" else ():
            number = f"NULLIF({number}, {self._float(marker)})"
        return Expression(number)

    def _parsed(self, column: Column) -> str:
        """The cell's text as a number. The query fails on text that has a digit and no known meaning."""
        dialect, cell = self._dialect, self.cell(column.name).sql
        text = self._trimmed(cell) if column.type == "category" else f"TRIM({dialect.text.format(cell)})"
        meanings = {
            self._literal(word.lower()): "NULL"
            for word in (*sorted(MARKERS), *column.missing, *self._trained[column.name])
            if _DIGIT.search(word) and read_number(word, column.decimal, column.units) is None
        }
        if column.zero_one:
            meanings |= {f"'{word}'": str(int(truth)) for word, truth in TRUTHS.items()}
        bare = text
        for unit in column.units:
            bare = f"REPLACE({bare}, {self._literal(unit)}, '')"
        if column.type == "category":
            plain = dialect.double.format(_without_commas(bare, column.decimal))
            number = f"CASE WHEN NOT {dialect.is_word.format(bare)} THEN {plain} END"
        else:
            number = dialect.double.format(bare)
        if column.type == "category" or self._name == "sqlite":
            number = f"CASE WHEN {dialect.has_digit.format(dialect.text.format(cell))} THEN {number} END"
        return _case(f"LOWER({text})", meanings, number)

    def constant(self, values: Sequence[float] | Floats) -> Expressions:
        return [Expression(self._float(value)) for value in values]

    def number(self, column: Column, fill: float) -> Expressions:
        return self.keep([Expression(f"COALESCE({self._number(column).sql}, {self._float(fill)})")])

    def gap(self, column: Column) -> Expressions:
        if column.type != "number":
            return self.slot(column, (), missing=1, unseen=0)
        return self.keep([Expression(f"CASE WHEN {self._number(column).sql} IS NULL THEN 1 ELSE 0 END")])

    def slot(self, column: Column, levels: Sequence[str], *, missing: int, unseen: int) -> Expressions:
        spellings = slots_by_spelling(column, levels, missing, self._trained[column.name])
        if column.holds != "number":
            return self.keep([self._slot_of_text(column, spellings, unseen, levels)])
        number = self.steps.bind(self._number(column))
        values = slots_by_value(column, levels) | dict.fromkeys(sorted(marked_numbers(column)), missing)
        coded = self._slot_of(number, {self._float(value): slot for value, slot in values.items()}, unseen)
        words = {text: slot for text, slot in spellings.items() if read_number(text, ".") is None}
        worded = self._slot_of_text(column, words, unseen)
        either = f"CASE WHEN {number.sql} IS NULL THEN {worded.sql} ELSE {coded.sql} END"
        return self.keep([Expression.of(either, number, worded, coded)])

    def _slot_of_text(
        self, column: Column, spellings: Mapping[str, int], unseen: int, levels: Sequence[str] = ()
    ) -> Expression:
        """LOWER sees only ASCII: what it does to other letters depends on the database and its locale."""
        dialect, cell = self._dialect, self.cell(column.name).sql
        if any(read_number(spelling, ".") is not None for spelling in spellings):
            own, cell = dialect.text.format(cell), dialect.shortest.format(cell)
            # A DECIMAL prints as 250.10, which may be a level of its own.
            if padded := ", ".join(map(self._literal, filter(_TRAILING_ZERO.fullmatch, levels))):
                cell = f"CASE WHEN {own} IN ({padded}) THEN {own} ELSE {dialect.text.format(cell)} END"
        text = self.steps.bind(Expression(f"COALESCE({self._trimmed(cell)}, '')"))
        letters, slots = fold_spellings(spellings, column.folding)
        before, after = (self._literal("".join(side)) for side in (letters, letters.values()))
        is_ascii = dialect.is_ascii.format(text.sql)
        translated = dialect.translate.format(text.sql, before, after)
        key = Expression.of(f"CASE WHEN {is_ascii} THEN LOWER({text.sql}) ELSE {translated} END", text)
        return self._slot_of(key, {self._literal(folded): slot for folded, slot in slots.items()}, unseen)

    def _slot_of(self, key: Expression, slots: Mapping[str, int], unseen: int) -> Expression:
        if len(slots) > _MOST_BRANCHES:
            return self._joined(key, ((level, str(slot)) for level, slot in slots.items()), [str(unseen)])[0]
        cases = {level: str(slot) for level, slot in slots.items()}
        return Expression.of(_case(key.sql, cases, str(unseen)), key)

    def lookup(self, key: Expressions, table: Mapping[int, Floats], default: Floats) -> Expressions:
        if len(table) > _MOST_BRANCHES:
            rows = ((str(k), *map(_digits, row.tolist())) for k, row in table.items())
            return self._joined(key[0], rows, [self._float(value) for value in default])

        def output(at: int, otherwise: float) -> Expression:
            cases = {str(k): self._float(row[at]) for k, row in table.items() if row[at] != otherwise}
            return Expression.of(_case(key[0].sql, cases, self._float(otherwise)), *key)

        return [output(at, otherwise) for at, otherwise in enumerate(default.tolist())]

    def _joined(self, key: Expression, rows: Iterable[Sequence[str]], defaults: Sequence[str]) -> Expressions:
        """The other cells of the row that starts with the key, or else `defaults`."""
        names = ["k", *(f"c{at}" for at in range(len(defaults)))]
        lines: list[str] = []
        for row in rows:
            if self._name == "bigquery" and not lines:
                lines.append(f"STRUCT({','.join(map('{} AS {}'.format, row, names))})")
            else:
                lines.append(f"({','.join(row)})")
            self._table_bytes += len(lines[-1])
            _require_room(self._table_bytes, self._name)
        values = ",\n".join(lines)
        if self._name == "bigquery":
            found = self.steps.join(key, f" AS (SELECT {', '.join(names)} FROM UNNEST([\n{values}\n]))")
        else:
            found = self.steps.join(key, f"({', '.join(names)}) AS (VALUES\n{values}\n)")
        return [
            Expression.of(f"COALESCE({found.sql}.{name}, {default})", found)
            for name, default in zip(names[1:], defaults, strict=True)
        ]

    def join(self, vectors: Sequence[Expressions]) -> Expressions:
        return [expression for vector in vectors for expression in vector]

    def combine(self, left: Expressions, operator: Operator, right: Expressions) -> Expressions:
        if len(Expression.of("", *left, *right).joins) > MOST_JOINS // 2:
            left, right = self.keep(left), self.keep(right)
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
        least, zero = self.constant([_LEAST_EXPONENT]), self.constant([0])
        return self.if_above(least, vector, zero, [Expression.of(f"EXP({own.sql})", own) for own in vector])

    def log(self, vector: Expressions) -> Expressions:
        return [Expression.of(f"CASE WHEN {own.sql} > 0 THEN LN({own.sql}) END", own) for own in vector]

    def keep(self, vector: Expressions) -> Expressions:
        return [self.steps.bind(expression) for expression in vector]

    def label(self, scores: Expressions, labels: Sequence[Label]) -> Expression:
        return self.of_best(scores, [Expression(self._literal(label)) for label in labels])

    def of_best(self, scores: Expressions, values: Expressions) -> Expression:
        """The value at the place of the first largest score, or the only one."""
        if len(values) == 1:
            return values[0]
        (best,) = self.keep(self.largest(scores))
        cases = " ".join(
            f"WHEN {score.sql} THEN {own.sql}" for score, own in zip(scores, values, strict=True)
        )
        return Expression.of(f"CASE {best.sql} {cases} END", best, *scores, *values)

    def hardest(self, pushes: Mapping[str, Expression], least: float, count: int) -> Expressions:
        """The names of the `count` largest that are above `least`, and then NULL."""
        floor, left, found = Expression(self._float(least)), list(pushes.values()), []
        names = {str(at): self._literal(name) for at, name in enumerate(pushes)}
        places = [Expression(str(at)) for at in (NO_REASON, *range(len(left)))]
        for _ in range(min(count, len(left))):
            left = list(self.keep(left))
            taken = self.steps.bind(self.of_best([floor, *left], places))
            found.append(Expression.of(_case(taken.sql, names, "NULL"), taken))
            left = [
                Expression.of(_case(taken.sql, {str(at): floor.sql}, own.sql), taken, own)
                for at, own in enumerate(left)
            ]
        return found + [Expression(self._dialect.text.format("NULL"))] * (count - len(found))


def _without_commas(text: str, decimal: str) -> str:
    if decimal == ",":
        return f"REPLACE({text}, ',', '.')"
    return f"CASE WHEN {text} || '.' LIKE '%,___.%' THEN REPLACE({text}, ',', '') ELSE {text} END"


def _digits(value: float) -> str:
    """With an exponent, every dialect reads a double and divides it as one."""
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def _case(subject: str, cases: Mapping[str, str], otherwise: str) -> str:
    branches = " ".join(f"WHEN {value} THEN {result}" for value, result in cases.items())
    return f"CASE {subject} {branches} ELSE {otherwise} END" if cases else otherwise


def _side_by_side(*vectors: Expressions) -> Iterator[tuple[Expression, ...]]:
    width = max(map(len, vectors))
    return zip(*([*vector] * (width // len(vector)) for vector in vectors), strict=True)
