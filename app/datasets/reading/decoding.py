"""From bytes to text."""

import codecs
import os
import re
import shutil
from functools import partial
from pathlib import Path

import chardet

from app.datasets.reading.source import Reading
from app.settings import MEGABYTE
from models.notices import Refusal, Remedy

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_PLAIN = re.compile(rb"[\0\x80-\xff]")
# Given more, chardet mistakes the byte order of UTF-16 that is mostly digits.
_SAMPLE_BYTES = 64


def as_utf8(reading: Reading, path: Path) -> Path:
    """The file as UTF-8. One that is taken to be UTF-8 already is checked later, while it is parsed."""
    if not path.stat().st_size:
        raise Refusal("empty_file", "The file is empty. Send a table with at least one row.")
    encoding = reading.options.encoding or _encoding_of(_sample(path))
    reading.read_as.encoding = encoding.removesuffix("-sig")
    if reading.read_as.encoding != "utf-8":
        path = _transcode(reading, path, encoding)
    if encoding == "cp1252" and not reading.options.encoding:
        message = (
            "The file is not UTF-8, and was read as Western European Windows text (cp1252). "
            "If its letters look wrong, pass encoding=, such as encoding=cp1250."
        )
        reading.warn("legacy_encoding", message)
    return path


def _encoding_of(sample: bytes) -> str:
    if encoding := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]:
        return codecs.lookup(encoding).name
    raise not_text()


def _sample(path: Path) -> bytes:
    """Where plain ASCII ends, which may be far into the file. From its start, "BMI,…" passes for a bitmap."""
    with path.open("rb") as file:
        for block in iter(partial(file.read, MEGABYTE), b""):
            if (b"\0" in block or not block.isascii()) and (first := _NOT_PLAIN.search(block)):
                file.seek(first.start() // 4 * 4 - len(block), os.SEEK_CUR)  # at a whole character
                return file.read(_SAMPLE_BYTES)
    return b""


def is_guessed_wide(reading: Reading) -> bool:
    """One stray NUL can pass for UTF-16."""
    return reading.read_as.encoding in ("utf-16-le", "utf-16-be") and not reading.options.encoding


def _transcode(reading: Reading, path: Path, encoding: str) -> Path:
    decoded = reading.scratch / "decoded"
    try:
        with (
            path.open(encoding=encoding, newline="") as text,
            decoded.open("w", encoding="utf-8", newline="") as file,
        ):
            shutil.copyfileobj(text, file)
    except UnicodeError as error:
        raise (not_text() if is_guessed_wide(reading) else wrong_encoding(encoding, error)) from error
    return decoded


def wrong_encoding(encoding: str, error: UnicodeError) -> Refusal:
    near = ""
    if isinstance(error, UnicodeDecodeError):
        before = error.object[max(error.start - 30, 0) : error.start].decode(encoding, "ignore")
        # What stands before it in a binary file is noise.
        if "".join(before.split()).isprintable() and not encoding.startswith(("utf-16", "utf-32")):
            near = f' after "{"".join(filter(str.isprintable, before))}"'
    message = (
        f"The file is binary, or is not {encoding} text throughout: it has a stray byte{near}. "
        "Pass its encoding, such as encoding=cp1252, or save it as UTF-8."
    )
    remedy = Remedy("reread", {"encoding": "cp1252"}) if near and encoding == "utf-8" else None
    return Refusal("wrong_encoding", message, remedy=remedy)


def not_text() -> Refusal:
    message = (
        "The file holds NUL or other binary bytes, and is in no known format. Send CSV or other "
        "delimited text, xlsx, Parquet, JSON or JSON Lines. If it is text, pass encoding=."
    )
    return Refusal("unsupported_format", message)
