"""Any shape of score."""

from models.scores.gaussian import GaussianScore
from models.scores.kernel import KernelScore
from models.scores.linear import LinearScore
from models.scores.table import TableScore

Score = GaussianScore | KernelScore | LinearScore | TableScore
