"""What Compose makes of docker-compose.yml. Starting it takes an engine, which the image's workflow has."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.processes import ROOT


@pytest.fixture
def services(tmp_path):
    if not (compose := shutil.which("docker-compose")):
        (pytest.fail if os.environ.get("REQUIRE_COMPOSE") else pytest.skip)("docker-compose was not found")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")

    def configured(**variables):
        command = [compose, "config", "--format", "json"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["services"]

    return configured


@pytest.mark.parametrize("profile", ["", "debug"])
def test_nothing_points_at_a_service_that_is_not_started(services, profile):
    found = services(COMPOSE_PROFILES=profile)
    assert set(found) == {"api", "worker", "postgres"}
    assert not {"PLAINFIT_DASK_SCHEDULER", "PLAINFIT_STORAGE_URL"} & set(found["api"]["environment"])


def test_the_scaled_profile_starts_what_it_points_at(services):
    found = services(COMPOSE_PROFILES="scaled", S3_SECRET_KEY="chosen")
    assert found["worker"]["environment"]["PLAINFIT_DASK_SCHEDULER"] == "tcp://dask-scheduler:8786"
    assert found["api"]["environment"]["PLAINFIT_STORAGE_URL"] == "s3://plainfit/datasets"
    for name in ("api", "worker", "dask-scheduler", "dask-worker", "seaweedfs"):
        assert found[name]["environment"]["AWS_SECRET_ACCESS_KEY"] == "chosen"


def test_settings_come_from_the_env_file_and_backups_have_a_volume(services, tmp_path):
    (tmp_path / ".env").write_text("PLAINFIT_MAX_UPLOAD_MB=7\nPLAINFIT_STORAGE_URL=s3://mine\n")
    found = services()
    for service in (found["api"], found["worker"]):
        assert service["environment"]["PLAINFIT_MAX_UPLOAD_MB"] == "7"
        assert service["environment"]["PLAINFIT_STORAGE_URL"] == "s3://mine"
        assert {volume["target"] for volume in service["volumes"]} == {"/data", "/backups"}
