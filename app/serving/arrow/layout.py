"""What a stream will take once it is read, and where its numbers lie, from its messages' own metadata.

pyarrow has no limits of its own: it allocates whatever a compressed buffer claims to hold. It does verify
each message's flatbuffer before handing it over. The slots here are those of Message.fbs and Schema.fbs.
"""

from __future__ import annotations

from struct import unpack_from
from typing import Any

import numpy as np
import pyarrow as pa

from app.http.limits import check_cells, check_rows, too_large
from app.settings import MEGABYTE, Settings
from models.arrays import Floats

MARK = b"\xff\xff\xff\xff"
END = MARK + bytes(4)
# What a message takes when it holds nothing, and a field of a schema without its strings.
_MESSAGE_BYTES, _FIELD_BYTES = 2048, 8
_RECORD_BATCH, _TIMESTAMP = 3, 10
_OLD_COMPRESSION = b"ARROW:experimental_compression"


class _Table:
    """Of a flatbuffer. `at` is where an offset to it stands."""

    __slots__ = ("_data", "_slots", "_start")

    def __init__(self, data: bytes, at: int = 0) -> None:
        self._data, self._start = data, at + unpack_from("<I", data, at)[0]
        layout = self._start - unpack_from("<i", data, self._start)[0]
        size = min(unpack_from("<H", data, layout)[0] // 2 - 2, 8)
        self._slots = unpack_from(f"<{size}H", data, layout + 4) + (0,) * (8 - size)

    def has(self, slot: int) -> bool:
        return bool(self._slots[slot])

    def number(self, slot: int, code: str) -> int:
        return unpack_from(code, self._data, self._start + self._slots[slot])[0] if self._slots[slot] else 0

    def table(self, slot: int) -> _Table:
        if not self._slots[slot]:
            raise ValueError("a message lacks its header")
        return _Table(self._data, self._start + self._slots[slot])

    def vector(self, slot: int) -> tuple[int, int]:
        """Where the items of a vector or a string start, and their count."""
        if not self._slots[slot]:
            return 0, 0
        at = self._start + self._slots[slot] + self.number(slot, "<I")
        return at + 4, unpack_from("<I", self._data, at)[0]

    def pairs(self, slot: int) -> tuple[int, ...]:
        """End to end, and without their sign, so that a negative one is too large."""
        at, count = self.vector(slot)
        return unpack_from(f"<{2 * count}Q", self._data, at)

    def tables(self, slot: int) -> list[_Table]:
        at, count = self.vector(slot)
        return [_Table(self._data, at + 4 * place) for place in range(count)]


def doubles_in_place(body: bytes, start: int, width: int) -> Floats | None:
    """rows × columns, where all that follows a schema of doubles is one plain batch without a null."""
    data = start + 8 + int.from_bytes(body[start + 4 : start + 8], "little")
    if not body.startswith(MARK, start) or not start + 8 < data <= len(body):
        return None
    message = _Table(metadata := body[start + 8 : data])
    size = message.number(3, "<Q")
    if message.number(1, "B") != _RECORD_BATCH or body[data + size : data + size + 9] != END:
        return None
    batch = message.table(2)
    rows, buffers = batch.number(0, "<Q"), batch.pairs(2)
    if (
        batch.has(3)
        or _OLD_COMPRESSION in metadata
        or batch.pairs(1) != (rows, 0) * width
        or len(buffers) != 4 * width
    ):
        return None
    # Each column has a buffer of nulls and one of values, and each buffer a start and a length.
    starts, lengths, step = buffers[2::4], buffers[3::4], size // width
    if not 0 < 8 * rows <= min((step, *lengths)) or step % 8 or starts != tuple(range(0, size, step)):
        return None
    return np.ndarray((rows, width), "<f8", body, data, (8, step))


def measure(body: bytes, settings: Settings) -> int:
    """The bytes that the stream stands for. It is refused as soon as it passes a limit."""
    source, most = pa.BufferReader(body), settings.max_request_mb * MEGABYTE
    rows = cells = size = held = 0
    dictionaries: dict[int, int] = {}
    for message in pa.ipc.MessageReader.open_stream(source):
        metadata, kind = message.metadata.to_pybytes(), message.type
        size += _MESSAGE_BYTES
        if kind == "dictionary":
            header = _Table(metadata).table(2)
            key, own = header.number(0, "<q"), _unpacked(header.table(1), metadata, message)
            dictionaries[key] = own + (dictionaries.get(key, 0) if header.number(2, "?") else 0)
            # Nulls take no bytes, however many they are.
            size += own + sum(header.table(1).pairs(1)[::2])
        elif kind == "record batch":
            batch = _Table(metadata).table(2)
            size += _unpacked(batch, metadata, message) + held
            rows, cells = rows + batch.number(0, "<Q"), cells + sum(batch.pairs(1)[::2])
            # Each batch after the first may get a copy of the dictionaries.
            held = sum(dictionaries.values())
            check_rows(rows, settings, 0)
            check_cells(cells, settings)
        if size > most:
            raise too_large(most)
    if source.tell() < len(body):
        raise ValueError(f"{len(body) - source.tell():,} bytes follow its end")
    return size


def _unpacked(batch: _Table, metadata: bytes, message: Any) -> int:
    """A compressed buffer begins with its size, or with -1 where it was left as it is."""
    buffers = batch.pairs(2)
    if not batch.has(3) and _OLD_COMPRESSION not in metadata:
        return sum(buffers[1::2])
    body, spans = message.body, zip(buffers[::2], buffers[1::2], strict=True)
    return sum(max(length, unpack_from("<q", body, start)[0]) for start, length in spans if length)


def read_schema(head: bytes) -> tuple[Any, bool]:
    """And whether it is little-endian. A flatbuffer may point at one field many times, each to be copied."""
    message = pa.ipc.read_message(pa.py_buffer(head))
    if message.type != "schema":
        raise ValueError("it does not begin with a schema")
    schema = _Table(metadata := message.metadata.to_pybytes()).table(2)
    room, fields = 4 * len(metadata) - _text_bytes(schema, 2), schema.tables(1)
    while fields and room >= 0:
        field = fields.pop()
        zone = field.table(3).vector(1)[1] if field.number(2, "B") == _TIMESTAMP else 0
        room -= _FIELD_BYTES * (1 + field.vector(5)[1]) + field.vector(0)[1] + zone + _text_bytes(field, 6)
        fields += field.tables(5)
    if room < 0:
        raise ValueError("its schema repeats itself")
    return pa.ipc.read_schema(message), not schema.number(0, "<h")


def _text_bytes(owner: _Table, slot: int) -> int:
    return sum(_FIELD_BYTES + entry.vector(0)[1] + entry.vector(1)[1] for entry in owner.tables(slot))
