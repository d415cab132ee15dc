"""What one request predicted, in the form in which it is counted and recorded."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import chain, repeat, zip_longest
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from app.records.store import Record
from app.records.tallies import Source
from app.serving.served import Served
from models.arrays import Ints
from models.features.rows import Rows
from models.monitoring.quality import pack_probabilities
from models.monitoring.traffic import Traffic, join_rows
from models.prediction.answers import Answer
from models.prediction.predictions import Predictions
from models.prediction.reading import Reading

_BLOCK_BYTES = 2000
_encode = msgspec.json.Encoder().encode


class Block(NamedTuple):
    """Rows that were answered. Those that are to be recorded have their ids, and their cells as JSON."""

    rows: Rows
    said: Predictions
    ids: Sequence[str] = ()
    cells: Sequence[bytes] = ()

    def take(self, places: Ints) -> Block:
        ids, cells = ([own[at] for at in places.tolist()] if own else () for own in (self.ids, self.cells))
        return Block(self.rows.take(places), _gathered([self.said], places), ids, cells)

    def records(self, served: Served, source: Source, moment: datetime) -> list[Record]:
        said, probabilities = self.said, self.said.probabilities
        answers = zip(
            self.ids,
            map(_encode, served.predictor.writer.outcomes(said)),
            repeat(False) if said.unsure is None else said.unsure.tolist(),
            repeat(None) if probabilities is None else pack_probabilities(served.counter.keys, probabilities),
            self.cells,
            strict=False,
        )
        name, version, basis, trial, predicts = source
        origin, no_outcome = (moment, version, basis, trial, predicts), (None, None, None)
        return [
            Record(name, record_id, *origin, prediction, unsure, *no_outcome, chances, cells)
            for record_id, prediction, unsure, chances, cells in answers
        ]


class Seen(Struct, gc=False):
    """Filled while a request is answered, and handed to the `Watcher` once nothing can refuse it."""

    served: Served
    trial: int = 0
    # Its rows could not be recorded, and it is being answered again to say so.
    unrecorded: bool = False
    # In a side process: the counts so far. Blocks without ids are counted at once there, and not held.
    traffic: Traffic | None = None
    ids: Sequence[str] | None = None
    rows: int = 0
    # About the bytes that it holds.
    size: int = 0
    blocks: tuple[Block, ...] = ()
    # From `answer_at_once`, which has no time to make a block: the rows as decoded, and their answers.
    decoded: Sequence[tuple[Any, ...]] = ()
    answers: Sequence[Answer] = ()

    def add(self, start: int, reading: Reading, said: Predictions) -> None:
        """The next block, whose first row is at `start` in the request."""
        counted = Predictions(said.score, said.finite, said.classes, said.probabilities, unsure=said.unsure)
        block = Block(reading.rows, counted)
        if self.ids is not None:
            cells = self.served.keeper.keep(reading.rows, reading.cells)
            block = block._replace(ids=self.ids[start : start + len(cells)], cells=cells)
        if any(reading.errors or ()):
            block = block.take(np.flatnonzero([not error for error in reading.errors or ()]))
        self.rows += len(block.rows)
        if self.traffic is not None and self.ids is None:
            self.traffic = self.traffic.merge(self.served.counter.count(block.rows, block.said))
        elif len(block.rows):
            self.blocks += (block,)
            self.size += (
                _BLOCK_BYTES + block.rows.nbytes + 8 * len(block.rows) * self.served.model.target.outputs
            )


def one_block(requests: Sequence[Seen]) -> Block:
    """Of requests to one version, either all with ids or all without."""
    blocks = [block for seen in requests for block in seen.blocks]
    if at_once := [seen for seen in requests if seen.decoded]:
        blocks.append(_block_of_decoded(at_once))
    if len(blocks) == 1:
        return blocks[0]
    rows, said, ids, cells = zip(*blocks, strict=True)
    return Block(join_rows(rows), _gathered(said), [*chain(*ids)], [*chain(*cells)])


def _block_of_decoded(requests: Sequence[Seen]) -> Block:
    served, is_recorded = requests[0].served, requests[0].ids is not None
    decoded = [row for seen in requests for row in seen.decoded]
    answers = [answer for seen in requests for answer in seen.answers]
    assert served.decoder
    if is_recorded and served.keeper.needs:
        cells = dict(zip(served.decoder.keys, zip_longest(*decoded), strict=False))
        reading = served.counting_reader.variant(served.keeper.needs).by_column(cells, len(decoded))
    else:
        reading = served.decoder.read_decoded(decoded, served.counting_reader)
    writer, outcomes = served.predictor.writer, [answer.prediction for answer in answers]
    finite = np.ones(len(answers), bool)
    if writer.labels:
        places: dict[object, int] = {label: place for place, label in enumerate(writer.labels)}
        classes = np.fromiter(map(places.__getitem__, outcomes), np.intp, len(outcomes))
        said = Predictions(np.zeros(len(answers)), finite, classes, writer.probabilities_in(answers))
    else:
        said = Predictions(np.array(outcomes, float), finite)
    if not is_recorded:
        return Block(reading.rows, said)
    ids = [one for seen in requests for one in seen.ids or ()]
    return Block(reading.rows, said, ids, served.keeper.keep(reading.rows, reading.cells))


def _gathered(parts: Sequence[Predictions], places: Ints | slice = slice(None)) -> Predictions:
    """End to end, and without what is neither counted nor recorded."""

    def joined(field: str) -> Any:
        arrays = [getattr(part, field) for part in parts]
        if all(array is None for array in arrays):
            return None
        # Only some requests may have asked to abstain.
        arrays = [
            np.zeros_like(part.finite) if own is None else own
            for part, own in zip(parts, arrays, strict=True)
        ]
        return (arrays[0] if len(arrays) == 1 else np.concatenate(arrays))[places]

    fields = ("score", "finite", "classes", "probabilities", "unsure")
    return Predictions(**{field: joined(field) for field in fields})
