"""Any shape of score."""

from models.scores.linear import LinearScore

Score = LinearScore
