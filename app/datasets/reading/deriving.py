"""A dataset that is made from another: its files read again, or one more file after them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import UNSET
from msgspec.structs import replace

from app.datasets.dataset import ColumnSummary, Dataset, Original, Rules, tallies_key
from app.datasets.options import UploadOptions, spell_list, spell_types
from app.datasets.originals import fetch_file
from app.datasets.parts import Parts
from app.datasets.profiling import Profiler, Tally, unpack_tallies
from app.datasets.reading.decisions import agreed, asked_types, decide, grounds, note_rules
from app.datasets.reading.doubts import (
    warn_of_change,
    warn_of_guesses,
    warn_of_marker,
    warn_of_total,
    warn_of_unread,
)
from app.datasets.reading.evidence import Evidence, Seen
from app.datasets.reading.ingest import File, Frames, Table, read_table
from app.datasets.reading.naming import column_names
from app.datasets.reading.source import Reading, Source, frame_of
from app.datasets.storage import storage_of
from app.datasets.stored import StoredTable, refusing_deleted
from app.settings import Settings
from models.cells.column import Column, DecimalMark
from models.cells.names import Names
from models.cells.series import seconds_of
from models.cells.values import listed, quoted
from models.notices import Refusal, Remedy

# The options that say where the cells are in a file, and not what they mean.
_LAYOUT = {"format", "encoding", "delimiter", "quote", "sheet", "skip_rows", "header"}


def reread(
    settings: Settings, dataset_id: str, path: Path, options: UploadOptions, parent: Dataset
) -> Dataset:
    storage = storage_of(settings)
    files = [
        File(fetch_file(storage, original, path.with_name(f"file-{at}")), UploadOptions(**original.options))
        for at, original in enumerate(parent.originals)
    ]
    given = {"name": parent.name} | options.model_dump(exclude_none=True) | {"types": options.types}
    files[0].options = files[0].options.model_copy(update=given)
    dataset = read_table(files, lambda: _Reread(settings, dataset_id, files, parent))
    return replace(dataset, ancestors=[*parent.ancestors, parent.id])


def append(
    settings: Settings, dataset_id: str, path: Path, options: UploadOptions, parent: Dataset
) -> Dataset:
    file = File(path, options)
    return read_table([file], lambda: _Appended(settings, dataset_id, file, parent))


@dataclass(frozen=True)
class _Matched:
    """A later file, opened, and where it has each column of the first."""

    file: File
    reading: Reading
    source: Source
    names: list[str]
    places: dict[str, int]

    def frames(self, headings: Sequence[str]) -> Frames:
        for first_row, frame in self.file.frames(self.reading, self.source, self.names):
            self._note_others(frame)
            empty = pl.Series(dtype=pl.String).clear(len(frame))
            places = map(self.places.get, headings)
            yield first_row, frame_of([empty if at is None else frame.to_series(at) for at in places])

    def _note_others(self, frame: pl.DataFrame) -> None:
        used = set(self.places.values())
        if not (
            others := [self.names[at] for at, cells in enumerate(frame) if at not in used and cells.count()]
        ):
            return
        if not self.reading.read_as.header and not self.reading.options.columns:
            message = (
                "The appended file has no header, and more columns than the dataset. Name them with columns=."
            )
            raise Refusal("unknown_columns", message)
        message = f"The dataset has no column(s) {listed(others)}, so the appended file's were left out."
        self.reading.warn("unknown_columns", message)

    def headings(self) -> dict[str, str]:
        return {heading: self.names[at] for heading, at in self.places.items() if self.names[at] != heading}


def _match(
    settings: Settings, file: File, layout: Mapping[str, Any], namings: Sequence[Mapping[str, str]]
) -> _Matched:
    """A file is first read on its own. If that fails or leaves doubt, the first file's `layout` is tried.

    Each naming tells, by the first file's headings, what this one may call the columns.
    """
    plain: _Matched | Refusal
    try:
        plain = _open_matching(settings, file, file.options, namings)
    except Refusal as refusal:
        plain = refusal
    inherited = {option: value for option, value in layout.items() if option in _LAYOUT}
    if isinstance(plain, _Matched):
        if not plain.reading.notices and "quote" not in inherited:
            return plain
        if ("legacy_encoding", None) not in plain.reading.notices:
            inherited.pop("encoding", None)
    options = UploadOptions(**inherited | file.options.model_dump(exclude_none=True))
    try:
        like_first = _open_matching(settings, file, options, namings)
    except Refusal:
        if isinstance(plain, Refusal):
            raise plain from None
        return plain
    if isinstance(plain, _Matched) and like_first.reading.notices.keys() - plain.reading.notices.keys():
        return plain
    return like_first


def _open_matching(
    settings: Settings, file: File, options: UploadOptions, namings: Sequence[Mapping[str, str]]
) -> _Matched:
    reading, source = file.open(settings, options)
    names = column_names(reading, source)
    known, positions = Names(names), {name: at for at, name in enumerate(names)}
    tries = [{heading: known.find(name) for heading, name in naming.items()} for naming in namings]
    found = max(tries, key=lambda found: len(set(found.values()) - {None}))
    places = {heading: positions.pop(name) for heading, name in found.items() if name in positions and name}
    if absent := [name for heading, name in namings[0].items() if heading not in places]:
        message = (
            f"The appended file lacks the column(s) {listed(absent)}. {known.hint(absent[0])} "
            "Add them, even if empty, or name the file's columns with columns=."
        )
        raise Refusal("missing_columns", message, absent[0])
    return _Matched(file, reading, source, names, places)


def _heading(summary: ColumnSummary) -> str:
    return summary.heading or summary.facts.column.name


class _Reread(Table):
    """All the files of a dataset as one table, so that every row has a say in its column's type."""

    def __init__(self, settings: Settings, dataset_id: str, files: Sequence[File], parent: Dataset) -> None:
        self._parent = parent
        super().__init__(dataset_id, files, *files[0].open(settings))
        named = dict(zip(self._headings(), self._names, strict=True))
        # A column that had neither name nor values is not asked of the later files.
        used = {_heading(summary) for summary in parent.columns}
        blank = {h for h, given in zip(named, self._source.header, strict=True) if not given} - used
        named = {heading: name for heading, name in named.items() if heading not in blank} or named
        layout = files[0].options.model_dump(exclude_none=True) | {"header": self._reading.read_as.header}
        self._later = [
            _match(settings, file, layout, [{h: was.headings.get(h, h) for h in named}, named])
            for file, was in zip(files[1:], parent.originals[1:], strict=True)
        ]

    def _new_evidence(self) -> list[Evidence]:
        """Merges `types`. An earlier type follows its column's name, or else its place if it is renamed."""
        reading, first, names = self._reading, self._files[0], self._names
        by_heading = dict(zip(self._headings(), names, strict=True))
        earlier = self._parent.originals[0].options
        is_same_table = all(getattr(first.options, key) == earlier.get(key) for key in ("sheet", "delimiter"))
        types = {}
        for summary in self._parent.columns:
            in_place = names[int(summary.field) :][:1] if is_same_table else []
            if summary.told.type and (name := by_heading.get(_heading(summary), *in_place or [""])):
                types[name] = summary.told.type
        merged = {"types": spell_types(types | asked_types(reading, names)) or None}
        first.options, reading.options = (
            one.model_copy(update=merged) for one in (first.options, reading.options)
        )
        return super()._new_evidence()

    def _frames(self) -> Frames:
        row = 1
        for frames in (super()._frames(), *(later.frames(self._headings()) for later in self._later)):
            for _, frame in frames:
                yield row, frame
                row += len(frame)

    def _finish(self, parts: Parts, originals: list[Original]) -> Dataset:
        for number, later in enumerate(self._later, 1):
            originals[number] = replace(originals[number], headings=later.headings())
            self._reading.read_as.blank_rows += later.reading.read_as.blank_rows
            for notice in later.reading.notices.values():
                self._reading.warn(notice.code, f"In appended file {number}: {notice.message}", notice.column)
        return super()._finish(parts, originals)


class _Appended(Table):
    """One more file, read by a dataset's rules. It settles only those that no old cell depends on."""

    def __init__(self, settings: Settings, dataset_id: str, file: File, parent: Dataset) -> None:
        self._parent, self._old = parent, parent.columns
        layout = dict(parent.originals[0].options) if parent.has_originals else {}
        if parent.read_as:
            layout["header"] = parent.read_as.header
        named = {_heading(old): old.facts.column.name for old in self._old}
        self._matched = _match(settings, file, layout, [named, {heading: heading for heading in named}])
        super().__init__(dataset_id, [file], self._matched.reading, self._matched.source)
        self._names = list(named.values())
        # A remedy's markers replace the dataset's, so they must include those.
        markers = {"missing": spell_list(self._old[0].told.missing)}
        self._reading.options = self._reading.options.model_copy(update=markers)

    def _new_evidence(self) -> list[Evidence]:
        columns = [old.facts.column for old in self._old]
        types = asked_types(self._reading, [column.name for column in columns])
        markers = set(self._reading.options.markers)
        changed = {
            "types": any(types.get(column.name, column.type) != column.type for column in columns),
            "missing": any(not markers <= set(column.missing) for column in columns),
        }
        if option := next((option for option, is_changed in changed.items() if is_changed), None):
            message = (
                f"New rows are read by the dataset's rules, which {option}= would change. Leave it out, "
                "or pass it to reread first."
            )
            raise Refusal("invalid_option", message)
        return [
            Evidence(c.name, c.holds if c.holds in ("number", "date") else "text", c.missing) for c in columns
        ]

    def _settled(self, old: ColumnSummary) -> tuple[DecimalMark | None, bool | None]:
        """The decimal mark and the date order that the old cells stand on, if any."""
        if not self._parent.has_originals:
            return old.facts.column.decimal, old.facts.column.day_first
        rules = old.told, old.proved, old.guessed
        return _first(one.decimal for one in rules), _first(one.day_first for one in rules)

    def _decide(self) -> list[Column]:
        own = decide(self._reading, self._evidence)
        found = grounds(self._reading, own, self._evidence)
        settled = [self._settled(old) for old in self._old]
        usual_mark, usual_order = agreed(mark for mark, _ in settled), agreed(order for _, order in settled)
        columns = []
        for old, (mark, order), new, seen in zip(self._old, settled, found, self._evidence, strict=True):
            column, told, proved, guessed = old.facts.column, new["told"], new["proved"], new["guessed"]
            if column.holds == "number":
                shown = told.decimal or proved.decimal
                # Among decimal commas 2.5 is read too, but 1.234 is a thousand times as much.
                is_harmless = shown == "." and not seen.signs.keys() & {"either_point", "either_comma"}
                if mark and shown and shown != mark and not (is_harmless and not old.guessed.decimal):
                    raise self._contradiction(column, "decimal", shown, is_guess=bool(old.guessed.decimal))
                guess = guessed.decimal and (usual_mark or guessed.decimal)
                column = replace(column, decimal=mark or shown or guess or column.decimal)
            elif column.holds == "date":
                is_day_first = _first((told.day_first, proved.day_first))
                if order is not None and is_day_first not in (None, order):
                    is_guess = old.guessed.day_first is not None
                    raise self._contradiction(column, "day_first", not order, is_guess=is_guess)
                choices = order, is_day_first, usual_order, guessed.day_first, column.day_first
                column = replace(column, day_first=_first(choices))
            columns.append(column)
        note_rules(self._reading, columns)
        return columns

    def _contradiction(self, column: Column, option: str, value: str | bool, *, is_guess: bool) -> Refusal:
        spelled = {
            ".": "a decimal point",
            ",": "a decimal comma",
            True: "the day first",
            False: "the month first",
        }
        way_out = "Write the new cells as the old ones are."
        if is_guess := is_guess and self._parent.has_originals:
            way_out = (
                f"That was a guess: if it was wrong, reread the dataset with {option}={str(value).lower()}."
            )
        message = (
            f"In the appended file, column {quoted(column.name)} has {spelled[value]}, but the dataset was "
            f"read the other way. {way_out}"
        )
        code = "mixed_decimal_marks" if option == "decimal" else "mixed_date_orders"
        return Refusal(
            code, message, column.name, remedy=Remedy("reread", {option: value}) if is_guess else None
        )

    def _new_parts(self) -> Parts:
        fields = [old.field for old in self._old]
        return Parts(self._storage, self._id, self._columns, fields, len(self._parent.parts))

    def _frames(self) -> Frames:
        return self._matched.frames([_heading(old) for old in self._old])

    def _store(self, frame: pl.DataFrame, seen: Iterable[Seen], first_row: int) -> None:
        # The shortcut for levels would pass over the dataset's spellings of no and yes.
        super()._store(frame, repeat(Seen()), first_row)

    def _finish(self, parts: Parts, originals: list[Original]) -> Dataset:
        parent, reading = self._parent, self._reading
        profilers = [done.profiler for done in self._passes]
        warn_of_total(reading, profilers, sum(parts.sizes))
        found, tallies = grounds(reading, self._columns, self._evidence), self._old_tallies()
        columns = [self._joined(parts, at, found[at], tallies[at]) for at in range(len(self._old))]
        sizes = [*parent.parts, *parts.sizes]
        own_parts = len(parent.parts) - sum(count for _, count in parent.shared)
        return Dataset(
            id=self._id,
            name=parent.name,
            parts=sizes,
            columns=columns,
            read_as=reading.read_as,
            # A reread applies its options to the first file, so it cannot mend the layout of this one.
            warnings=[one if one.column else replace(one, remedy=UNSET) for one in reading.notices.values()],
            ancestors=[*parent.ancestors, parent.id],
            shared=[*parent.shared, (parent.id, own_parts)],
            originals=self._all_originals(originals[0]) if parent.has_originals else [],
            has_tallies=self._keep_tallies(profilers, sizes),
        )

    def _all_originals(self, new: Original) -> list[Original]:
        first, *later = self._parent.originals
        told = self._reading.options.model_dump(include={"decimal", "day_first"}, exclude_none=True)
        layout = {option: value for option, value in new.options.items() if option in {*_LAYOUT, "columns"}}
        new = replace(new, options=layout, headings=self._matched.headings())
        return [replace(first, options=told | first.options), *later, new]

    def _joined(self, parts: Parts, at: int, new: Mapping[str, Rules], tally: Tally) -> ColumnSummary:
        reading, old, column, seen = self._reading, self._old[at], self._columns[at], self._evidence[at]
        done, (mark, order) = self._passes[at], self._settled(old)
        warn_of_unread(reading, column, done.unread, present=1)
        warn_of_guesses(reading, column, seen)
        warn_of_marker(reading, column, done.profiler)
        warn_of_change(reading, old.facts, seen)
        for code, rule in (("ambiguous_number", mark), ("ambiguous_date", order)):
            if rule is not None and old.guessed == Rules():
                reading.notices.pop((code, column.name), None)
        done.profiler.merge(tally, old.facts.distinct)
        summary = parts.summary(at, done.final_rules(reading, column, seen), done.profiler)
        told = replace(
            old.told,
            decimal=old.told.decimal
            or (new["told"].decimal if new["told"].decimal == column.decimal else None),
            day_first=_first((old.told.day_first, new["told"].day_first)),
        )
        proved = Rules(
            decimal=old.proved.decimal or new["proved"].decimal,
            day_first=agreed((old.proved.day_first, new["proved"].day_first)),
        )
        guesses_mark = (old.guessed.decimal or new["guessed"].decimal) and not (
            told.decimal or proved.decimal
        )
        guesses_order = _first((old.guessed.day_first, new["guessed"].day_first)) is not None
        is_order_known = _first((told.day_first, proved.day_first)) is not None
        guessed = Rules(
            decimal=column.decimal if guesses_mark else None,
            day_first=column.day_first if guesses_order and not is_order_known else None,
        )
        facts = replace(summary.facts, is_index=old.facts.is_index)
        return replace(summary, facts=facts, heading=old.heading, told=told, proved=proved, guessed=guessed)

    def _old_tallies(self) -> list[Tally]:
        if self._parent.has_tallies:
            with refusing_deleted():
                source = self._storage.source(tallies_key(self._parent.id))
                if tallies := unpack_tallies(source if isinstance(source, bytes) else source.read_bytes()):
                    return tallies
        table = StoredTable.of(self._reading.settings, self._parent)
        profilers = [Profiler(old.facts.column) for old in self._old]
        for start, stop in zip(table.starts, table.starts[1:], strict=False):
            for profiler, cells in zip(profilers, table.read(self._names, start, stop), strict=True):
                profiler.add(seconds_of(cells.alias("")))
        return [profiler.tally() for profiler in profilers]


def _first(choices: Iterable[Any]) -> Any:
    return next((choice for choice in choices if choice is not None), None)
