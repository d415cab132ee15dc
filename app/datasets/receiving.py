"""From a request to a file on disk, without holding it in memory."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool

from app.datasets.limits import check_size
from app.datasets.options import LONGEST_NAME
from app.errors import Problem
from app.settings import MEGABYTE, Settings

# What a form may hold beside its file.
_FORM_BYTES = 2**16


@dataclass
class Received:
    filename: str = ""
    # The other fields of a form, which are options as in the query.
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        name = PurePosixPath(self.filename.replace("\\", "/")).name
        stem = PurePosixPath(re.sub(r"\.(gz|zip)$", "", name, flags=re.I)).stem
        return "".join(filter(str.isprintable, stem))[:LONGEST_NAME].strip(". ") or "dataset"


async def receive(request: Request, path: Path, settings: Settings) -> Received:
    """Write the body to `path`, or its field `file` if it is a multipart form."""
    check_size(settings, int(request.headers.get("content-length", 0)) - _FORM_BYTES)
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    with path.open("wb") as file:
        if media_type.lower() != b"multipart/form-data":
            await _copy(request, file, settings)
            return Received(_parameter(request.headers.get("content-disposition", ""), b"filename") or "")
        try:
            form = _Form(file, parameters.get(b"boundary", b""))
            await _copy(request, form, settings)
        except FormParserError as error:
            raise _bad_form("cannot be parsed") from error
    return form.result()


async def _copy(request: Request, sink: "IO[bytes] | _Form", settings: Settings) -> None:
    waiting: list[bytes] = []
    size = written = 0
    async for piece in request.stream():
        waiting.append(piece)
        size += len(piece)
        check_size(settings, size - _FORM_BYTES)
        if size - written >= 2 * MEGABYTE:
            await run_in_threadpool(sink.writelines, waiting)
            waiting, written = [], size
    await run_in_threadpool(sink.writelines, waiting)


def _parameter(header: str | bytes, name: bytes) -> str | None:
    value = parse_options_header(header)[1].get(name)
    return None if value is None else value.decode(errors="replace")


def _bad_form(fault: str) -> Problem:
    detail = f'The multipart form {fault}. Send one file in the field "file", or the file as the whole body.'
    return Problem(422, "invalid_form", detail)


class _Form:
    def __init__(self, file: IO[bytes], boundary: bytes) -> None:
        self._file, self._received = file, Received()
        self._headers, self._value = bytearray(), bytearray()
        self._name, self._files, self._other_bytes, self._ended = "", 0, 0, False
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_begin": lambda: self._keep(self._headers, b"\n"),
                "on_header_field": lambda data, start, end: self._keep(self._headers, data[start:end]),
                "on_header_value": lambda data, start, end: self._keep(self._headers, data[start:end]),
                "on_headers_finished": self._begin_part,
                "on_part_data": self._take,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def writelines(self, pieces: list[bytes]) -> None:
        for piece in pieces:
            self._parser.write(piece)

    def result(self) -> Received:
        if not self._ended:
            raise _bad_form("ends too early")
        if not self._files:
            raise _bad_form("holds no file")
        return self._received

    def _keep(self, kept: bytearray, data: bytes) -> None:
        self._other_bytes += len(data)
        if self._other_bytes > _FORM_BYTES:
            raise _bad_form("holds too much beside its file")
        kept += data

    def _begin_part(self) -> None:
        disposition = re.search(rb"\ncontent-disposition(.*)", self._headers, re.I)
        header = bytes(disposition[1]) if disposition else b""
        filename = _parameter(header, b"filename")
        self._name = "file" if filename is not None else _parameter(header, b"name") or ""
        if self._name == "file":
            self._files += 1
            self._received.filename = filename or ""
        if self._files > 1:
            raise _bad_form("holds several files")

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file":
            self._file.write(memoryview(data)[start:end])
        else:
            self._keep(self._value, data[start:end])

    def _end_part(self) -> None:
        if self._value:
            self._received.fields[self._name] = self._value.decode(errors="replace")
        self._headers.clear()
        self._value.clear()

    def _end(self) -> None:
        self._ended = True
