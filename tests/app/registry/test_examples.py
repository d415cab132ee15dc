"""What /docs offers to try on a model succeeds, on the model that its training example makes."""

from tests.support.processes import ROOT

TAGS = {"Training", "Models", "Feedback", "Batches"}
# No algorithm can both draw rows and rank them.
NEEDS_ANOTHER_MODEL = {"influence": {"target": "year", "algorithm": "linear_regression"}}


def test_each_example_succeeds(serve):
    api = serve()
    dataset, document = api.upload(ROOT / "examples" / "penguins.csv"), api.get("/openapi.json")
    operations = [
        (method, path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        if TAGS & set(operation["tags"]) and not path.endswith(("/export", "/import"))
    ]
    operations.sort(key=lambda one: (one[0] == "delete", one[2]["operationId"] in NEEDS_ANOTHER_MODEL))
    operations.sort(key=lambda one: one[2]["operationId"] == "delete_model")
    assert len(operations) >= 15
    for method, path, operation in operations:
        if other := NEEDS_ANOTHER_MODEL.get(operation["operationId"]):
            api.train(dataset, name="penguins", **other)
        in_path = [parameter for parameter in operation.get("parameters", []) if parameter["in"] == "path"]
        url = path.format(**{one["name"]: next(iter(one["examples"].values()))["value"] for one in in_path})
        response = api.http.request(method, url, json=example_body(document, operation))
        assert response.is_success, f"{method} {url}: {response.text}"
        if response.status_code == 202:
            assert api.finish(response)["status"] == "succeeded"


def example_body(document, operation):
    if "requestBody" not in operation:
        return None
    reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    return document["components"]["schemas"][reference.rpartition("/")[2]]["examples"][0]
