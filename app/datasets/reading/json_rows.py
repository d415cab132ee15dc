"""JSON, which is read whole, and JSON Lines, which is read some lines at a time."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from app.datasets.limits import TooLarge, cell_too_long, check_columns, check_fits_in_memory
from app.datasets.options import UploadOptions
from app.datasets.reading.decoding import wrong_encoding
from app.datasets.reading.layout import HEAD_ROWS, find_layout
from app.datasets.reading.source import Reading, Source, frame_of, no_rows, typed_cells
from app.settings import MEGABYTE
from models.cells.numbers import LARGEST_EXACT
from models.cells.values import quoted
from models.notices import Refusal, Remedy

# One pass over the records, in runs of any length.
Records = Callable[[], Iterable[Iterable[Any]]]

_CELLS_A_FRAME = 2**18
_BLOCK_BYTES = 2**16
_LONGEST_LINE = 32 * MEGABYTE
_ADDRESS = re.compile(r"[a-z][a-z0-9+]*://.+", re.I)
_ADDRESS_OF_A_TABLE = re.compile(
    r"(s3a?|gs|az|abfss?|wasbs?|hdfs|file|s?ftp)://.+|.+\.([ct]sv|parquet|xlsx?|jsonl?)(\.gz|\.zip)?(\?.*)?",
    re.I,
)
_NAMES_A_PLACE = re.compile(r"(?i:url|uri|path|file|source|src|location|href|link|key|data(set)?)s?$")


def open_json(reading: Reading, path: Path) -> Source:
    if reading.options.format == "jsonl" or (not reading.options.format and _has_several_lines(path)):
        reading.read_as.format = "jsonl"
        return _source(reading, partial(_lines, reading, path))
    check_fits_in_memory(reading.settings, path.stat().st_size)
    records, index = _records(reading, document := _parse(path.read_bytes(), 1))
    # Under one outer key, as in {"source": {...}}, each inner key may have been taken for a row.
    if isinstance(document, dict) and 1 in (len(records), len(document)) and not _only_table(document):
        _refuse_address(dict(_flattened(document, "", reading.settings.max_request_depth)))
    source = _source(reading, lambda: [records])
    return replace(source, index=[at for at, name in enumerate(source.header) if name in index])


def _refuse_address(record: dict[str, Any]) -> None:
    """Other services take an object that says where the data is. As a table it would be one row."""
    is_alone = len(record.keys() - UploadOptions.model_fields.keys()) == 1
    for key, value in record.items():
        text = value[0] if _all(value, str) else value
        if not isinstance(text, str) or len(text) > 4096 or not _NAMES_A_PLACE.search(key):
            continue
        if _ADDRESS_OF_A_TABLE.fullmatch(text) or (is_alone and _ADDRESS.fullmatch(text)):
            message = (
                f"The body names a file under {quoted(key)}, but the service fetches nothing. Send the file "
                'itself, as the body or the form field "file". If the object is a row, put it in a list.'
            )
            raise Refusal("address_given", message)


def _has_several_lines(path: Path) -> bool:
    """Whether the first line is a value of its own, and another follows."""
    lines = list(islice(filter(bytes.strip, chain.from_iterable(map(bytes.splitlines, _blocks(path)))), 2))
    try:
        return len(lines) == 2 and isinstance(_parse(lines[0], 1), dict | list)
    except Refusal:
        return False


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise Refusal("invalid_json", f"An object has the key {quoted(repeated)} twice. Rename one of them.")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


def _parse(text: bytes, line: int) -> Any:
    try:
        return _DECODER.decode(text.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise wrong_encoding("utf-8", error) from error
    except json.JSONDecodeError as error:
        place = f"Line {line + error.lineno - 1}, character {error.colno}"
        is_comment = error.doc.startswith(("```", "//", "/*", "#"), error.pos)
        cause = "it has no comments or Markdown fences" if is_comment else error.msg
        message = f"{place} is not valid JSON: {cause}. Mend it, or pass format=csv if it is not JSON."
        raise Refusal("invalid_json", message, remedy=Remedy("reread", {"format": "csv"})) from error
    except (RecursionError, ValueError) as error:
        raise Refusal("invalid_json", "The JSON is nested too deeply, or a number is too long.") from error


class _FlatObjects(list[dict[str, Any]]):
    """A run of objects, none of which holds another."""


def _lines(reading: Reading, path: Path) -> Iterator[Iterable[Any]]:
    first = 1
    for block in _blocks(path):
        lines = block.splitlines(keepends=True)
        yield _decoded(block, lines) or _parsed_lines(reading, lines, first)
        first += len(lines)


def _blocks(path: Path) -> Iterator[bytes]:
    # Latin-1 keeps the bytes as they are, and text mode knows every line ending.
    with path.open(encoding="latin-1") as file:
        while block := file.read(_BLOCK_BYTES):
            yield (block + file.readline(_LONGEST_LINE)).encode("latin-1")


def _decoded(block: bytes, lines: list[bytes]) -> list[Any] | None:
    """Several times as quick as `_parse`. It passes over a repeated key, which shows as a lost colon."""
    if len(block) >= _LONGEST_LINE:
        return None
    codes = np.frombuffer(block, np.uint8)
    braces, colons = (np.count_nonzero(codes == mark) for mark in b"{:")
    with suppress(ValueError, RecursionError):
        records = list(map(msgspec.json.decode, filter(bytes.strip, lines)))
        if braces == len(records) and set(map(type, records)) == {dict}:
            records = _FlatObjects(records)
            if colons == sum(map(len, records)):
                return records
        if colons == msgspec.json.encode(records).count(b":") and not _ESCAPED_COLON.search(block):
            return records
    return None


def _parsed_lines(reading: Reading, lines: list[bytes], first: int) -> Iterator[Any]:
    for number, line in enumerate(lines, first):
        if len(line) >= _LONGEST_LINE:
            raise cell_too_long(reading.settings, f"Line {number}", None, None)
        if line := line.strip():
            yield _parse(line, number)


def _records(reading: Reading, document: Any) -> tuple[list[Any], list[Any]]:
    """The rows of a document, in any shape in which APIs and pandas write a table, and its index's names."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document], []
    values = list(document.values())
    rows = document.get("data") or document.get("rows") or []
    if isinstance(document.get("columns"), list) and _all(rows, list):
        reading.options = reading.options.model_copy(update={"header": True})
        names = [name.get("name", name) if isinstance(name, dict) else name for name in document["columns"]]
        return [names, *rows], []
    match document:
        case {"schema": {"primaryKey": list(index)}, "data": list(table)} if len(document) == 2:
            return table, index
    if found := _only_table(document):
        key, table, is_alone = found
        if not is_alone:
            reading.warn("other_keys", f"The rows were read from {quoted(key)}, and no other key was.")
        return table, []
    if _all(values, list) and len({len(column) for column in values}) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)], []
    if not _all(values, dict):
        return [document], []
    if all(key.isdigit() for key in values[0]):
        return list(_transposed(document).values()), []
    if all(map(str.isdigit, document)):
        return values, []
    labelled = _transposed(document) if _are_columns(reading, document) else document
    return [{"key": key} | row for key, row in labelled.items()], ["key"]


def _transposed(columns: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    return {key: {name: column.get(key) for name, column in columns.items()} for key in keys}


def _are_columns(reading: Reading, document: dict[str, dict[str, Any]]) -> bool:
    """Whether objects under names are columns rather than rows. A column's values are of one kind."""
    first = next(iter(document.values()))
    kinds = [
        {float if type(value) is int else type(value) for value in inner.values() if value is not None}
        for inner in document.values()
    ]
    if any(len(found) > 1 for found in kinds) or any(
        inner.keys() != first.keys() for inner in document.values()
    ):
        return False
    if len(set().union(*kinds)) > 1:
        return True
    are_columns = len(first) > len(document)
    message = (
        f"The outer keys, such as {quoted(next(iter(document)))}, were taken to name the "
        f"{'columns' if are_columns else 'rows'}. If that is wrong, send a list with an object for each row."
    )
    reading.warn("orientation_guessed", message)
    return are_columns


def _only_table(document: dict[str, Any], depth: int = 3) -> tuple[str, list[Any], bool] | None:
    """The key of the one list of objects, which APIs wrap in objects; the list; and whether that is all."""
    tables = [(key, value, True) for key, value in document.items() if _all(value, dict)]
    if not tables and depth > 1:
        inner = ((key, _only_table(v, depth - 1)) for key, v in document.items() if isinstance(v, dict))
        tables = [(f"{key}.{found[0]}", found[1], found[2]) for key, found in inner if found]
    if len(tables) != 1:
        return None
    key, table, is_alone = tables[0]
    return key, table, is_alone and len(document) == 1


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _source(reading: Reading, runs: Records) -> Source:
    head = list(islice(chain.from_iterable(runs()), HEAD_ROWS))
    if _all(head, list):
        return _source_of_lists(reading, runs, head)
    names: dict[str, Any] = {}
    for run in _flat_runs(reading, runs):
        if not names.keys() >= set().union(*run):
            names |= dict.fromkeys(chain.from_iterable(run))
            check_columns(reading.settings, len(names))
    if not names:
        raise no_rows()

    def frames() -> Iterator[pl.DataFrame]:
        for batch in _batches(chain.from_iterable(_flat_runs(reading, runs)), len(names)):
            yield frame_of([_column(list(map(dict.get, batch, repeat(name)))) for name in names])

    return Source([_spell(name) or "" for name in names], frames)


def _source_of_lists(reading: Reading, runs: Records, head: list[list[Any]]) -> Source:
    check_columns(reading.settings, width := len(head[0]))
    layout = find_layout(reading, [[_spell(cell) or "" for cell in row] for row in head])

    def rows() -> Iterator[list[Any]]:
        for number, row in enumerate(islice(chain.from_iterable(runs()), layout.data_start, None), 1):
            if not isinstance(row, list) or len(row) != width or len(layout.header or row) != width:
                raise Refusal("invalid_json", f"Row {number} is not a list of {width} values.", row=number)
            yield row

    def frames() -> Iterator[pl.DataFrame]:
        for batch in _batches(rows(), width):
            yield frame_of([_column(cells) for cells in zip(*batch, strict=True)])

    return Source(layout.header or [""] * width, frames)


def _flat_runs(reading: Reading, runs: Records) -> Iterator[list[dict[str, Any]]]:
    row = 0
    for run in runs():
        if isinstance(run, _FlatObjects):
            row += len(run)
            yield run
        else:
            yield from ([_flat_record(reading, record, row := row + 1)] for record in run)


def _flat_record(reading: Reading, record: Any, row: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        message = f'Row {row} is not a JSON object. Send rows such as {{"column": "value"}}.'
        raise Refusal("invalid_json", message, row=row)
    if dict in map(type, record.values()):
        return _unique_keys(list(_flattened(record, "", reading.settings.max_request_depth)))
    return record


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not depth:
        raise TooLarge("nested_too_deeply", "A row is nested too deeply. Raise PLAINFIT_MAX_REQUEST_DEPTH.")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, value


def _batches(rows: Iterator[Any], width: int) -> Iterator[list[Any]]:
    while batch := list(islice(rows, min(_CELLS_A_FRAME // width + 1, 8192))):
        yield batch


def _column(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    with suppress(OverflowError, UnicodeError):
        if kinds == {str}:
            return pl.Series(cells, dtype=pl.String)
        if kinds <= {int, float} and not (abs(numbers := np.array(cells, float)) >= LARGEST_EXACT).any():
            return pl.Series(numbers, nan_to_null=True)
    return _spelled_column(cells)


def _spelled_column(cells: Sequence[Any]) -> pl.Series:
    is_number = pl.Series([type(cell) in (int, float) for cell in cells])
    return typed_cells(pl.Series(list(map(_spell, cells)), dtype=pl.String), is_number)


def _spell(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if type(value) in (int, float):
        return repr(value)
    if type(value) is bool:
        return "true" if value else "false"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # JSON can spell half of a character, which nothing else can hold.
    return text if text.isascii() else text.encode(errors="replace").decode()
