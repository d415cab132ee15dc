"""Each quick way of reading gives what the careful way does: cells, profiles, warnings and refusals."""

import random

import msgspec
import pytest

from app.datasets.options import UploadOptions
from app.datasets.reading import blocks, delimited, evidence, json_rows, lines
from app.datasets.reading.ingest import ingest
from app.datasets.stored import StoredTable
from app.settings import Settings
from models.notices import Refusal

NUMBERS = ["1", "0", "-2", "2.5", "0.25", "1.234", "1.0", "1.50", "007", "1e3", "1.5e4", "9007199254740993"]
NUMBERS += ["", "NA", "nan", "-", "inf"]
CELLS = [*NUMBERS, "a", "é b", " a", "a ", " ", "\x1c", "\xa0", "\ufeffa", "\f"]
CELLS += ['"a"', '"a,b"', '""', '"a""b"', '"a"b', '"" a']
ODD_CELLS = ['"a\nb"', '"a\n1,2\nb"', '5" a', '"a', 'a"', '"a" b', '"a" ', ' "a,b"', '"a\\"b"', '" "', "```"]
VALUES = [
    ["1", "-0", "-0.0", "2.5", "1.234", "1E2", "0.1e-400", "0.30000000000000004", "null"],
    ['"a"', '""', '" 1,5"', '"é\\u00e9\\ud83d\\ude00"', '"10:30"', '"1.234"', "null"],
    ["true", "false", "null", "1", '"a"', "[1, 2.50]", "[]"],
]
ODD_VALUES = ["NaN", "-Infinity", "1e999", "9007199254740993", "1" + "0" * 30, "9" * 400, '"\\ud83d"', '"\t"']
ODD_VALUES += ["{}", '{"b": 1}', '[{"b": 1}]', '"a\\": b"', '1, "c0": 2', '1, "c\\u0030" : 2', "01", "1} {"]
ODD_VALUES += ['{"b": 1, "b": 2}', '"{"', '1, "c0": "\\u003a"', '[{"b": ":", "b": 1}]']


def untidy_csv(rng):
    width, delimiter, ending = rng.randint(1, 4), rng.choice(",,;\t|"), rng.choice(["\n", "\n", "\r\n", "\r"])
    pools = [rng.sample(rng.choice([NUMBERS, CELLS]), 4) for _ in range(width)]
    odd, rows = rng.sample(ODD_CELLS, 2), [[f"c{at}" for at in range(width)]]
    for _ in range(rng.randint(5, 50)):
        row = [rng.choice(odd if rng.random() < 0.04 else pool) for pool in pools]
        rows += rng.choices([row, row[: rng.randrange(width)], [*row, "", ""], [*row, "x"]], [90, 7, 3, 0.3])
    text = ending.join(delimiter.join(row) for row in rows) + rng.choice([ending, ""])
    return text.encode(), UploadOptions(**rng.choice([{}, {"delimiter": delimiter}, {"quote": "none"}]))


def json_lines(rng):
    pools = {f"c{at}": rng.sample(rng.choice(VALUES), 4) for at in range(rng.randint(1, 3))}
    odd, colon, rows = rng.choice(ODD_VALUES), rng.choice([":", ": ", " : "]), []
    for _ in range(rng.randint(2, 30)):
        names = rng.sample(list(pools), len(pools) - (rng.random() < 0.1))
        pairs = (
            f'"{name}"{colon}{odd if rng.random() < 0.04 else rng.choice(pools[name])}' for name in names
        )
        rows += rng.choices(["{" + ",".join(pairs) + "}", " ", "[1]"], [95, 5, 0.3])
    return rng.choice(["\n", "\r\n", "\r"]).join(rows).encode(), UploadOptions()


def outcome(folder, data, options):
    settings = Settings(data_dir=folder)
    (folder / "upload").write_bytes(data)
    try:
        dataset = ingest(settings, "id", folder / "upload", options)
    except Refusal as refusal:
        return refusal.code, refusal.message, refusal.row
    table, names = StoredTable.of(settings, dataset), [facts.column.name for facts in dataset.facts]
    cells = [repr(read(names, 0, dataset.rows).rows()) for read in (table.read, table.read_as_sent)]
    return msgspec.to_builtins(dataset), cells


@pytest.mark.parametrize(("make", "files"), [(untidy_csv, 40), (json_lines, 30)])
def test_the_quick_ways_read_as_the_careful_ones(tmp_path, monkeypatch, make, files):
    for module in (blocks, delimited):
        monkeypatch.setattr(module, "BLOCK_BYTES", 200)
    monkeypatch.setattr(json_rows, "_BLOCK_BYTES", 60)
    made = [make(random.Random(seed)) for seed in range(files)]
    quick = [outcome(tmp_path, *file) for file in made]
    assert 0 < sum(isinstance(first, str) for first, *_ in quick) < files / 2, "some are refused, most not"

    monkeypatch.setattr(lines, "is_plain", lambda *_: False)
    monkeypatch.setattr(json_rows, "_decoded", lambda *_: None)
    monkeypatch.setattr(json_rows, "_column", json_rows._spelled_column)
    monkeypatch.setattr(evidence._Look, "_early_point", lambda *_: None)
    monkeypatch.setattr(evidence._Look, "at_markers", lambda *_: False)
    for file, expected in zip(made, quick, strict=True):
        assert outcome(tmp_path, *file) == expected, file


def test_columns_that_are_stored_together_keep_their_own_spellings(tmp_path):
    rng = random.Random(0)
    pools = [rng.choice([["1.50", "2.5", "3", "4.0", None], ["a", " b", None]]) for _ in range(30)]
    rows = [tuple(map(rng.choice, pools)) for _ in range(3000)]
    text = "\n".join(",".join(cell or "" for cell in row) for row in [[f"c{at}" for at in range(30)], *rows])
    assert outcome(tmp_path, text.encode(), UploadOptions())[1][1] == repr(rows)
