"""Files that span many blocks. Blocks are made tiny, so these read in this process."""

import csv
import io
import json
import pickle
import random
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest

from app.datasets.options import UploadOptions
from app.datasets.presenting import rows_as_json
from app.datasets.reading import blocks, delimited
from app.datasets.reading.ingest import ingest
from app.datasets.stored import StoredTable
from app.datasets.writer import DatasetWriter
from app.settings import Settings
from models.cells.column import Column
from models.notices import Refusal
from tests.app.datasets.test_formats import SAVED

WORDS = ["é", "naïve", "a,b", "a;b", "x|y", 'say "hi"', '"', "two\nlines", "tab\there", "€", "it's", "ok"]


@pytest.fixture
def read(tmp_path, monkeypatch):
    for module in (blocks, delimited):
        monkeypatch.setattr(module, "BLOCK_BYTES", 512)
    settings = Settings(data_dir=tmp_path)

    def read(data):
        (tmp_path / "upload").write_bytes(data)
        dataset = ingest(settings, "id", tmp_path / "upload", UploadOptions())
        return dataset, json.loads(rows_as_json(settings, dataset, 0, dataset.rows))["items"]

    return read


def random_column(rng, rows):
    """The values, and their cells in a random style. The last value settles what the style leaves open."""
    kind = rng.choice(["number", "date", "text"])
    if kind == "number":
        values = [round(rng.uniform(-5000, 5000), rng.choice([0, 0, 3])) for _ in range(rows - 1)] + [0.5]
        marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'."]))
        form = rng.choice(["{:,}", "{}", "{:,} €", "${}", "{}%"])
        return values, [form.format(int(v) if v == int(v) else v).translate(marks) for v in values]
    if kind == "date":
        days = [date(2024, rng.randint(1, 12), 1) + timedelta(rng.randint(0, 11)) for _ in range(rows - 1)]
        days.append(date(2024, 1, 25))
        form = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%Y 00:00"])
        return [day.isoformat() for day in days], [day.strftime(form) for day in days]
    values = [" ".join(rng.choices(WORDS, k=rng.randint(1, 3))) for _ in range(rows)]
    return values, list(values)


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_in_random_dialects(read, seed):
    rng = random.Random(seed)
    rows, text = rng.randint(2, 40), io.StringIO(newline="")
    columns = {"row": (list(range(rows)), list(range(rows)))}
    columns |= {f"größe {at}": random_column(rng, rows) for at in range(rng.randint(1, 4))}
    for values, cells in list(columns.values())[1:]:
        gap = rng.randrange(rows - 1)
        values[gap], cells[gap] = None, ""
    ending, padding = rng.choice(["\n", "\r\n", "\r"]), [""] * rng.choice([0, 0, 1, 3])
    writer = csv.writer(
        text, delimiter=rng.choice(",;\t|"), lineterminator="\r\n", quoting=rng.choice([0, 1])
    )
    writer.writerows(rng.choice([[], [["A title"]], [["A title"], []]]))
    for row in [list(columns), *zip(*(cells for _, cells in columns.values()), strict=True)]:
        writer.writerows([[*row, *padding]] + [[]] * (rng.random() < 0.05))
    data = (
        text.getvalue().replace("\r\n", ending).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    assert read(data)[1] == [
        {name: values[at] for name, (values, _) in columns.items()} for at in range(rows)
    ]


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("7;a", "007;a", ["7", "a"], ["007", "a"]),
        ("1.234;a", "1,5;a", [1234, "a"], [1.5, "a"]),
        ("1,234;a", "1.5;a", [1234, "a"], [1.5, "a"]),
        ("01/02/2024;a", "01/13/2024;a", ["2024-01-02", "a"], ["2024-01-13", "a"]),
        (";a", "5;a", [None, "a"], [5, "a"]),
        ("1;NA", "NA;b", [1, None], [None, "b"]),
        ("1;TRUE", "1;maybe", [1, "TRUE"], [1, "maybe"]),
        ("1;a", "$2; a ", [1, "a"], [2, "a"]),
        ("1;a", "two;a", [1, "a"], [None, "a"]),
    ],
)
def test_a_late_cell_overturns_a_decision(read, early, late, first, last):
    _, rows = read("\n".join(["x;y", *[early] * 300, late]).encode())
    assert [list(row.values()) for row in rows] == [first] * 300 + [last]


def test_late_faults_are_named_by_their_row(read):
    start = "x,y\n" + '1,"a\nb"\n\n' * 300
    assert read(f"{start}two,c\n".encode())[0].warnings[0].message.startswith('Row 301, column "x"')
    with pytest.raises(Refusal, match="Row 301 has 3 cells"):
        read(f"{start}1,b,c\n".encode())


@pytest.mark.parametrize("way", [*SAVED, "noise"])
def test_arbitrary_bytes_give_a_dataset_or_a_refusal(read, way):
    rng = random.Random(way)
    for _ in range(150 if way == "noise" else 12):
        if way == "noise":
            data = bytearray(
                rng.choices(rng.choice([b'\n\n\r,,;\t"" 01.-/a[]{}:#\\\'', range(256)]), k=rng.randint(1, 60))
            )
        else:
            data = bytearray(SAVED[way]())
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(len(data))
                data[at : at + rng.choice([1, 1, 1, 9])] = rng.randbytes(1)
        with suppress(Refusal):
            dataset, rows = read(data)
            assert len(rows) == dataset.rows > 0


def test_a_job_writes_a_dataset_that_any_process_can_read(tmp_path):
    settings = Settings(data_dir=tmp_path)
    columns = [Column(name="*", type="number"), Column(name="on", type="date")]
    with DatasetWriter(settings, columns) as writer:
        for start in range(0, 150_000, 50_000):
            writer.write([pl.int_range(start, start + 50_000, eager=True)] * 2)
        dataset = writer.finish("scores")
    assert dataset.parts == [65_536, 65_536, 18_928]
    assert (dataset.facts[0].distinct, dataset.columns[1].profile.maximum) == (150_000, "1970-01-02T17:39:59")
    table = pickle.loads(pickle.dumps(StoredTable.of(settings, dataset)))
    assert table.read(["*"], 65_530, 200_000).get_column("*").to_list() == list(range(65_530, 150_000))

    with suppress(ZeroDivisionError), DatasetWriter(settings, columns) as writer:
        writer.write([pl.int_range(70_000, eager=True)] * 2)
        raise ZeroDivisionError
    assert [folder.name for folder in (tmp_path / "datasets").iterdir()] == [dataset.id]
