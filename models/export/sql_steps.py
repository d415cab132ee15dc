"""SQL has no variables, so a value that is used twice becomes a column of an earlier step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from models.notices import Unsupported

# Postgres selects at most 1,664 columns, and SQLite 2,000.
_MOST_COLUMNS = 1600
# SQLite joins at most 64 tables.
MOST_JOINS = 60


@dataclass(frozen=True, slots=True)
class Expression:
    """`uses` names the columns of earlier steps that it reads, and `joins` the clauses that it needs."""

    sql: str
    uses: frozenset[str] = frozenset()
    joins: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sql: str, *operands: Expression) -> Expression:
        uses = frozenset().union(*(operand.uses for operand in operands))
        return cls(sql, uses, frozenset().union(*(operand.joins for operand in operands)))


class Steps:
    """A chain of common table expressions. The first reads the source; each carries what later ones use."""

    def __init__(self) -> None:
        self._names: dict[Expression, str] = {}
        self._step: dict[str, int] = {}
        self._joins: dict[int, frozenset[str]] = defaultdict(frozenset)
        self._tables: dict[str, str] = {}

    def bind(self, expression: Expression) -> Expression:
        if expression.sql in self._step:
            return expression
        name = self._names.setdefault(expression, f"v{len(self._names) + 1}")
        if name not in self._step:
            step = 1 + max((self._step[used] for used in expression.uses), default=0)
            while self._joins[step] and len(self._joins[step] | expression.joins) > MOST_JOINS:
                step += 1
            self._step[name] = step
            self._joins[step] |= expression.joins
        return Expression(name, frozenset([name]))

    def join(self, key: Expression, table: str) -> Expression:
        """The name under which the row of `table` whose column k holds `key` can be read.

        `table` is a common table expression without its name.
        """
        key = self.bind(key)
        name = self._tables.setdefault(table, f"plainfit_lookup_{len(self._tables) + 1}")
        alias = f"{name}_{key.sql}"
        clause = f"\nLEFT JOIN {name} AS {alias} ON {alias}.k = {key.sql}"
        return Expression(alias, key.uses, frozenset([clause]))

    def query(self, selected: Mapping[str, Expression], source: str, fence: str, comment: str = "") -> str:
        # A join may reorder the rows, and without a key their order is all that tells them apart.
        order = [self.bind(Expression("ROW_NUMBER() OVER ()"))] if self._tables else []
        definitions = {name: expression for expression, name in self._names.items()}
        needed = set(Expression.of("", *selected.values(), *order).uses)
        last = max((self._step[name] for name in needed), default=1)
        steps = []
        for step in range(last, 0, -1):
            if len(needed) > _MOST_COLUMNS:
                message = f"The query would need over {_MOST_COLUMNS:,} columns. Use format=onnx or json."
                raise Unsupported("cannot_export", message)
            made = {name for name in needed if self._step[name] == step}
            needs = Expression.of("", *(definitions[name] for name in made))
            columns = [f"{definitions[n].sql} AS {n}" if n in made else n for n in definitions if n in needed]
            origin = f"plainfit_{step - 1}" if step > 1 else f"{source} AS source"
            select = _select(columns or ["1"], origin + "".join(sorted(needs.joins)))
            steps.append(f"plainfit_{step} AS (\n{select}{fence}\n)")
            needed = (needed - made) | needs.uses
        steps += [name + table for table, name in reversed(self._tables.items())]
        results = [f"{expression.sql} AS {name}" for name, expression in selected.items()]
        # Qualified, because a kept column may have the same name.
        ending = "".join(f"\nORDER BY plainfit_{last}.{row.sql}" for row in order)
        select = _select(results, f"plainfit_{last}{ending}")
        return f"WITH {comment}" + ",\n".join(reversed(steps)) + f"\n{select}\n"


def _select(columns: list[str], origin: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {origin}"
