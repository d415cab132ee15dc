"""Training on a dataset's cells as they were sent, where storing them lost what the request needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl
from msgspec import structs

from app.datasets.dataset import ColumnSummary, Dataset
from app.datasets.profiling import Profiler
from app.settings import MEGABYTE, Settings
from app.training.chunks import frames_of
from models.cells.column import AS_SENT, AsSent, Column, ColumnFacts, ColumnType
from models.cells.series import Converted, as_text, read_sent
from models.cells.values import quoted, retyped
from models.notices import Notice, Refusal, Remedy
from models.training.columns import Catalog
from models.training.plan import Plan, plan
from models.training.request import TrainingRequest

_VALUES_A_PASS = 2**22
# As an upload does, a version learns this many words, of this length, as markers of an empty cell.
_MOST_MARKERS, _LONGEST_MARKER = 100, 49
_OFFSET = r"(?i)(?:[0-9][:.t][0-9]|[0-9] ?[ap]\.?m).*[-+－＋][01０１]"
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Originals:
    """One column of a dataset that has them."""

    settings: Settings
    dataset: Dataset
    summary: ColumnSummary

    @property
    def column(self) -> Column:
        return self.summary.facts.column

    def cells(self) -> Iterator[tuple[int, pl.Series]]:
        for start, frame in frames_of(self.settings, self.dataset, [AS_SENT + self.column.name]):
            yield start, frame.to_series().alias("")

    def _beside_stored(self) -> Iterator[tuple[pl.Series, pl.Series]]:
        names = [AS_SENT + self.column.name, self.column.name]
        for _, frame in frames_of(self.settings, self.dataset, names):
            sent, stored = (frame.get_column(name).alias("") for name in names)
            yield sent, stored

    def has_offsets(self) -> bool:
        return any(as_text(cells).str.contains(_OFFSET).any() for _, cells in self.cells())

    def blanked(self) -> tuple[set[str], bool]:
        """The markers of an empty cell that occur, and whether any other cell was stored as missing."""
        rules = structs.replace(self.column, missing=self.summary.told.missing)
        markers, others = set[str](), False
        for sent, stored in self._beside_stored() if self.summary.facts.missing else ():
            gone = sent.filter(stored.is_null()).drop_nulls().unique()
            read = read_sent(gone, rules)
            is_marker = read.values.is_null().scatter(read.unread, False)
            markers.update(_keys(gone.filter(is_marker)))
            others = others or not is_marker.all()
        return markers, others

    def merges(self, ignoring: str = "^$") -> bool:
        """Whether two spellings were stored as one value, apart from what the pattern `ignoring` finds."""
        facts = self.summary.facts
        if facts.distinct == facts.rows - facts.missing and not self.summary.distinct_is_estimate:
            return False
        passes = facts.distinct // _VALUES_A_PASS + 1
        return any(self._merges_among(ignoring, share, passes) for share in range(passes))

    def _merges_among(self, ignoring: str, share: int, shares: int) -> bool:
        """Some values at a time, by their hash, so that memory stays flat."""
        pairs, checked = pl.DataFrame(schema={"value": pl.UInt64, "text": pl.UInt64}), 0
        for sent, stored in self._beside_stored():
            text = as_text(sent) if self.column.holds == "text" else as_text(sent).str.strip_chars()
            hashes = pl.DataFrame({"value": stored.hash(), "text": text.str.replace(ignoring, "").hash()})
            pairs = pairs.vstack(hashes.filter(stored.is_not_null() & (hashes["value"] % shares == share)))
            if len(pairs) > 2 * checked:
                checked = len(pairs := pairs.unique())
                if pairs["value"].n_unique() < checked:
                    return True
        return pairs["value"].n_unique() < pairs.n_unique()

    def under_type(self, type: ColumnType) -> Column | None:
        """The rules by which to read the cells again, or None if the stored ones will do."""
        stored, told = self.column, self.summary.told.missing
        column = structs.replace(retyped(stored, type), missing=told)
        if type in ("number", "date"):
            return None if type == stored.holds else structs.replace(column, no_yes=None)
        if stored.holds == "boolean" or (stored.holds == "text" and stored.missing == told):
            return None
        markers, has_words = self.blanked()
        if stored.holds == "text":
            return column if markers - set(told) else None
        # 2 and 2.0 are one level, but 250.1 and 250.10 are two.
        if has_words or (stored.holds == "number" and self.merges(ignoring=r"[.,]0+$")):
            return structs.replace(column, level_kind="text", missing=tuple(sorted({*told, *markers})))
        return None

    def read_as(self, column: Column) -> tuple[ColumnFacts, list[Notice]]:
        """As an upload that is told the type, it takes a cell of another type for a missing one."""
        profiler, words = Profiler(column), set[str]()
        first: tuple[int, Converted] | None = None
        unread = 0
        for start, cells in self.cells():
            profiler.add((read := read_sent(cells, column)).values)
            if read.unread:
                first, unread = first or (start, read), unread + len(read.unread)
                if len(words) <= _MOST_MARKERS:
                    words.update(_keys(cells.gather(read.unread)).head(_MOST_MARKERS + 1))
        learned = sorted(word for word in words if len(word) <= _LONGEST_MARKER)
        missing = (*column.missing, *(learned if len(words) <= _MOST_MARKERS else ()))
        facts = profiler.summary(
            structs.replace(column, missing=missing),
            self.summary.field,
            lambda: (read_sent(cells, column).values for _, cells in self.cells()),
        ).facts
        notices = list(self._guesses(column))
        if first:
            notices.append(_unreadable(facts, first[0] + first[1].unread[0] + 1, first[1].problem, unread))
        return structs.replace(facts, is_index=self.summary.facts.is_index), notices

    def _guesses(self, column: Column) -> Iterator[Notice]:
        """What the upload had no cause to mention while the cells were words."""
        name, guessed = column.name, self.summary.guessed
        unsettled = "though no cell settles that."
        if column.type == "date" and (day_first := guessed.day_first) is not None:
            message = (
                f"Column {quoted(name)} is read with the {'day' if day_first else 'month'} first, "
                f"{unsettled} If it is wrong, read the dataset again with "
                f"day_first={str(not day_first).lower()}."
            )
            yield Notice("ambiguous_date", message, name, Remedy("reread", {"day_first": not day_first}))
        if column.type == "number" and guessed.decimal:
            other = "," if guessed.decimal == "." else "."
            message = (
                f'Column {quoted(name)} is read with "{guessed.decimal}" as the decimal mark, '
                f"{unsettled} If it is wrong, read the dataset again with decimal={other}"
            )
            yield Notice("ambiguous_number", message, name, Remedy("reread", {"decimal": other}))
        if column.type == "number" and len(column.units) > 1:
            message = f"Column {quoted(name)} mixes {' and '.join(column.units)}. Nothing was converted."
            yield Notice("mixed_units", message, name)


def _keys(cells: pl.Series) -> pl.Series:
    return as_text(cells).drop_nulls().str.strip_chars().str.to_lowercase().unique()


def _unreadable(facts: ColumnFacts, row: int, problem: str | None, count: int) -> Notice:
    name = facts.column.name
    fault = f"Row {row}, column {quoted(name)}: {problem}"
    if facts.missing == facts.rows:
        message = f'{fault} Nor is any other cell of this column. Change "types".'
        raise Refusal("invalid_value", message, name, row)
    cells = "It was" if count == 1 else f"{count:,} such cells were"
    return Notice("unreadable_cells", f'{fault} {cells} read as missing, as "types" asks.', name)


def plan_training(settings: Settings, dataset: Dataset, request: TrainingRequest) -> Plan:
    """Reads the columns that `types` changes, so that they are judged as what they become."""
    memory = settings.job_memory_mb * MEGABYTE
    if not dataset.has_originals:
        planned = plan(request, dataset.facts, memory)
        return replace(planned, warnings=(*planned.warnings, *_not_reread(dataset, planned)))
    catalog = Catalog(dataset.facts, {})
    asked = {catalog.find(name, "types").column.name: type for name, type in request.types.items()}
    all_facts, notices = [], []
    for summary in dataset.columns:
        facts, originals = summary.facts, Originals(settings, dataset, summary)
        type = asked.get(facts.column.name)
        if type and (column := originals.under_type(type)):
            facts, found = originals.read_as(column)
            notices += found
        if (type or facts.column.type) == "date":
            facts = structs.replace(facts, column=structs.replace(facts.column, local_clock=True))
        all_facts.append(facts)
    planned = plan(request, all_facts, memory)
    layout = replace(planned.layout, stored=training_sources(settings, dataset, planned.layout.used))
    used = {column.name for column in layout.used}
    warnings = (*(notice for notice in notices if notice.column in used), *planned.warnings)
    return replace(planned, layout=layout, warnings=warnings)


def training_sources(settings: Settings, dataset: Dataset, used: Iterable[Column]) -> dict[str, Column]:
    """Where each column of a version's own training dataset is read from: as stored, or as it was sent."""
    summaries = {summary.facts.column.name: summary for summary in dataset.columns}
    sources = {name: summary.facts.column for name, summary in summaries.items()}
    for column in used if dataset.has_originals else ():
        originals = Originals(settings, dataset, summaries[column.name])
        differs = (column.holds, column.missing) != (originals.column.holds, originals.column.missing)
        if differs or (column.local_clock and originals.has_offsets()):
            sources[column.name] = AsSent.of(column, type_chosen=True)
    return sources


def _not_reread(dataset: Dataset, planned: Plan) -> Iterator[Notice]:
    catalog, used = Catalog(dataset.facts, {}), {column.name: column for column in planned.layout.used}
    asked = {catalog.find(name, "types").column.name for name in planned.request.types}
    for facts in dataset.facts:
        stored = facts.column
        if (column := used.get(stored.name)) is None:
            continue
        spelled = stored.type == "number" and not facts.whole and column.type != "number"
        if stored.name in asked and (spelled or was_blanked(dataset, stored.name)):
            yield not_reread(stored.name, '"types" applies to the values that the upload made of them')
        elif column.type == "date" and column in planned.layout.features and has_times(facts):
            yield not_reread(stored.name, "a time that had an offset gives the weekday and hour in UTC")


def warned_of(dataset: Dataset, name: str, *codes: str) -> list[Notice]:
    return [notice for notice in dataset.warnings if notice.column == name and notice.code in codes]


def was_blanked(dataset: Dataset, name: str) -> bool:
    return bool(warned_of(dataset, name, "unreadable_cells", "marker_read_as_missing"))


def has_times(facts: ColumnFacts) -> bool:
    """Of a date column, as far as its first and last tell."""
    return any(end % _SECONDS_A_DAY for end in (facts.minimum, facts.maximum) if end)


def not_reread(name: str, consequence: str) -> Notice:
    message = (
        f"This dataset does not keep the cells of {quoted(name)} as they were sent, so they could not be "
        f"read again, and {consequence}. Upload the file again to have them read as they were typed."
    )
    return Notice("not_reread", message, name)
