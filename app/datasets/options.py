"""What an upload may say about its file. Each option overrides what would be inferred."""

import codecs
import csv
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, cast, get_args

from pydantic import BeforeValidator, Field, field_validator

from app.datasets.dataset import Format
from app.http import examples
from app.http.schemas import RequestModel
from models.cells.column import ColumnType, DecimalMark

LONGEST_NAME = 200
NO_QUOTE = "none"

_SPELLED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|", "pipe": "|", "space": " "}
_SPELLED |= {"point": ".", "dot": ".", "tsv": "csv", "txt": "csv", "ndjson": "jsonl", "excel": "xlsx"}
Spelled = BeforeValidator(lambda value: _SPELLED.get(str(value).lower(), str(value).lower()))


class UploadOptions(RequestModel):
    name: str | None = Field(
        None,
        min_length=1,
        max_length=LONGEST_NAME,
        description="By default, the file's name less its ending.",
        # The other routes' examples name this dataset, and a raw body has no file name to go by.
        examples=[examples.NAME],
    )
    format: Annotated[Format, Spelled] | None = Field(None, description="`csv` is any delimited text.")
    header: bool | None = Field(None, description="Whether the first row holds the names of the columns.")
    columns: str | None = Field(None, description="Comma-separated names, for a file without a header.")
    delimiter: str | None = Field(None, description="One character, or `tab` or `space`.")
    decimal: Annotated[DecimalMark, Spelled] | None = Field(None, description="The decimal mark.")
    quote: str | None = Field(None, description="One character, or `none` to turn quoting off.")
    encoding: str | None = Field(None, description="Such as `utf-8`, `utf-16`, `cp1250` or `shift_jis`.")
    skip_rows: int | None = Field(None, ge=0, le=10**9, description="The lines above the table.")
    sheet: str | None = Field(None, description="A sheet's name, or its number from 1.")
    missing: str | None = Field(None, description="Further markers of an empty cell, comma-separated.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the first of February.")
    types: str | None = Field(None, description="Types by column, such as `zip:category,note:text`.")

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if "/" in name or not name.isprintable() or not name.strip(". "):
            raise ValueError('a name is a part of a URL, so it needs printable characters other than "/"')
        return name.strip()

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, delimiter: str) -> str:
        delimiter = _SPELLED.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '\r\n\0"':
            raise ValueError('give one character that is no quote or line break, or "tab" or "space"')
        return delimiter

    @field_validator("quote")
    @classmethod
    def _check_quote(cls, quote: str) -> str:
        if quote.lower() in (NO_QUOTE, ""):
            return NO_QUOTE
        if len(quote) != 1 or not quote.isprintable() or quote in " ,;|":
            raise ValueError('give one character that is no delimiter, or "none"')
        return quote

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            name = codecs.lookup(encoding).name
            if "escape" in name or name in ("idna", "punycode", "utf-7") or not " ".encode(name):
                raise LookupError
        except (LookupError, ValueError):
            raise ValueError("give the name of a text encoding, such as utf-8 or cp1252") from None
        return name

    @field_validator("types")
    @classmethod
    def _check_types(cls, types: str) -> str:
        _parse_types(types)
        return types

    @field_validator("columns", "missing")
    @classmethod
    def _check_list(cls, items: str) -> str:
        _split(items)
        return items

    @property
    def column_names(self) -> list[str]:
        return _split(self.columns or "")

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(marker.lower() for marker in _split(self.missing or "") if marker)

    @property
    def column_types(self) -> dict[str, ColumnType]:
        return _parse_types(self.types or "")


class RereadOptions(UploadOptions):
    fresh: bool = Field(False, exclude=True, description="Forget the earlier options, and go by these alone.")


def spell_list(items: Iterable[str]) -> str:
    """As the options `columns` and `missing` take it."""
    return ",".join('"' + item.replace('"', '""') + '"' if {*item} & {*',"'} else item for item in items)


def spell_types(types: Mapping[str, ColumnType]) -> str:
    return ",".join(f"{name}:{type}" for name, type in types.items())


def _split(items: str) -> list[str]:
    """An item that holds a comma is quoted, as in CSV."""
    try:
        return [item.strip() for item in next(csv.reader([items], skipinitialspace=True))]
    except csv.Error:
        raise ValueError("give a comma-separated list on one line") from None


def _parse_types(types: str) -> dict[str, ColumnType]:
    # A name may hold commas and colons, so the list is cut after each type.
    *pieces, rest = re.split(rf":\s*({'|'.join(get_args(ColumnType))})\s*(?:,|$)", types, flags=re.I | re.A)
    if rest.strip():
        raise ValueError("give column:type pairs, where a type is number, category, text or date")
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return {name.strip(): cast(ColumnType, kind.lower()) for name, kind in pairs}
