"""What each bin of a profile holds, in words."""

from collections.abc import Sequence
from itertools import pairwise

from models.cells.column import Column
from models.cells.dates import iso_date
from models.cells.values import quoted
from models.model import FeatureProfile
from models.monitoring.reference import Reference
from models.prediction.answers import class_key

# A value that many rows share has a bin to itself, at most this wide relative to its size.
_TIE_WIDTH = 2.1e-6


class Ranges:
    """The bins between the cuts of a number or a date."""

    def __init__(self, cuts: Sequence[float], *, dates: bool = False) -> None:
        self._cuts, self._ties = list(cuts), set[int]()
        scale = max(map(abs, cuts), default=0)
        for at, (low, high) in enumerate(pairwise(cuts)):
            # Around 0, the width follows the column's size.
            if high - low <= _TIE_WIDTH * abs(high) or (low == -high and high <= _TIE_WIDTH * max(scale, 1)):
                self._ties.add(at + 1)
                self._cuts[at] = self._cuts[at + 1] = low / 2 + high / 2
        # As few digits as tell the cuts apart.
        distinct = len(set(self._cuts))
        digits = next((d for d in range(4, 17) if len({f"{c:.{d}g}" for c in self._cuts}) == distinct), 17)
        self._spelled = [
            iso_date(round(cut)) if dates else f"{float(f'{cut:.{digits}g}'):.15g}" for cut in self._cuts
        ]

    def upwards_of(self, first: int) -> str:
        """The bins from `first` on."""
        cut = self._spelled[first - 1]
        return f"above {cut}" if first - 1 in self._ties else f"{cut} or more"

    def below(self, stop: int) -> str:
        """The bins before `stop`."""
        cut = self._spelled[stop - 1]
        return f"{cut} or less" if stop - 1 in self._ties else f"below {cut}"

    def names(self) -> list[str]:
        if not self._spelled:
            return ["any value"]
        between = [
            low if at in self._ties else f"between {low} and {high}"
            for at, (low, high) in enumerate(pairwise(self._spelled), 1)
        ]
        return [self.below(1), *between, self.upwards_of(len(self._spelled))]


def ranges_of(column: Column, profile: FeatureProfile) -> Ranges | None:
    if column.type not in ("number", "date"):
        return None
    return Ranges(profile.cuts or profile.edges, dates=column.type == "date")


def bin_names(column: Column, profile: FeatureProfile) -> list[str]:
    """The bins of the words that are not listed share one name."""
    if ranges := ranges_of(column, profile):
        return [*ranges.names(), "missing"]
    others, unseen = ("other words", "unknown words") if column.type == "text" else ("rarer levels", "unseen")
    strange = [unseen] * (profile.known is not None)
    return [*map(quoted, profile.levels), *[others] * profile.buckets, *strange, "missing"]


def prediction_bins(reference: Reference) -> tuple[list[str], Ranges | None]:
    """Their names, and their ranges unless they are classes."""
    assert reference.predictions
    if reference.predictions.cuts is not None:
        ranges = Ranges(reference.predictions.cuts)
        return ranges.names(), ranges
    labels = {class_key(label): label for label in reference.target.labels}
    return [*(quoted(labels.get(key, key)) for key in reference.predictions.classes), "later classes"], None
