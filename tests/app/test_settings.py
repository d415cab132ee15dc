import json
import re
import sys

import pytest
from pydantic import ValidationError

from app.settings import Settings
from tests.support.processes import ROOT, free_port, plainfit


def test_every_setting_is_documented_with_its_default():
    rows = re.findall(
        r"^\| `PLAINFIT_(\w+)` \| (.+?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE
    )
    documented = {name.lower(): default for name, default in rows}
    assert documented.keys() == Settings.model_fields.keys()
    for name, field in Settings.model_fields.items():
        if type(field.default) in (int, float):
            assert float(documented[name].replace(",", "")) == field.default, name


@pytest.mark.parametrize("prefix", ["ml", "/ml", "/ml/"])
def test_a_prefix_may_be_typed_with_or_without_slashes(prefix):
    assert Settings(url_prefix=prefix).url_prefix == "/ml"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_upload_mb": "lots"}, "PLAINFIT_MAX_UPLOAD_MB: Input should be a valid number"),
        ({"api_key_file": "absent.txt"}, "PLAINFIT_API_KEY_FILE names absent.txt, which cannot be read"),
        ({"api_key": "hunter2-secret", "api_key_file": "absent.txt"}, "not both"),
        ({"database_url": "hunter2-secret"}, "PLAINFIT_DATABASE_URL must look like"),
        ({"database_url": "postgres://u:a@hunter2@127.0.0.1:{port}/d"}, "as %40"),
        ({"storage_url": "s3://id:hunter2-secret@bucket"}, "PLAINFIT_STORAGE_URL: give s3://bucket/prefix"),
        ({"database_url": "postgres://u:hunter2-secret@127.0.0.1:{port}/d"}, "The database cannot be used"),
    ],
)
def test_a_bad_setting_ends_the_start_with_its_name_and_no_secret(tmp_path, settings, words):
    settings = {name: value.format(port=free_port()) for name, value in settings.items()}
    ended = plainfit("serve", "--port", "0", data_dir=tmp_path, database_wait_seconds=0, **settings)
    assert ended.returncode != 0
    assert words in ended.stderr
    assert "hunter2" not in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("api_key", " \n", "only spaces"),
        ("storage_url", "gs://bucket", "a folder, or s3://"),
        ("storage_url", "s3://", "s3://bucket/prefix"),
        ("cors_origins", "shop.example", "with its scheme"),
        ("cors_origins", "*, https://shop.example/basket", "no path"),
        ("job_lease_seconds", "inf", "finite"),
    ],
)
def test_a_value_that_could_never_work_is_refused(name, value, words):
    with pytest.raises(ValidationError, match=words):
        Settings(**{name: value})


@pytest.mark.parametrize(
    ("setting", "module"),
    [
        ({"storage_url": "s3://bucket"}, "obstore"),
        ({"dask_scheduler": "tcp://127.0.0.1:8786"}, "distributed"),
    ],
)
def test_a_setting_names_the_extra_that_it_lacks(monkeypatch, setting, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValidationError, match="pip install"):
        Settings(**setting)


def test_a_misspelled_setting_is_logged_without_its_value(tmp_path):
    ended = plainfit(
        "keys", "list", data_dir=tmp_path, apikey="hunter2-secret", service_port=80, url="unread"
    )
    [warning] = [json.loads(line) for line in ended.stderr.splitlines() if "unknown_setting" in line]
    assert (warning["ignored"], warning["did_you_mean"]) == ("PLAINFIT_APIKEY", "PLAINFIT_API_KEY")
    assert "hunter2" not in ended.stderr


def test_a_secret_is_held_without_its_line_break():
    assert Settings(api_key="a-key\n").api_key.get_secret_value() == "a-key"
