import re

import pytest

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
