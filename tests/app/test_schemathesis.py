"""Generated requests, valid and not, get no 500 and no answer outside the OpenAPI document.

FUZZ_EXAMPLES and FUZZ_SEED make a deeper run.
"""

import os
import subprocess
import sys

from tests.support.processes import ROOT

KEY = "fuzzing-key"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Its command, which would otherwise spend much of its time collecting garbage.
SCHEMATHESIS = "import gc; gc.set_threshold(200_000); from schemathesis.cli import schemathesis as run; run()"
# Most generated names would end at a 404, so these real ones are mixed in.
CONFIG = """
[dictionaries]
refs.values = ["penguins", "penguins@1", "mass", "sex", "sex@live"]
names.values = ["penguins", "mass", "sex"]
datasets.values = ["penguins"]
columns.values = ["species", "sex", "body_mass_g", "island", "year"]

[parameters]
"path.ref" = {dictionary = "refs", probability = 0.9}
"path.name" = {dictionary = "names", probability = 0.9}
"path.dataset" = {dictionary = "datasets", probability = 0.9}
"body.dataset" = {dictionary = "datasets", probability = 0.9}
"body.target" = {dictionary = "columns", probability = 0.9}
"body.inputs[*].name" = {dictionary = "columns", probability = 0.9}
"""


def test_no_generated_request_breaks_the_contract(serve, tmp_path):
    api = serve(api_key=KEY, database_url=os.environ.get("FUZZ_DATABASE_URL"))
    penguins = api.upload(ROOT / "examples" / "penguins.csv")
    api.train(penguins, "species", "naive_bayes", "penguins")
    api.train(penguins, "body_mass_g", "linear_regression", "mass")
    api.train(penguins, "sex", "svm", "sex", params={"kernel": "rbf", "C": 1, "gamma": 1}, validation="none")
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [
        *(sys.executable, "-c", SCHEMATHESIS, "run", f"{api.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--phases", "fuzzing"),
        *(
            "--max-examples",
            os.environ.get("FUZZ_EXAMPLES", "12"),
            "--seed",
            os.environ.get("FUZZ_SEED", "1"),
        ),
        *("--generation-database", "none", "--no-shrink", "--suppress-health-check", "all"),
    ]
    # What deletes or replaces the models goes last.
    destructive = "^(delete_|import_model|upload_dataset)"
    for choice in ("--exclude-operation-id-regex", "--include-operation-id-regex"):
        run = subprocess.run([*command, choice, destructive], cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-20_000:] + run.stderr
    assert api.events("request_failed") + api.events("job_raised") == []
    predictions = [event for event in api.events("request") if event["path"].endswith("/predict")]
    assert any(event["status"] == 422 for event in predictions), "no request reached a model"
