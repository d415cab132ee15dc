import gzip

import pytest

from tests.support.service import problem_of


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"name": NaN}', 422, "Send null"),
        (b'{"name": 1e999}', 422, "out of range"),
        (b'{"name": "\\ud800"}', 422, "not valid JSON"),
        (b'{"name": "\xff"}', 422, "not valid JSON"),
        (b'{"name": ', 422, "not valid JSON"),
        (b'\xef\xbb\xbf{"name": "a"}', 422, 'Field "scope" is required'),
        ('{"name": "a"}'.encode("utf-16"), 422, "Save it as UTF-8"),
        (gzip.compress(b"{}", mtime=0), 422, "uncompressed"),
        (b"[" + b'",",' * 99_999 + b"1]", 422, "must be a JSON object"),
        (b"[" + b"1," * 100_000 + b"1]", 413, "PLAINFIT_MAX_REQUEST_VALUES"),
        (b"", 422, "The body is required"),
        (b"[]", 422, "The body must be a JSON object"),
        (b'{"name": "a"}', 422, 'Field "scope" is required'),
        (b'{"name": "a", "scope": "admin", "scop": 1}', 422, 'Field "scop" is unknown'),
        (b'{"name": "a", "scope": "root"}', 422, "Field \"scope\": Input should be 'read', 'predict'"),
        (b'{"name": "a", "scope": "train", "models": ["m"]}', 422, 'leave out "models"'),
        (b"[" * 32 + b"]" * 32, 422, "must be a JSON object"),
        (b"[" * 33 + b"]" * 33, 413, "more than 32 levels"),
        (b"[" * 99_000, 413, "more than 32 levels"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_body_is_refused_with_its_cause(api, body, status, words):
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    response = api.http.post("/v1/keys", content=body, headers=as_curl_sends_it)
    assert words in problem_of(response, status)["detail"]


def test_request_size_is_limited_whether_stated_or_streamed_but_uploads_have_their_own(serve):
    api = serve("--no-jobs", max_request_mb=1 / 1024)
    at_limit = b"{}".ljust(1024)
    assert api.http.post("/v1/keys", content=at_limit).status_code == 422
    for content in (at_limit + b" ", iter([at_limit, b" "])):
        assert (
            "PLAINFIT_MAX_REQUEST_MB" in problem_of(api.http.post("/v1/keys", content=content), 413)["detail"]
        )
    assert problem_of(api.http.post("/v1/models/m/predict", content=at_limit + b" "), 413)
    assert api.upload("x,y\n" + "1,2\n" * 1000)["rows"] == 1000
