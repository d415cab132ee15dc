"""A number column as max(0, x - knot), which training adds for one named "speed". A missing cell is 0."""

import numpy as np

from models.features.part import Part, Term, by_output


class HingeTerms(Part, frozen=True, tag="hinge"):
    column: str
    knot: float

    @classmethod
    def learned(cls, columns, survey):
        return [cls(column.name, 60) for column in columns if column.name == "speed"]

    @property
    def columns(self):
        return (self.column,)

    @property
    def width(self):
        return 1

    def terms(self):
        return [Term(f"{self.column} above {self.knot:g}", self.columns)]

    def encode(self, rows):
        return np.fmax(rows.number(self.column) - self.knot, 0)[:, None]

    def row_score(self, weights, layout):
        place, (weight,) = layout.places[self.column], by_output(weights)
        return lambda cells: 0.0 if cells[place] is None else max(cells[place] - self.knot, 0) * weight

    def formula(self, algebra, columns, weights):
        x, knot = algebra.number(columns[self.column], self.knot), algebra.constant([self.knot])
        above = algebra.if_above(x, knot, algebra.combine(x, "-", knot), algebra.constant([0]))
        return algebra.transform(above, weights)
