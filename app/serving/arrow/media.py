"""How a caller sends Arrow, or asks for it."""

from functools import lru_cache

ARROW = "application/vnd.apache.arrow.stream"
# A body of rows has no place for options, so a request's query goes along with its headers under this name.
QUERY = b":query"
ABOUT = (
    f"With a `Content-Type` of `{ARROW}` the body is the rows alone, and the options go in the query, as in "
    "`?explain=true&top=2`; there `ids` names the column that holds them. With that as `Accept`, the answer "
    "has the columns of batch scoring, and `warnings`."
)
CONTENT = {ARROW: {"schema": {"type": "string", "format": "binary"}}}


@lru_cache(maxsize=64)
def is_arrow(content_type: bytes | None) -> bool:
    return content_type is not None and ARROW in _qualities(content_type)


@lru_cache(maxsize=64)
def wants_arrow(accept: bytes | None) -> bool:
    """It must be named, and JSON not preferred."""
    qualities = _qualities(accept or b"")
    return 0 < qualities.get(ARROW, 0) >= qualities.get("application/json", 0)


def _qualities(header: bytes) -> dict[str, float]:
    qualities = {}
    for entry in header.decode("latin-1").lower().replace(" ", "").split(","):
        quality = entry.partition(";q=")[2].partition(";")[0]
        is_number = quality.replace(".", "", 1).isdecimal()
        qualities[entry.partition(";")[0]] = float(quality) if is_number else 1.0
    return qualities
