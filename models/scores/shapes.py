"""Any shape of score."""

from models.arrays import Floats
from models.features.rows import Rows
from models.links import inverse_link
from models.scores.gaussian import GaussianScore
from models.scores.kernel import KernelScore
from models.scores.linear import LinearScore
from models.scores.table import TableScore

Score = GaussianScore | KernelScore | LinearScore | TableScore


def responses(score: Score, rows: Rows) -> Floats:
    """rows × outputs: a regression's predictions, or a classifier's scores."""
    return inverse_link(score.link, score.scores(rows))
