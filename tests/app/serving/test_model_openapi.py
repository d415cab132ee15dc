import re

import pandas as pd
import polars as pl
import schemathesis

from app.http.examples import UNLABELLED
from app.serving.arrow.media import ARROW
from tests.support.processes import ROOT
from tests.support.service import problem_of


def test_columns_and_labels_are_typed(api, penguins, plane):
    schemas = api.get(f"/v1/models/{penguins}/openapi.json")["components"]["schemas"]
    columns = schemas["Row"]["properties"]
    assert (columns["body_mass_g"]["type"], columns["island"]["type"]) == (
        ["number", "null"],
        ["string", "null"],
    )
    assert sorted(columns["island"]["examples"]) == ["Biscoe", "Dream", "Torgersen"]
    assert schemas["Prediction"]["properties"]["prediction"]["enum"] == ["Adelie", "Chinstrap", "Gentoo"]
    fields = api.get(f"/v1/models/{plane}@1/openapi.json")["components"]["schemas"]["Prediction"][
        "properties"
    ]
    assert list(fields) == ["prediction", "interval", "explanation", "reasons", "warnings"]
    problem_of(api.http.get("/v1/models/nothing/openapi.json"), 404)


def test_the_example_is_made_up_and_its_answer_fits_the_document(api, penguins):
    document = api.get(f"/v1/models/{penguins}/openapi.json")
    ((path, methods),) = document["paths"].items()
    example = methods["post"]["requestBody"]["content"]["application/json"]["example"]
    (row,) = example["rows"]
    assert row not in pd.read_csv(ROOT / "examples" / "penguins.csv")[list(row)].to_dict("records")
    response = api.http.post(path, json=example | {"explain": True, "coverage": 0.9})
    assert response.json()["predictions"][0]["warnings"] == []
    for reference, route in ((document, path), (api.get("/openapi.json"), "/v1/models/{ref}/predict")):
        assert schemathesis.openapi.from_dict(reference)[route]["POST"].is_valid_response(response)


def test_the_page_needs_no_internet(api, penguins):
    page = api.http.get(f"/v1/models/{penguins}/docs").text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert f"/v1/models/{penguins}/openapi.json" in links
    assert all(link.startswith("/") and api.http.get(link).status_code == 200 for link in links)


def test_the_references_own_examples_succeed(api, penguins):
    tried = 0
    for path, methods in api.get("/openapi.json")["paths"].items():
        if path.endswith(("predict", "/infer", "/invocations")):
            url = path.format(ref=penguins, name=penguins, version=1)
            for media_type, media in methods["post"]["requestBody"]["content"].items():
                if media_type == ARROW:  # Bytes can have no example.
                    media = {"example": pl.DataFrame([UNLABELLED]).write_ipc_stream(None).getvalue()}
                for example in [e["value"] for e in media.get("examples", {}).values()] or [media["example"]]:
                    body = {"content": example} if isinstance(example, str | bytes) else {"json": example}
                    assert api.http.post(url, **body, headers={"Content-Type": media_type}).status_code == 200
                    tried += 1
    assert tried == 11
