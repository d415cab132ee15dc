import errno
import json

import pytest
import sqlalchemy as sa

from app.db.database import Topic
from app.errors import Problem, as_problem
from models.notices import Refusal, Unsupported
from tests.support.service import problem_of


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (Refusal("bad_cell", "No."), 422, "bad_cell"),
        (Unsupported("cannot_sample", "No."), 409, "cannot_sample"),
        (OSError(errno.ENOSPC, "No space left on device"), 507, "disk_full"),
        (OSError(errno.EACCES, "/a/server/path"), 500, "internal_error"),
    ],
)
def test_each_failure_has_its_status(error, status, code):
    problem = as_problem(error)
    assert (problem.status, problem.code) == (status, code)
    assert "/a/server/path" not in problem.detail


@pytest.mark.parametrize(
    ("path", "status", "sent", "body"),
    [
        ("/v2/models/m/infer", 422, 422, {"error": "No."}),
        ("/v1/models/m/invocations", 422, 400, {"error_code": "BAD_REQUEST", "message": "No."}),
        ("/v1/models/m/invocations", 401, 401, {"error_code": "UNAUTHENTICATED", "message": "No."}),
        ("/v1/models/m/invocations", 403, 403, {"error_code": "PERMISSION_DENIED", "message": "No."}),
    ],
)
def test_other_protocols_get_their_own_shape(path, status, sent, body):
    response = Problem(status, "no", "No.").response(path)
    assert (response.status_code, json.loads(response.body)) == (sent, body)


def test_a_faulty_statement_is_not_taken_for_an_outage(runtime):
    with pytest.raises(sa.exc.DBAPIError) as caught, runtime.database.read() as session:
        session.execute(sa.text("SELECT nothing FROM nowhere"))
    assert as_problem(caught.value).status == 500


def test_a_full_sqlite_file_is_a_507(open_runtime):
    def overfill():
        with open_runtime().database.write() as session:
            session.execute(sa.text("PRAGMA max_page_count = 1"))
            session.add(Topic(name="x" * 1_000_000, changes=0))

    with pytest.raises(sa.exc.DBAPIError) as caught:
        overfill()
    assert as_problem(caught.value).status == 507


@pytest.mark.parametrize(
    ("method", "path", "statuses"),
    [
        ("GET", "/v1/nothing", [404]),
        ("GET", "/v1/models/invocations", [404]),
        ("PATCH", "/v1/jobs", [405]),
        ("GET", "/v1/jobs?limit=0", [422]),
        ("GET", "/v1/jobs?cursor=%C3%A9", [422]),
        ("GET", "/v1/jobs?cursor=WzEsMl0=", [422]),
        ("GET", "/v1/jobs/a%00b", [404, 422]),
    ],
)
def test_every_refusal_is_a_problem(api, method, path, statuses):
    response = api.http.request(method, path)
    assert response.status_code in statuses
    assert set(problem_of(response, response.status_code)) == {
        "type",
        "title",
        "status",
        "code",
        "detail",
        "errors",
    }
