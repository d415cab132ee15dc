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
# Long enough for the comments that open an ARFF file.
_LONG_START = 2**16
# Formats that are not read: how each begins, and the Python that turns it into a pandas table.
_FOREIGN = {
    "a Weka ARFF": (
        rb"(?i)(?:\xef\xbb\xbf)?(?>\s*%[^\r\n]*)*\s*@relation\s",
        "pandas.DataFrame(scipy.io.arff.loadarff(path)[0])"
        ".map(lambda cell: cell.decode() if type(cell) is bytes else cell)",
    ),
    "a Stata": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00", "pandas.read_stata(path)"),
    "an SPSS": (rb"\$FL[23]@\(#\)", "pandas.read_spss(path)"),
    "an SPSS portable": (rb"(?s).{40}ASCII SPSS PORT FILE", "pyreadstat.read_por(path)[0]"),
    "a SAS": (rb"\x00{12}\xc2\xea\x81\x60", 'pandas.read_sas(path, format="sas7bdat", encoding="infer")'),
    "a SAS transport": (rb"HEADER RECORD\*{7}LIB", "pyreadstat.read_xport(path)[0]"),
    "an R data": (rb"(?:RDX[23]\n)?X\n\x00\x00\x00[\x02\x03]", "[*pyreadr.read_r(path).values()][0]"),
    "an Arrow or Feather": (rb"ARROW1\x00\x00", "pandas.read_feather(path)"),
    "an HDF5": (rb"\x89HDF\r\n", "pandas.read_hdf(path)"),
}
_LIBSVM_NUMBER = rb"[-+]?(?!0\d)(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LIBSVM_ROW = re.compile(rb"%b(?:,\d+)*(?:\s+(?:qid|0|[1-9]\d*):%b)*" % (_LIBSVM_NUMBER, _LIBSVM_NUMBER))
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
    if not reading.options.format:
        _refuse_foreign(path)
    format = reading.options.format or _binary_format(path)
    if format not in ("xlsx", "parquet"):
        path = as_utf8(reading, path)
        format = format or _text_format(path)
    reading.read_as.format = format
    for option, formats in _OPTIONS_OF.items():
        if getattr(reading.options, option) and format not in formats:
            reading.warn(f"unused_{option}", f"The option {option} does not apply to a {format} file.")
    if format == "parquet":
        from app.datasets.reading.parquet import open_parquet  # Arrow is large, and needed only here

        return open_parquet(reading, path)
    openers = {"csv": open_delimited, "xlsx": open_workbook}
    return openers.get(format, open_json)(reading, path)


def _start(path: Path, size: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _refuse_foreign(path: Path) -> None:
    start = _start(path, _LONG_START)
    for kind, (pattern, table) in _FOREIGN.items():
        if re.match(pattern, start):
            raise _foreign(kind, table)
    # The last pair may have been cut short.
    whole = start if len(start) < _LONG_START else start.rpartition(b" ")[0]
    rows = [row for line in whole.splitlines()[:100] if (row := line.partition(b"#")[0].strip())]
    if all(map(_LIBSVM_ROW.fullmatch, rows)) and any(b":" in row for row in rows):
        load = "X, y = sklearn.datasets.load_svmlight_file(path)"
        raise _foreign("a libsvm (svmlight)", f"{load}; pandas.DataFrame(X.toarray()).assign(label=y)")


def _foreign(kind: str, table: str) -> Refusal:
    message = (
        f"This is {kind} file, which is not read. Export it as CSV from the program that made it, or convert "
        f'it in Python: {table}.to_csv("table.csv", index=False)'
    )
    return Refusal("unsupported_format", message)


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
