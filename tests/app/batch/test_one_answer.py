"""A row gets one answer, or one refusal, by every route and whatever rows share its file."""

import csv
import io
import random
import re
from datetime import date, timedelta

import pandas as pd
import pytest

from tests.app.batch.test_batches import rows_of, run
from tests.support.lines import post, train_line
from tests.support.service import body_of, problem_of, unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)

CODES = ["250.1", "250.10", "1E2", "100", "007", "7", "V45", "NA"]
DAYS = [date(2024, 1, 1) + timedelta(5 * n) for n in range(72)]


def as_csv(rows):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def spellings(decimal, day_first):
    """For each column, families of cells: those of the training file first, and last those that are odd."""

    def marked(*cells):
        return [cell if decimal == "." else cell.translate(str.maketrans(".,", ",.")) for cell in cells]

    order = "%d/%m/%Y" if day_first else "%m/%d/%Y"
    return {
        "amount": [
            marked("12.5", "1,250.75", "980", "3,400"),
            marked("1,234", "2,500", "7"),
            marked("1.234", "0.000", " 15 ", "(5)"),
            ["1O", "", "NA", "$5", "5%", "inf", "true"],
        ],
        "rate": [["2%", "5%", "12%"], ["5", "7", "11 %"], ["", "?", "high"]],
        "code": [CODES, CODES[:2], CODES[2:4], CODES[4:6], [" v45", "", "8", "7.0"]],
        "rooms": [["1", "2", "3+"], ["1.0", "2.0"], ["1", "2"], ["", "NA", "2.5"]],
        "member": [["Yes", "No"], ["true", "FALSE"], ["1", "0"], ["1.0", "0.0"], ["", "y", "maybe"]],
        "day": [
            [day.strftime(order) for day in DAYS],
            [day.strftime(order) for day in DAYS if day.day <= 12],
            [f"{day}T23:30:00{zone}" for day in DAYS for zone in ("+09:00", "-05:00", "Z")],
            [day.strftime("%d %b %Y") for day in DAYS],
            ["", "soon", "31/31/2024", "20240213", "45335"],
        ],
    }


def by_each_route(api, ref, row):
    """The prediction, or the message of the refusal."""
    inputs = [{"name": name, "shape": [1], "datatype": "BYTES", "data": [row[name]]} for name in row]
    as_file = {"content": as_csv([row]), "headers": {"Content-Type": "text/csv"}}
    responses = [
        post(api, ref, "predict", rows=[row]),
        post(api, ref, "invocations", dataframe_records=[row]),
        api.http.post(f"/v1/models/{ref}/invocations", **as_file),
        api.http.post(f"/v2/models/{ref}/infer", json={"inputs": inputs}),
    ]
    native, records, file, tensors = bodies = [response.json() for response in responses]
    if responses[0].is_success:
        others = [*records["predictions"], *file["predictions"], *tensors["outputs"][0]["data"]]
        assert others == pytest.approx([native["predictions"][0]["prediction"]] * 3), row
        return others[0]
    assert all(response.is_client_error for response in responses), row
    assert all(native["detail"] in body.values() for body in bodies), bodies
    return native["detail"]


@pytest.mark.parametrize(("seed", "decimal", "day_first"), [(0, ".", False), (1, ",", True)])
def test_every_route_agrees_on_generated_tables(api, seed, decimal, day_first):
    draw, columns = random.Random(seed), spellings(decimal, day_first)
    training = [
        {name: draw.choice(families[0]) for name, families in columns.items()} | {"y": draw.randrange(1000)}
        for _ in range(120)
    ]
    name = api.train(as_csv(training), "y", "linear_regression", validation="none").partition("@")[0]
    outcomes = set()
    for _ in range(3):
        # Each file keeps to one family in each column, so that the upload's guesses differ between them.
        chosen = {column: (draw.choice(families[:-1]), families[-1]) for column, families in columns.items()}
        rows = [
            {column: draw.choice(cells[draw.random() < 0.08]) for column, cells in chosen.items()}
            | {"y": str(draw.randrange(1000))}
            for _ in range(25)
        ]
        dataset = api.upload(as_csv(rows))
        scored, errors = run(api, name, "score", dataset), []
        for number, (row, got) in enumerate(zip(rows, rows_of(api, scored), strict=True), 1):
            expected = by_each_route(api, name, row)
            outcomes.add(type(expected))
            if isinstance(expected, str):
                assert (got["prediction"], got["error"]) == (None, expected.replace("1", str(number), 1))
            else:
                assert (got["prediction"], got["error"]) == (pytest.approx(expected), None), row
                errors.append(abs(expected - int(row["y"])))
        evaluated = run(api, name, "evaluate", dataset)
        assert (evaluated["errors"], evaluated["failed_rows"]) == (scored["errors"], len(rows) - len(errors))
        assert evaluated["metrics"]["mae"] == pytest.approx(sum(errors) / len(errors))
    assert outcomes == {str, float}


def fit(api, data, **fields):
    return api.train(data, "y", "linear_regression", **{"validation": "none"} | fields)


def answers(api, ref, column, cells):
    return [answer["prediction"] for answer in api.predict(ref, [{column: cell} for cell in cells])]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_the_upload_and_the_files_proof_come_before_the_model(api):
    ref = fit(api, "day,y\n" + "".join(f"{day:%d/%m/%Y},{day.month}\n" for day in DAYS))

    def months(table, **options):
        result = run(api, ref, "score", api.upload(table, **options))
        return [row["prediction"] and round(row["prediction"]) for row in rows_of(api, result)], codes(result)

    assert months("day,n\n02/11/2024,1\n02/13/2024,1\n") == ([2, 2], ["read_as_proved"])
    told = months("day,n\n02/11/2024,1\n03/11/2024,1\nsoon,1\n", day_first=False, types="day:date")
    assert (told[0][:2], told[1][0], told[0][2] is None) == ([2, 3], "unreadable_cells", False)


def test_kept_columns_are_text_only_where_reading_spoiled_them(api):
    name = train_line(api, 2)
    cells = {
        "merged": ["1001.10", "1001.1", "10E1", "+4477"],
        "blanked": ["75", "76", "A-77", "78"],
        "price": ["1.50", "NA", "2.25", "1.50"],
        "x": ["1", "2", "3", "4"],
    }
    dataset = api.upload(pd.DataFrame(cells))

    def kept(**fields):
        rows = rows_of(api, run(api, name, "score", dataset, keep=list(cells), **fields))
        return {column: [row[column] for row in rows] for column in cells}

    assert kept() == cells | {"price": [1.5, None, 2.25, 1.5], "x": [1, 2, 3, 4]}
    assert kept(as_typed=True) == cells


def test_a_dataset_without_originals_says_so_where_it_matters(api):
    ref = fit(api, "code,x,y\n250.10,1,10\n250.1,1,20\nV45,2,30\nE11,3,5\nV10,1,5\n")
    made = run(api, ref, "score", "code,x,y\n250.1,1,20\n3.5,2,5\n4.5,1,3\n", keep=["code", "x", "y"])
    dataset = {"id": made["dataset"]}
    warnings = run(api, ref, "evaluate", dataset)["warnings"]
    assert [w["column"] for w in warnings if w["code"] == "not_reread"] == ["code"]
    again = fit(api, dataset, features=["code"], types={"code": "category"})
    assert "not_reread" in codes(api.get(f"/v1/models/{again}"))


def test_types_read_the_cells_as_they_were_sent(api):
    words = "x,y\n1,2\nlow,5\n2,4\nhigh,5\n3,6\nlow,5\n4,8\nunknown,5\n"
    ref = fit(api, words, types={"x": "number"})
    assert answers(api, ref, "x", [5, "low"]) == pytest.approx([10, 5])
    assert "unreadable_cells" in codes(api.get(f"/v1/models/{ref}"))

    levels = ["250.1", "250.10", "1", "2", "3", "V45"]
    table = "code,y\n" + "".join(f"{level},{n}\n" for n, level in enumerate(levels)) * 2
    dataset = api.upload(table)
    assert dataset["columns"][0]["type"] == "number"
    ref = fit(api, dataset, types={"code": "category"})
    assert answers(api, ref, "code", [*levels, 2.0, "2.0"]) == pytest.approx([*range(6), 3, 3], abs=1e-9)
    rows = body_of(post(api, ref, "influence", row={"code": "250.10"}, top=2))["rows"]
    assert {row["row"]: row["weight"] for row in rows} == pytest.approx({2: 0.5, 8: 0.5})


def test_a_percentage_is_never_taken_for_a_fraction_in_silence(api):
    fractions = fit(api, "rate,y\n0.01,1\n0.05,5\n0.12,12\n")
    assert (
        "Write 0.05 if" in problem_of(post(api, fractions, "predict", rows=[{"rate": "5%"}]), 422)["detail"]
    )

    percents, cells = fit(api, "rate,y\n0%,0\n5%,5\n12%,12\n"), [0.05, "0.05", "0.05%", 5, 0]
    warned = [codes(api.predict(percents, [{"rate": cell}])[0]) for cell in cells]
    assert warned == [["percent_unclear"]] * 2 + [[]] * 3
    assert answers(api, percents, "rate", cells) == pytest.approx([0.05, 0.05, 0.05, 5, 0], abs=1e-9)
    (warning,) = run(api, percents, "score", pd.DataFrame({"rate": cells, "n": 1}))["warnings"]
    assert (warning["code"], warning["message"][:26]) == ("percent_unclear", "Row 1, and 1 more like it.")


def test_weekdays_follow_the_clock_of_the_cell_and_order_the_instant(api):
    days = pd.date_range("2024-01-01", periods=28, tz="Asia/Tokyo")
    dataset = api.upload(pd.DataFrame({"day": days, "y": 100 * (days.day_of_week == 0)}))
    assert api.get(f"/v1/datasets/{dataset['id']}/rows")["items"][0]["day"].startswith("2023-12-31T15:00")
    ref = fit(api, dataset)
    mondays = ["2024-01-15 00:00:00+09:00", "2024-01-15", "15 Jan 2024 00:00 -0800"]
    assert answers(api, ref, "day", mondays) == pytest.approx([100] * 3, abs=1e-3)

    # By their clocks the rows of y = 0 come last, and by their instants those of y = 10.
    early = [f"2024-01-01T20:{n:02}:00+12:00,{n},0\n" for n in range(10)]
    late = [f"2024-01-01T10:{n:02}:00Z,{n},10\n" for n in range(10)]
    split = {"holdout": 0.5, "order_by": "at"}
    ref = fit(api, "at,x,y\n" + "".join(early + late), features=["x"], validation=split)
    assert api.get(f"/v1/models/{ref}")["metrics"]["mae"] == pytest.approx(10)


def test_a_number_among_words_keeps_its_digits(api):
    ref = fit(api, "code,y\n" + "1.125,10\n1.1250,20\nV45,30\n" * 2, types={"code": "category"})
    rows = [{"id": cell, "code": cell} for cell in (1.125, "V45", 1.125, "1.1250", 2.5)]
    dataset = body_of(api.http.post("/v1/datasets", json=rows), 201)
    for as_typed in (False, True):
        scored = rows_of(api, run(api, ref, "score", dataset, keep=["id"], as_typed=as_typed))
        assert [row["id"] for row in scored] == ["1.125", "V45", "1.125", "1.1250", "2.5"]
        assert [round(row["prediction"]) for row in scored[:4]] == [10, 30, 10, 20]


def test_a_version_of_the_first_release_takes_a_files_floats_for_its_whole_levels(api):
    ref = fit(api, "rooms,y\n" + "1,10\n2,20\n3+,60\n" * 2, types={"rooms": "category"})
    document = re.sub(r',"(folding":2|whole_levels":true)', "", api.http.get(f"/v1/models/{ref}/export").text)
    old = body_of(api.http.post(f"/v1/models/{unique_name()}/import", content=document), 201)["name"]
    for model in (ref, old):
        scored = rows_of(api, run(api, model, "score", "rooms,n\n1.0,1\n2.00,1\n"))
        assert [round(row["prediction"]) for row in scored] == [10, 20]
    assert codes(api.predict(ref, [{"rooms": "1.000"}])[0]) == ["unseen_level"]


def test_a_kept_column_does_not_contradict_the_prediction_beside_it(api):
    ref = fit(api, "day,y\n" + "".join(f"{day:%d/%m/%Y},{day.month}\n" for day in DAYS))
    result = run(
        api, ref, "score", "day,order_id\n02/11/2024,1.10\n03/11/2024,1.25\n", keep=["day", "order_id"]
    )
    assert [row["day"] for row in rows_of(api, result)] == ["02/11/2024", "03/11/2024"]
    assert "kept_as_numbers" in codes(result)
