"""Where a job's chunks come from."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from app.datasets.records import Dataset
from app.datasets.stored import StoredTable
from app.settings import MEGABYTE, Settings
from app.training.spill import Spill
from models.cells.column import AS_SENT
from models.chunks import CHUNK_ROWS, Allowance, Chunks, LocalChunks

# The place of a frame's first row in its dataset, from 0, and the frame as it is stored.
Frame = tuple[int, pl.DataFrame]

_MOST_CELLS = 2**23


def frames_of(
    settings: Settings,
    dataset: Dataset,
    columns: Sequence[str],
    width: int = 0,
    *,
    spread: bool = False,
    then: Dataset | None = None,
) -> Chunks[Frame]:
    """These columns of a dataset, by `frame_name`. `width` is the cells that the work adds to each row.
    With `spread`, the work goes to the Dask cluster, if there is one.
    The rows of `then` follow, with all its columns."""
    table, step = StoredTable.of(settings, dataset), _chunk_rows(len(columns) + width)
    loaders = [
        partial(_read, table, list(columns), start, min(start + step, table.rows))
        for start in range(0, max(table.rows, 1), step)
    ]
    if then is not None:
        more = StoredTable.of(settings, then)
        loaders += [
            partial(_read, more, list(more.fields), start, min(start + step, more.rows), table.rows)
            for start in range(0, more.rows, step)
        ]
    if spread and settings.dask_scheduler:
        from app.training.cluster import DaskChunks

        return DaskChunks.on(settings.dask_scheduler, loaders)
    allowance = Allowance(settings.job_memory_mb * MEGABYTE // 4, partial(Spill, settings.data_dir))
    return LocalChunks(loaders, allowance)


def _chunk_rows(width: int) -> int:
    """Fewer for a wide table. No setting has a say, so that every machine rounds alike."""
    rows = CHUNK_ROWS
    while rows > 1 and rows * width > _MOST_CELLS:
        rows //= 2
    return rows


def _read(table: StoredTable, columns: list[str], start: int, stop: int, rows_before: int = 0) -> Frame:
    frame = table.read([name for name in columns if name in table.fields], start, stop)
    if sent := [name.removeprefix(AS_SENT) for name in columns if name not in table.fields]:
        originals = table.read_as_sent(sent, start, stop)
        frame = pl.DataFrame([*frame, *(cells.alias(AS_SENT + cells.name) for cells in originals)])
    return rows_before + start, frame
