from collections.abc import Callable

from models.cells.values import CellError, cell_reader
from models.model import Target


def class_finder(target: Target) -> Callable[[object], int | None]:
    """Gives a label's place among the classes, in any spelling that training would have taken for it."""
    read, places = cell_reader(target.column), target.index

    def find(label: object) -> int | None:
        try:
            return places.find(str(read(label) or ""))
        except CellError:
            return None

    return find
