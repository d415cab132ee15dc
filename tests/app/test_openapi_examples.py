"""Everything that /docs offers to try succeeds on a new service, sent as that page sends it."""

import json

import pytest

from tests.support.lines import train_line
from tests.support.service import bearer

FIRST = ["upload_dataset", "train", "import_model", "learn"]
# With the first key, every request needs one.
LAST = ["delete_alias", "delete_model", "delete_dataset", "delete_job", "make_key", "list_keys", "delete_key"]


def test_each_example_succeeds(serve):
    api = serve()
    document = api.get("/openapi.json")
    operations = {
        operation["operationId"]: (method, path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    # An id can have no example: a reader pastes it from the answer before.
    pasted_id = None
    for name in [*FIRST, *(name for name in operations if name not in FIRST + LAST), *LAST]:
        method, path, operation = operations[name]
        assert operation["summary"]
        url = path.format(**{"id": pasted_id} | parameters(operation, "path"))
        for media_type, content in bodies(document, operation):
            headers = {"Content-Type": media_type} if media_type else {}
            response = api.http.request(
                method, url, params=parameters(operation, "query"), headers=headers, content=content
            )
            assert response.is_success, f"{method} {url}: {response.text}"
            if "/jobs/" in response.headers.get("location", ""):
                job = api.finish(response)
                assert job["status"] == "succeeded", job
                pasted_id = job["id"]
        if name == "make_key":
            pasted_id = response.json()["id"]
            api.http.headers.update(bearer(response.json()["key"]))


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_no_optional_field_of_a_request_has_a_default_for_a_generator_to_trip_on(api):
    schemas = api.get("/openapi.json")["components"]["schemas"]
    own = api.get(f"/v1/models/{train_line(api, 2)}/openapi.json")["components"]["schemas"]
    requests = [schema for name, schema in schemas.items() if name.endswith(("Request", "Params"))]
    for schema in [*requests, schemas["Validation"], own["PredictRequest"]]:
        assert not [name for name, field in schema["properties"].items() if "default" in field]
    assert schemas["TrainRequest"]["properties"]["promote"]["description"].endswith("By default `true`.")


def examples(described, schema):
    named = [example["value"] for example in described.get("examples", {}).values()]
    return named or ([described["example"]] if "example" in described else schema.get("examples", []))


def parameters(operation, place):
    """The page fills in the parameter's own example, or else the default."""
    filled = {}
    for one in operation.get("parameters", []):
        value = next(iter(examples(one, {})), one["schema"].get("default"))
        if one["in"] == place and value not in (None, []):
            filled[one["name"]] = value
    return filled


def bodies(document, operation):
    if "requestBody" not in operation:
        return [(None, None)]
    found = []
    for media_type, described in operation["requestBody"]["content"].items():
        component = described["schema"].get("$ref", "").rpartition("/")[2]
        schema = document["components"]["schemas"].get(component, described["schema"])
        write = json.dumps if media_type == "application/json" else str
        found += [(media_type, write(example)) for example in examples(described, schema)]
        assert found, f"{operation['operationId']} opens on {media_type}, which has no example"
    return found
