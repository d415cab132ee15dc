"""Tells a file's format from its first bytes, whatever it is called, and opens it."""

import errno
import gzip
import re
import zipfile
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from app.datasets.dataset import Format
from app.datasets.limits import check_fits_in_memory, check_size
from app.datasets.reading.decoding import as_utf8
from app.datasets.reading.delimited import open_delimited
from app.datasets.reading.json_rows import open_json
from app.datasets.reading.parquet import open_parquet
from app.datasets.reading.source import Reading, Source, damaged
from app.datasets.reading.workbook import open_workbook
from app.settings import MEGABYTE
from models.notices import Refusal

_GZIP, _ZIP, _PARQUET, _OLD_WORKBOOK = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
# Comments and a Markdown fence are passed over, so that JSON under them is not taken for delimited text.
_PREAMBLE = rb"(?>\s*(?:(?:```|//|#)[^\r\n]*|/\*(?s:.*?)\*/))*"
_JSON = re.compile(
    _PREAMBLE + rb'\s*(\{\s*("(\\.|[^"\\])*"\s*:|\})|\[\s*([\[{\]]|"(\\.|[^"\\])*"\s*,|[-0-9.]+\s*,))'
)
_DOCUMENT = re.compile(rb"\s*(%PDF-|<\?xml|<!doctype|<html|<table|\{\\rtf)", re.I)
_BROKEN_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError, ValueError)
_OPTIONS_OF = {
    "delimiter": ("csv",),
    "quote": ("csv",),
    "sheet": ("xlsx",),
    "skip_rows": ("csv", "xlsx"),
    "encoding": ("csv", "json", "jsonl"),
}


def open_source(reading: Reading, path: Path) -> Source:
    check_size(reading.settings, path.stat().st_size)
    try:
        path = _unpacked(reading, path)
    except _BROKEN_ARCHIVE as error:
        raise damaged("an archive", error) from error
    except OSError as error:
        # A damaged index sends zipfile to before the start of the file.
        raise damaged("an archive", error) if error.errno == errno.EINVAL else error from None
    format = reading.options.format or _binary_format(path)
    if format not in ("xlsx", "parquet"):
        path = as_utf8(reading, path)
        format = format or _text_format(path)
    reading.read_as.format = format
    for option, formats in _OPTIONS_OF.items():
        if getattr(reading.options, option) and format not in formats:
            reading.warn(f"unused_{option}", f"The option {option} does not apply to a {format} file.")
    openers = {"csv": open_delimited, "xlsx": open_workbook, "parquet": open_parquet}
    return openers.get(format, open_json)(reading, path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _binary_format(path: Path) -> Format | None:
    start = _start(path)
    if start.startswith(_PARQUET) and not start[4:5].decode("latin-1").isprintable():
        return "parquet"
    return "xlsx" if start.startswith((_ZIP, _OLD_WORKBOOK)) else None


def _text_format(path: Path) -> Format:
    start = _start(path).removeprefix(b"\xef\xbb\xbf")
    if _DOCUMENT.match(start):
        message = "The file is a document (PDF, HTML or XML), not a table. Save the table as CSV or xlsx."
        raise Refusal("unsupported_format", message)
    return "json" if _JSON.match(start) else "csv"


def _unpacked(reading: Reading, path: Path) -> Path:
    if _start(path).startswith(_GZIP):
        reading.read_as.compression = "gzip"
        with gzip.open(path) as packed:
            path = _copy(reading, packed, "gunzipped")
    if not _start(path).startswith(_ZIP):
        return path
    with zipfile.ZipFile(path) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and not f.filename.startswith("__MACOSX/")]
        size = sum(file.file_size for file in files)
        check_size(reading.settings, size)
        if any(file.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for file in files):
            raise ValueError("only deflate is supported")
        if {"[Content_Types].xml", "mimetype"} & {file.filename for file in files}:
            check_fits_in_memory(reading.settings, size // 4)  # most of a workbook is markup
            return path
        if len(files) != 1:
            raise Refusal("unsupported_format", f"The archive holds {len(files)} files. Send one table.")
        reading.read_as.compression = "zip"
        with archive.open(files[0]) as packed_file:
            path = _copy(reading, packed_file, "unzipped")
    if _start(path).startswith(_ZIP):
        raise Refusal("unsupported_format", "The archive holds a workbook or archive. Send that file itself.")
    return path


def _copy(reading: Reading, packed: IO[bytes] | BufferedIOBase, name: str) -> Path:
    path = reading.scratch / name
    with path.open("wb") as file:
        while block := packed.read(MEGABYTE):
            check_size(reading.settings, file.tell() + len(block))
            file.write(block)
    return path
