"""SQL has no variables, so a value that is used twice becomes a column of an earlier step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from models.notices import Unsupported

# Postgres selects at most 1,664 columns, and SQLite 2,000.
_MOST_COLUMNS = 1600


@dataclass(frozen=True, slots=True)
class Expression:
    """`uses` names the columns of earlier steps that it reads."""

    sql: str
    uses: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sql: str, *operands: Expression) -> Expression:
        return cls(sql, frozenset().union(*(operand.uses for operand in operands)))


class Steps:
    """A chain of common table expressions. The first reads the source; each carries what later ones use."""

    def __init__(self) -> None:
        self._names: dict[Expression, str] = {}
        self._step: dict[str, int] = {}

    def bind(self, expression: Expression) -> Expression:
        if expression.sql in self._step:
            return expression
        name = self._names.setdefault(expression, f"v{len(self._names) + 1}")
        self._step[name] = 1 + max((self._step[used] for used in expression.uses), default=0)
        return Expression(name, frozenset([name]))

    def query(self, selected: Mapping[str, Expression], source: str, fence: str) -> str:
        definitions = {name: expression for expression, name in self._names.items()}
        needed = set(Expression.of("", *selected.values()).uses)
        last = max((self._step[name] for name in needed), default=1)
        steps = []
        for step in range(last, 0, -1):
            if len(needed) > _MOST_COLUMNS:
                message = f"The query would need over {_MOST_COLUMNS:,} columns. Use format=onnx or json."
                raise Unsupported("cannot_export", message)
            made = {name for name in needed if self._step[name] == step}
            columns = [f"{definitions[n].sql} AS {n}" if n in made else n for n in definitions if n in needed]
            origin = f"plainfit_{step - 1}" if step > 1 else f"{source} AS source"
            steps.append(f"plainfit_{step} AS (\n{_select(columns or ['1'], origin)}{fence}\n)")
            needed = (needed - made).union(*(definitions[name].uses for name in made))
        results = [f"{expression.sql} AS {name}" for name, expression in selected.items()]
        return "WITH " + ",\n".join(reversed(steps)) + f"\n{_select(results, f'plainfit_{last}')}\n"


def _select(columns: list[str], origin: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {origin}"
