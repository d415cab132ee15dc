"""Small untidy files, each with the cells and the warnings that it should give."""

import pytest

XY = {"x": [1, 3], "y": [2, 4]}
NUMBERS = " / ".join(f"{n},a" for n in range(20))

LAYOUTS = [
    ("x,y\r1,2\r3,4", XY, []),
    (b"x,y\r\r\n1,2\r\n\n , \n3,4\x1a", XY, []),
    ("sep=; / x;y / 1;2 / 3;4", XY, []),
    ("x  y / 1 2 /  3   4", XY, []),
    (",x,y,, / ,1,2,, / ,3,4,,", XY, []),
    ("x,y / 1,2, / 3,4,", XY, []),
    ("x,y, / 1,2, / 3,4,,,", XY, []),
    ("Report / x,y / 1,2 / 3,4", XY, ["title_skipped"]),
    ("Sales, 2024 / x,y / 1,2 / 3,4", XY, ["title_skipped"]),
    ("By,Ann / On,Monday /  / x,y / 1,2 / 3,4", XY, ["title_skipped"]),
    ("# one / # two, three / x,y / 1,2 / 3,4", XY, ["title_skipped"]),
    ("Title,, / a,b,c / u,v,w", {"a": ["u"], "b": ["v"], "c": ["w"]}, ["title_skipped"]),
    ("x,y / kg,m / 1,2 / 3,4", XY, ["units_skipped"]),
    ("x,y / 1,2 / x,y / 3,4", XY, ["header_repeated"]),
    ("1,2 / 3,4", {"column_1": [1, 3], "column_2": [2, 4]}, ["no_header"]),
    (
        "ham\tHi / spam\tWin / ham\tOk",
        {"column_1": ["ham", "spam", "ham"], "column_2": ["Hi", "Win", "Ok"]},
        ["no_header"],
    ),
    ("text,spam / Hi,ham / Win,spam", {"text": ["Hi", "Win"], "spam": ["ham", "spam"]}, ["header_guessed"]),
    ("2019,2020 / 5,1 / 7,9", {"2019": [5, 7], "2020": [1, 9]}, ["header_guessed"]),
    ("0,1,y / 7,a,no / 9,b,no", {"0": [7, 9], "1": ["a", "b"], "y": ["no", "no"]}, ["header_guessed"]),
    (",,y / 1,2,a", {"column_1": [1], "column_2": [2], "y": ["a"]}, ["column_renamed"] * 2),
    ("w,w_2,w / 1,2,3", {"w": [1], "w_2": [2], "w_3": [3]}, ["column_renamed"]),
    ('"x","y" / "1",1,2 / "2",3,4', {"row_id": [1, 2], **XY}, ["row_numbers"]),
    ('"x" "y" / "1" 1 2 / "2" 3 4', {"row_id": [1, 2], **XY}, ["row_numbers"]),
    ("x y / 7 1 2 / 9 3 4", {"row_id": [7, 9], **XY}, ["row_numbers"]),
    ('"x"\t"y" / "7"\t1\t2 / "4"\t3\t4', {"row_id": [7, 4], **XY}, ["row_numbers"]),
    (
        '"note" "n" / "Old Town" "a, \\"b\\"" 1,5 / "Port" "c, d" NA',
        {"row_id": ["Old Town", "Port"], "note": ['a, "b"', "c, d"], "n": [1.5, None]},
        ["row_numbers"],
    ),
    ('"a" "b" / "u v" "w" / "x" "y"', {"a": ["u v", "x"], "b": ["w", "y"]}, []),
    ('x y\tcar / 1   2.\t"a b" / 3   4.\t"c"', {**XY, "car": ["a b", "c"]}, []),
    ("x y\tcar / 1   2\ta b / 3   4\tc d e", {**XY, "car": ["a b", "c d e"]}, []),
    ("x\ty / 1\t\t2 / 3\t4", XY, []),
    ("at\tn / 1.5 2.5\t1 / 3.5 4.5\t2", {"at": ["1.5 2.5", "3.5 4.5"], "n": [1, 2]}, []),
    ("x,y / -,- / 1,2 / 3,4", XY, ["units_skipped"]),
    ("x,y / [-],kg / 1,2 / 3,4", XY, ["units_skipped"]),
    (
        "Land,Code,2020,2010,1990 / A,a,5000,6,7 / B,b,8,9,1",
        {"Land": ["A", "B"], "Code": ["a", "b"], "2020": [5000, 8], "2010": [6, 9], "1990": [7, 1]},
        ["header_guessed"],
    ),
    (
        "Census,, / k,j,2020 / a,c,0.5",
        {"k": ["a"], "j": ["c"], "2020": [0.5]},
        ["title_skipped", "header_guessed"],
    ),
    (
        "Ann,1990,1995 / Bob,1985,1999",
        {"column_1": ["Ann", "Bob"], "column_2": [1990, 1985], "column_3": [1995, 1999]},
        ["no_header"],
    ),
    ("k,n / a,1 / a Total,1 / b,3", {"k": ["a", "a Total", "b"], "n": [1, 1, 3]}, ["subtotals_kept"]),
    ("x,y / 1,2 / 3", {"x": [1, 3], "y": [2, None]}, ["short_row"]),
    ("k,n / a,1 / Total,1", {"k": ["a", "Total"], "n": [1, 1]}, ["footer_kept"]),
    ("k,n / a,5 / b,2 / c,4 / ,11", {"k": ["a", "b", "c", None], "n": [5, 2, 4, 11]}, ["footer_kept"]),
    ("| x | y | / |:--|--:| / | 1 | 2 | / | 3 | 4 |", XY, ["rule_skipped"]),
    (" x | y / ---+--- /  1 | 2 /  3 | 4", XY, ["rule_skipped"]),
    ("```csv / x,y / 1,2 / 3,4 / ```", XY, ["title_skipped"]),
    ("\ufeffx,y / 1,2 / \ufeffx,y / 3,4", XY, ["header_repeated"]),
    ("Ann,NA / Bob,3", {"column_1": ["Ann", "Bob"], "column_2": [None, 3]}, ["no_header"]),
    ('"x,y" / "1,a" / "3,b"', {"x,y": ["1,a", "3,b"]}, ["one_column"]),
    ("x~y / 1~2 / 3~4", {"x~y": ["1~2", "3~4"]}, ["one_column"]),
    ("x,y / 1, / 3,", {"x": [1, 3], "y": [None, None]}, ["empty_column"]),
    ("x / 1,5 / 2,5", {"x": [1.5, 2.5]}, []),
    ("t / a, b / c / d, e / f", {"t": ["a, b", "c", "d, e", "f"]}, []),
    ("n,tags / 1,a;b / 2,c;d", {"n": [1, 2], "tags": ["a;b", "c;d"]}, []),
    ("*,^.*$ / x^,2 / y,3", {"*": ["x^", "y"], "^.*$": [2, 3]}, []),
]
QUOTES = [
    ('a,n / "x,\n""y""",1 / 5" nail,2', {"a": ['x,\n"y"', '5" nail'], "n": [1, 2]}, []),
    ('a,n / "say \\"hi\\"",1 / "x" , "2"', {"a": ['say "hi"', "x"], "n": [1, 2]}, []),
    ("'a','n' / 'x,y',1 / 'z',2", {"a": ["x,y", "z"], "n": [1, 2]}, []),
    ('a,n / "Best" film,1 / "x, y",2', {"a": ['"Best" film', "x, y"], "n": [1, 2]}, ["stray_quotes"]),
    ('a\tn / "x\t1 / y\t2 / z"\t3', {"a": ['"x', "y", 'z"'], "n": [1, 2, 3]}, ["stray_quotes"]),
    ('a\tn / "x\ty"\t1 / "z\nw"\t2', {"a": ["x\ty", "z\nw"], "n": [1, 2]}, []),
    ('n,a / 1,"x / 2,y / 3,z"', {"n": [1], "a": ["x\n2,y\n3,z"]}, ["rows_in_a_cell"]),
]
CELLS = [
    ("x;y / 1.234,5;5 % / 2.345;6,5%", {"x": [1234.5, 2345], "y": [5, 6.5]}, []),
    ('x,y / "$1,200.50",0.125 / ($5),1.234', {"x": [1200.5, -5], "y": [0.125, 1.234]}, []),
    ("x,y / $5,1 / €6,2", {"x": [5, 6], "y": [1, 2]}, ["mixed_units"]),
    ("x / 12% / 0.5", {"x": [12, 0.5]}, ["mixed_units"]),
    ("x;y / 7.-;12,- € / 8.50;1.300,–", {"x": [7, 8.5], "y": [12, 1300]}, []),
    ("x / \u200b12 / \u202a13\u202c", {"x": [12, 13]}, []),
    ("d / Jan-24 / Feb-24", {"d": ["Jan-24", "Feb-24"]}, ["unknown_spelling"]),
    ("d / 2024-01-15 10:00 CET", {"d": ["2024-01-15 10:00 CET"]}, ["unknown_spelling"]),
    (
        "w" + "".join(f" / {n} kg" for n in range(13)),
        {"w": [f"{n} kg" for n in range(13)]},
        ["unknown_spelling"],
    ),
    ("term / 36 months / 60 months", {"term": ["36 months", "60 months"]}, []),
    ('x,y / "1,234",1', {"x": [1234], "y": [1]}, ["ambiguous_number"]),
    ("x;y / 1.234;1,5", {"x": [1234], "y": [1.5]}, ["ambiguous_number"]),
    ("d / 01/02/2024 / 13/02/2024", {"d": ["2024-02-01", "2024-02-13"]}, []),
    ("d / 01/02/2024 / 02/13/2024", {"d": ["2024-01-02", "2024-02-13"]}, []),
    ("d / 01/02/2024", {"d": ["2024-01-02"]}, ["ambiguous_date"]),
    ("d / 01.02.2024", {"d": ["2024-02-01"]}, ["ambiguous_date"]),
    ("d / 5-Jan-55", {"d": ["2055-01-05"]}, ["two_digit_year"]),
    ("v,t / 1.2.10,10:30", {"v": ["1.2.10"], "t": ["10:30"]}, []),
    ("z / +4930123456 / +49 171 234 567", {"z": ["+4930123456", "+49 171 234 567"]}, ["codes_kept"]),
    ("z / 192.168.100.200 / 172.116.254.101", {"z": ["192.168.100.200", "172.116.254.101"]}, ["codes_kept"]),
    ("x / +4930123456 / -12 / +5", {"x": [4930123456, -12, 5]}, []),
    ("d / 15.1.24 / 3.2.24", {"d": ["15.1.24", "3.2.24"]}, ["unknown_spelling"]),
    ("n / 1.2k / 3M", {"n": ["1.2k", "3M"]}, ["unknown_spelling"]),
    ("order_date,pay / 45335,45335", {"order_date": [45335], "pay": [45335]}, ["possible_dates"]),
    ("c / >50K / >50K.", {"c": [">50K", ">50K."]}, ["similar_levels"]),
    ("z / 08123 / 12345", {"z": ["08123", "12345"]}, ["codes_kept"]),
    ("z / 9007199254740993 / 5", {"z": ["9007199254740993", "5"]}, ["codes_kept"]),
    ("x / 1e308 / -1e308 / 1e-320", {"x": [1e308, -1e308, 1e-320]}, []),
    ("x / 1 / inf", {"x": [1, None]}, ["unreadable_cells"]),
    ("x / 1 / two / 3", {"x": ["1", "two", "3"]}, ["mixed_column"]),
    ("x" + " / 1" * 40 + " / 3+" * 4, {"x": ["1"] * 40 + ["3+"] * 4}, ["mixed_column"]),
    ("r,n / NA,1 / EU,?", {"r": ["NA", "EU"], "n": [1, None]}, []),
    ("r,n / NA,1 / EU,NA", {"r": [None, "EU"], "n": [1, None]}, ["marker_read_as_missing"]),
    ("b,c / TRUE,Y / false,no / ,yes", {"b": [True, False, None], "c": [True, False, True]}, []),
    ("c / Yes /  no / No", {"c": ["Yes", "no", "No"]}, ["levels_merged"]),
]
KEYED = {"key": ["a", "b"], "x": [1, 3], "t": ["u", "v"]}
JSON = [
    ('{"x": [1, 3], "y": [2, 4]}', XY, []),
    ('{"x": {"0": 1, "1": 3}, "y": {"0": 2, "1": 4}}', XY, []),
    ('{"columns": ["x", "y"], "data": [[1, 2], [3, 4]]}', XY, []),
    ('{"columns": [{"name": "x"}, {"name": "y"}], "rows": [[1, 2], [3, 4]]}', XY, []),
    ('{"result": {"items": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}}', XY, []),
    ('{"result": {"items": [{"x": 1, "y": 2}, {"x": 3, "y": 4}], "n": 2}}', XY, ["other_keys"]),
    ('{"x": {"a": 1, "b": 3}, "t": {"a": "u", "b": "v"}}', KEYED, []),
    ('{"a": {"x": 1, "t": "u"}, "b": {"x": 3, "t": "v"}}', KEYED, []),
    ('{"x": {"a": 1, "b": 3}}', {"key": ["a", "b"], "x": [1, 3]}, ["orientation_guessed"]),
    ('[["x", "y"], [1, 2], [3, 4]]', XY, []),
    ('{"items": [{"x": 1, "y": 2}, {"y": 4, "x": 3}], "next": null}', XY, ["other_keys"]),
    ('{"a": {"b": 1}}\r{"c": [1, 2]}', {"a.b": [1, None], "c": [None, "[1, 2]"]}, []),
    ('[{"a": 1.234, "b": "1,5"}, {"a": "NA", "b": "2"}]', {"a": [1.234, None], "b": [1.5, 2]}, []),
]


@pytest.mark.parametrize(("text", "cells", "warnings"), LAYOUTS + QUOTES + CELLS + JSON)
def test_with_no_options(files, text, cells, warnings):
    dataset, read = files.read(text)
    assert repr(read) == repr(cells)
    assert [warning["code"] for warning in dataset["warnings"]] == warnings


@pytest.mark.parametrize(
    ("text", "options", "cells"),
    [
        ("1,2 / 3,4", {"columns": "x,y"}, XY),
        ("a,b / 1,2 / 3,4", {"columns": "x,y"}, XY),
        ("u,v / w,z", {"columns": "x,y"}, {"x": ["u", "w"], "y": ["v", "z"]}),
        ("5,9 / 1,2", {"header": True}, {"5": [1], "9": [2]}),
        ("a / b", {"header": False}, {"column_1": ["a", "b"]}),
        ("x:y / 1:2 / 3:4", {"delimiter": ":"}, XY),
        ("x\ty / 1\t2 / 3\t4", {"delimiter": "tab", "format": "tsv"}, XY),
        ('a,"b / 5,6 / x,y / 1,2 / 3,4', {"skip_rows": 2}, XY),
        ('a,n / "x",1', {"quote": "none"}, {"a": ['"x"'], "n": [1]}),
        ('x / "1,234"', {"decimal": ","}, {"x": [1.234]}),
        ("x;y / 1,5;a / 2.5;b", {"decimal": ","}, {"x": [1.5, 2.5], "y": ["a", "b"]}),
        ("d / 01/02/2024", {"day_first": True}, {"d": ["2024-02-01"]}),
        ("x,c / -200.0,Unknown / 1,b", {"missing": "-200,unknown"}, {"x": [None, 1], "c": [None, "b"]}),
        ("r,n / NA,1 / EU,NA", {"types": "R:category"}, {"r": ["NA", "EU"], "n": [1, None]}),
        (
            "z,v,k / 007,1.10,2.0 / 8,1.1,3",
            {"types": "z:number,v:category,k:category"},
            {"z": [7, 8], "v": ["1.10", "1.1"], "k": [2, 3]},
        ),
        ("d / 20240213", {"types": "d:date"}, {"d": ["2024-02-13"]}),
        ("a\nПривет\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": ["Привет"]}),
    ],
)
def test_an_option_settles_the_matter(files, text, options, cells):
    dataset, read = files.read(text, **options)
    assert (repr(read), dataset["warnings"]) == (repr(cells), [])


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (b"", {}, ["empty"]),
        ("x,y", {}, ["no rows"]),
        (bytes(range(256)), {}, ["binary"]),
        ("% " + "tea " * 2000 + " / @RELATION tea / @attribute a real / @data / 1", {}, ["ARFF", "loadarff"]),
        ("+1 1:0.5 3:1 / -1 2:1e-3 # b / -1", {}, ["libsvm", "load_svmlight_file"]),
        (b"$FL2@(#) IBM SPSS STATISTICS\0", {}, ["SPSS", "read_spss"]),
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf", {}, ["SAS", "read_sas"]),
        ("HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", {}, ["SAS", "read_xport"]),
        ("<html><table>", {}, ["not a table"]),
        (b"\x1f\x8b\x08 cut short", {}, ["archive"]),
        ("p,q / 1,2 /  / 3,4 / 5,6,7", {}, ["Row 3 has 3 cells", "delimiter="]),
        ("p,q / 1,2,3 / 4,5,6", {}, ["Row 1 has 3 cells"]),
        ("x;y / 1,5;a / 2.5;b", {}, ['Row 1, column "x"', "row 2", "decimal="]),
        ("d / 13/02/2024 / 02/14/2024 / 01/02/2024", {}, ['Row 1, column "d"', "row 2", "day_first="]),
        ('{"a": 1} / {"a": }', {}, ["Line 2"]),
        *(
            (f'{top} / [ / {{"a": 1}} / ]', {}, ["Line 1", "comments"])
            for top in ("```json", "// a", "/* a */")
        ),
        ('[{"a": 1, "a": 2}]', {}, ['"a" twice']),
        ("[" * 100_000, {}, ["nested"]),
        ("x / é", {"encoding": "ascii"}, ["encoding="]),
        ("x / 1", {"encoding": "rot13"}, ['"encoding"']),
        ("x / 1", {"format": "parquet"}, ["Parquet"]),
        ("x / 1", {"format": "xlsx"}, ["workbook"]),
        ("x / 1", {"heeder": "true"}, ['"heeder"']),
        ("x / 1", {"name": "a/b"}, ['"name"']),
        ("price / 1", {"types": "prize:number"}, ['Did you mean "price"?']),
        ("x / a", {"types": "x:number"}, ['Row 1, column "x": "a" is not a number.']),
        ("1,2 / 3,4", {"columns": "x"}, ["1 name(s)", "2 columns"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(files, data, options, words):
    before = set(files.data_dir.glob("*/*"))
    detail = files.refuse(data, **options)["detail"]
    assert [word for word in words if word not in detail] == [], detail
    assert set(files.data_dir.glob("*/*")) == before


def test_a_few_words_among_numbers_are_named(files):
    dataset, cells = files.read(f"x,y / {NUMBERS} / ten,a / lots,a / 5,a / ten,a")
    assert cells["x"][19:] == [19, None, None, 5, None]
    assert dataset["warnings"] == [
        {
            "code": "unreadable_cells",
            "column": "x",
            "message": 'Row 21, column "x": "ten" is not a number. 3 such cells were read as missing. Pass '
            "missing= to name markers of an empty cell, or types=x:category to keep the cells as they are.",
            "remedy": {"step": "reread", "set": {"missing": "lots,ten"}},
        }
    ]


def test_a_table_under_long_prose_is_pointed_to(files):
    text = "These are the readings that we took / " * 30 + "x y / 1 2 / 3 4 / 5 6"
    (warning,) = (found for found in files.read(text)[0]["warnings"] if found["code"] == "one_column")
    assert files.read(text, **warning["remedy"]["set"])[1] == {"x": [1, 3, 5], "y": [2, 4, 6]}


def test_read_as_shows_each_decision(files):
    text = "Säle\n\non;price;\n13.02.2024;1,5 €;\n;;\n14.02.2024;2 €;\n"
    dataset, _ = files.read(text.encode("cp1252"))
    assert dataset["read_as"] == {
        "format": "csv",
        "compression": None,
        "encoding": "cp1252",
        "delimiter": ";",
        "quote": '"',
        "sheet": None,
        "skip_rows": 2,
        "header": True,
        "decimal": ",",
        "day_first": True,
        "blank_rows": 1,
        "empty_columns": 1,
    }
    assert dataset["columns"][1]["read_as"]["units"] == ["€"]


def test_levels_in_another_case_count_once(files):
    (column,) = files.read("c / No / no / No / Yes")[0]["columns"]
    assert column["distinct"] == 2
    assert column["profile"]["top"] == [{"value": "No", "count": 3}, {"value": "Yes", "count": 1}]


def test_sentences_are_text_and_long_labels_are_not(files):
    rows = [
        f"order {n} has not arrived,Bank transfer by phone {n % 2},第{n}个订单还没有到" for n in range(30)
    ]
    dataset, _ = files.read(" / ".join(["note,paid,chinese", *rows]))
    assert [column["type"] for column in dataset["columns"]] == ["text", "category", "text"]


def test_what_trained_a_model_also_predicts(api):
    table = "Price;Sold on;Member;y\n" + "".join(
        f"{price};{day}.01.2024;{member};{y}\n"
        for price, day, member, y in [
            ("1.000,5 €", 13, "Yes", 1),
            ("2,5 €", 14, "No", 2),
            ("unknown", 15, "No", 4),
        ]
        + [(f"{n},25 €", 16 + n, "Yes", n) for n in range(9)]
    )
    ref = api.train(table, "y", "linear_regression", params={"l2": 1}, validation="none")
    as_written = [{"Price": "1.000,5 €", "Sold on": "02.01.2024", "Member": "yes "}, {"Price": "unknown"}]
    as_json = [{"Price": 1000.5, "Sold on": "2024-01-02", "Member": True}, {"Price": None}]
    answers = [answer["prediction"] for answer in api.predict(ref, as_written + as_json)]
    assert answers[:2] == answers[2:]
    assert answers[0] != answers[1]


@pytest.mark.parametrize(
    ("others", "least", "warns"),
    [
        (range(-20, 30), "-999", True),
        (range(50), "-200.0", True),
        (range(-150, 0), "-200", False),
        (range(50), "-123", False),
        (range(0, 500, 100), "-100", False),
    ],
)
def test_a_number_that_may_mean_missing_gets_a_warning(api, others, least, warns):
    table = "\n".join(["x", *map(str, others), least, "3"])
    found = [w["message"] for w in api.upload(table)["warnings"] if w["code"] == "possible_marker"]
    assert [message.startswith(f'Row {len(others) + 1}, column "x"') for message in found] == [True] * warns
    assert api.upload(table, missing=least)["warnings"] == []


@pytest.mark.parametrize("place", range(8))
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_stray_nul_is_named(api, place, end):
    table = f"x,note\n1,{'a' * place}\0b\n" + "2,late again this week\n" * 20 + end
    response = api.http.post("/v1/datasets", content=table)
    assert response.status_code == 422
    assert "NUL" in response.json()["detail"]


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_stray_nul_after_an_accent_is_not_blamed_on_utf_16(files, end):
    row = '1,2024-03-13,403.96,48,Zürich%s,"a, b"\n'
    table = "id,day,price,count,city,note\n" + row % "\0" + row % "" * 5 + end
    assert "NUL" in files.refuse(table.encode())["detail"]
