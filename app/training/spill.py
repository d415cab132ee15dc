"""Where cached chunks go once a job's memory is full: their arrays, to a nameless file in the data folder.

Mapping them back costs far less than reading and encoding the rows again on every pass of a fit.
"""

import dataclasses
import mmap
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy

_DISK_LEFT_FREE = 2 << 30
# Each chunk's list of words or levels stays in memory: up to this many entries for one cache.
_MOST_NAMES_HELD = 1_000_000
_LEAST_SPILLED_BYTES = 4096

_Loader = Callable[[], Any]


class Spill:
    """The overflow of one cache. Its file goes when the cache does, or the process."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._end, self._lock = folder, 0, threading.Lock()
        self._names_held, self._full = 0, False

    @cached_property
    def _descriptor(self) -> int:
        with tempfile.TemporaryFile(dir=self._folder) as file:
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    def __call__(self, chunk: Any) -> _Loader | None:
        """What gives the chunk back, or None if there is no room: the chunk is then made anew each time."""
        if self._full or shutil.disk_usage(self._folder).free < _DISK_LEFT_FREE:
            return None
        try:
            return self._set_aside(chunk)
        except OSError:
            self._full = True
            return None

    def _set_aside(self, value: Any) -> _Loader:
        if isinstance(value, np.ndarray) and value.nbytes >= _LEAST_SPILLED_BYTES:
            return self._write(value)
        if scipy.sparse.issparse(value):
            arrays = [self._set_aside(array) for array in (value.data, value.indices, value.indptr)]
            layout: Callable[..., Any] = type(value)
            build = partial(layout, shape=value.shape)
            return lambda: build(tuple(load() for load in arrays))
        if type(value) is dict:
            members = {name: self._set_aside(member) for name, member in value.items()}
            return lambda: {name: load() for name, load in members.items()}
        if dataclasses.is_dataclass(value):
            kind: Any = type(value)
            fields = self._set_aside(
                {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            )
            return lambda: kind(**fields())
        if isinstance(value, list):
            self._names_held += len(value)
            self._full |= self._names_held > _MOST_NAMES_HELD
        # A small view would keep the whole of its base in memory.
        kept = value.copy() if isinstance(value, np.ndarray) else value
        return lambda: kept

    def _write(self, array: np.ndarray[Any, Any]) -> _Loader:
        by_column = array.flags.f_contiguous and not array.flags.c_contiguous
        data = np.ascontiguousarray(array.T if by_column else array)
        with self._lock:
            descriptor, start = self._descriptor, self._end
            self._end += -(-data.nbytes // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
        if os.pwrite(descriptor, data.data, start) != data.nbytes:
            raise OSError("the disk is full")
        return partial(self._map, start, data.nbytes, data.dtype, data.shape, by_column)

    def _map(
        self, start: int, size: int, dtype: np.dtype[Any], shape: tuple[int, ...], by_column: bool
    ) -> Any:
        # A private mapping is writable, which spares numba a second compilation for read-only arrays.
        mapped = mmap.mmap(self._descriptor, size, access=mmap.ACCESS_COPY, offset=start)
        array = np.frombuffer(mapped, dtype).reshape(shape)
        return array.T if by_column else array
