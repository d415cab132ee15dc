"""What an xlsx file's XML says and fastexcel does not: number formats, merged cells and the calendar."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from xml.etree import ElementTree

BROKEN_MARKUP = (ElementTree.ParseError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)

_BOOK, _LINKS, _STYLES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml"
_BUILT_IN_FORMATS = {"46": "[h]:mm:ss"}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.I)
# Zeros alone, or in the groups of a postcode or an account number.
_PADDED = re.compile(r"0+(?:[- ]0+)*")
# An error that is newer than fastexcel, such as #SPILL!, would refuse the whole workbook.
_NEW_ERROR = re.compile(
    rb"""(t=["']e["'][^>]*>\s*(?:<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*)?<(?:\w+:)?v>)(?!#N/A<)#[^<]*"""
)
_CELL = (
    rb"""<(?P<ns>(?:\w+:)?)c(?P<before>\s[^<>]*?)\bs=["'](?P<style>%b)["'](?P<after>[^<>/]*)>\s*"""
    rb"(?:<(?P=ns)f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*)?<(?P=ns)v>(?P<value>-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)</(?P=ns)v>"
)
_MERGED = re.compile(rb"""mergeCell ref=["'](([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7}))""")


@dataclass(frozen=True)
class Merged:
    """Cells that are merged down several rows. Rows and columns count from 0."""

    name: str
    column: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Markup:
    # The file, with durations in seconds, codes as they are shown, and every error as #N/A.
    workbook: bytes
    day_zero: str = "1899-12-31"
    merged: dict[str, list[Merged]] = field(default_factory=dict)


def read_markup(path: Path) -> Markup:
    if not zipfile.is_zipfile(path):
        return Markup(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        parts = dict.fromkeys(archive.namelist())
        if not parts.keys() >= {_BOOK, _LINKS}:
            return Markup(path.read_bytes())
        book, links = (ElementTree.fromstring(archive.read(part)) for part in (_BOOK, _LINKS))
        formats = _formats(ElementTree.fromstring(archive.read(_STYLES))) if _STYLES in parts else {}
        targets = {
            link.get("Id"): link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links
        }
        merged, mended = {}, {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            if (part := f"xl/{targets.get(link)}") in parts:
                xml = archive.read(part)
                merged[sheet.get("name", "")] = _merged(xml)
                if (plain := _in_plain_cells(xml, formats)) != xml:
                    mended[part] = plain
        workbook = _with_parts(archive, mended) if mended else path.read_bytes()
    is_1904 = any(found.get("date1904") in ("1", "true") for found in book.iterfind("{*}workbookPr"))
    return Markup(workbook, "1904-01-01" if is_1904 else Markup.day_zero, merged)


def _formats(styles: ElementTree.Element) -> dict[bytes, str]:
    """By the number of their style, the formats that change what a number means."""
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    found = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        key = style.get("numFmtId", "")
        code = re.sub(r'[\\"]', "", codes.get(key) or _BUILT_IN_FORMATS.get(key, ""))
        if _ELAPSED.search(code) or (_PADDED.fullmatch(code) and 2 < len(code) < 40):
            found[b"%d" % number] = code
    return found


def _merged(xml: bytes) -> list[Merged]:
    return [
        Merged(
            name.decode(),
            reduce(lambda n, letter: 26 * n + letter - 64, letters, 0) - 1,
            int(top) - 1,
            int(bottom) - 1,
        )
        for name, letters, top, bottom in _MERGED.findall(xml)
        if int(top) < int(bottom)
    ]


def _in_plain_cells(xml: bytes, formats: dict[bytes, str]) -> bytes:
    xml = _NEW_ERROR.sub(rb"\1#N/A", xml)
    return re.sub(_CELL % b"|".join(formats), partial(_plain_cell, formats), xml) if formats else xml


def _plain_cell(formats: dict[bytes, str], cell: re.Match[bytes]) -> bytes:
    attributes = re.sub(rb"""\bt=["']n["']""", b"", cell["before"] + cell["after"])
    code, value = formats[cell["style"]], cell["value"]
    if re.search(rb"\bt=", attributes):
        return cell[0]
    if _ELAPSED.search(code):
        value = repr(round(float(value) * 86_400, 3)).encode()
    elif value.isdigit() and (len(value) < code.count("0") or not code.isdigit()):
        digits = value.decode().zfill(code.count("0"))
        rest = iter(digits[-code.count("0") :])
        value = (digits[: -code.count("0")] + re.sub("0", lambda _: next(rest), code)).encode()
        attributes += b' t="str"'
    return b"<%bc%b><%bv>%b</%bv>" % (cell["ns"], attributes, cell["ns"], value, cell["ns"])


def _with_parts(archive: zipfile.ZipFile, mended: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
        for part in dict.fromkeys(archive.namelist()):
            copy.writestr(part, mended.get(part) or archive.read(part))
    return buffer.getvalue()
