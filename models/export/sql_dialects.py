"""How each database spells what a query needs."""

from dataclasses import dataclass
from typing import Literal

DialectName = Literal["sqlite", "postgres", "duckdb", "bigquery"]


@dataclass(frozen=True, kw_only=True)
class Templates:
    """The first argument of each is a cell or an expression."""

    # As text that compares byte by byte, whatever the column's collation.
    text: str
    # As text, with 2.0 as "2".
    shortest: str
    has_digit: str
    # Like "4+", "1-5" or "V45", which no way of writing numbers explains.
    is_word: str
    is_ascii: str
    double: str
    # As a double. A single-precision 0.1 is read as it prints, and not as 0.10000000149.
    number: str
    without_nan: str = "{0}"
    trim: str = "TRIM({0}, {1})"
    translate: str = "TRANSLATE({0}, {1}, {2})"
    character: str = "CHR({0})"
    # Stops the planner from pasting a step's expressions into each of their uses.
    fence: str = ""
    constant: str = "{}"
    greatest: str = "GREATEST"
    most_bytes: int = 64_000_000


_WORD = "[0-9][+]|[0-9]-[0-9]|[a-df-zA-DF-Z<>/]"
DIALECTS: dict[DialectName, Templates] = {
    "sqlite": Templates(
        text="CAST({0} AS TEXT)",
        shortest="CASE WHEN TYPEOF({0}) <> 'real' THEN CAST({0} AS TEXT)"
        " WHEN {0} = ROUND({0}) AND ABS({0}) < 1e16 THEN CAST(CAST({0} AS INTEGER) AS TEXT)"
        " ELSE REPLACE({0}, '.0e', 'e') END",
        has_digit="{0} GLOB '*[0-9]*'",
        is_word="({0} GLOB '*[0-9]+*' OR {0} GLOB '*[0-9]-[0-9]*' OR {0} GLOB '*[a-df-zA-DF-Z<>/]*')",
        is_ascii="LENGTH({0}) = LENGTH(CAST({0} AS BLOB))",
        # SQLite would cast "1,200" to 1 and "$5" to 0. A bad JSON path is its one way to fail with a message.
        double="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL)"
        " ELSE JSON_EXTRACT('{{}}', 'not a plain number: ' || {0}) END",
        number="CAST({0} AS REAL)",
        # It has no TRANSLATE, so this goes letter by letter.
        translate="(WITH RECURSIVE letters(done, rest) AS (SELECT '', {0} UNION ALL SELECT done ||"
        " COALESCE(SUBSTR({2}, NULLIF(INSTR({1}, SUBSTR(rest, 1, 1)), 0), 1), SUBSTR(rest, 1, 1)),"
        " SUBSTR(rest, 2) FROM letters WHERE rest <> '') SELECT done FROM letters WHERE rest = '')",
        character="CHAR({0})",
        fence=" LIMIT -1 OFFSET 0",
        greatest="MAX",
    ),
    "postgres": Templates(
        text='CAST({0} AS TEXT) COLLATE "C"',
        shortest="CASE WHEN PG_TYPEOF({0}) = 'numeric'::REGTYPE"
        " OR PG_TYPEOF({0}) = 'real'::REGTYPE AND {0}::TEXT LIKE '%e+%'"
        " THEN TRIM_SCALE({0}::TEXT::NUMERIC)::TEXT ELSE {0}::TEXT END",
        has_digit="{0} ~ '[0-9]'",
        is_word=f"{{0}} ~ '{_WORD}'",
        is_ascii="LENGTH({0}) = OCTET_LENGTH({0})",
        double="CAST({0} AS FLOAT8)",
        number="CASE WHEN PG_TYPEOF({0}) = 'real'::REGTYPE THEN {0}::TEXT::FLOAT8 ELSE {0}::FLOAT8 END",
        without_nan="NULLIF({0}, 'NaN')",
        trim="BTRIM({0}, {1})",
        fence=" OFFSET 0",
        # Postgres takes a bare constant for an exact decimal, and would then compute in decimals.
        constant="{}::FLOAT8",
    ),
    "duckdb": Templates(
        text='CAST({0} AS TEXT) COLLATE "C"',
        shortest="CASE WHEN TYPEOF({0}) SIMILAR TO 'FLOAT|DOUBLE|DECIMAL.*'"
        " THEN REGEXP_REPLACE({0}::TEXT, '([.][0-9]*[1-9])0+$|[.]0+$', '\\1') ELSE {0}::TEXT END",
        has_digit="REGEXP_MATCHES({0}, '[0-9]')",
        is_word=f"REGEXP_MATCHES({{0}}, '{_WORD}')",
        is_ascii="LENGTH({0}) = STRLEN({0})",
        double="CAST({0} AS DOUBLE)",
        number="CASE WHEN TYPEOF({0}) = 'FLOAT' THEN {0}::TEXT::DOUBLE ELSE {0}::DOUBLE END",
        without_nan="NULLIF({0}, 'NaN'::DOUBLE)",
    ),
    "bigquery": Templates(
        text="CAST({0} AS STRING)",
        shortest="{0}",
        has_digit="REGEXP_CONTAINS({0}, '[0-9]')",
        is_word=f"REGEXP_CONTAINS({{0}}, '{_WORD}')",
        is_ascii="NOT REGEXP_CONTAINS({0}, '[^ -~]')",
        double="CAST({0} AS FLOAT64)",
        number="CAST({0} AS FLOAT64)",
        without_nan="IF(IS_NAN({0}), NULL, {0})",
        most_bytes=1_000_000,
    ),
}
