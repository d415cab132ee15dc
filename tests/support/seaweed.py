"""A real object store: SeaweedFS on loopback, with one bucket."""

import json
import os
import shutil
from contextlib import suppress

import httpx
import pytest

from tests.support.processes import Process, eventually, free_port

BUCKET, ACCESS_KEY, SECRET_KEY = "plainfit", "tester", "only-for-these-tests"


class Seaweed(Process):
    def __init__(self, folder):
        if not shutil.which("weed"):
            reason = "SeaweedFS is not installed: weed was not found"
            pytest.fail(reason) if os.environ.get("REQUIRE_SEAWEEDFS") else pytest.skip(reason)
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {
            "name": "tester",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        command = ["weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += ["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
        for part, port in self.ports.items():
            command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
        super().__init__(command, folder / "weed.log", {})
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.ports['filer']}", trust_env=False)

    def __enter__(self):
        self.launch()
        eventually(self._has_bucket)
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def variables(self):
        return {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.ports['s3']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def _has_bucket(self):
        with suppress(httpx.TransportError):
            httpx.get(self.variables["AWS_ENDPOINT"], trust_env=False)
            return self.make_bucket(BUCKET)
        return False

    def make_bucket(self, name):
        return self.http.put(f"/buckets/{name}/ready", content=b"x" * 2000).is_success

    def remove_bucket(self, name):
        self.http.delete(f"/buckets/{name}", params={"recursive": "true"}).raise_for_status()

    def names(self, folder):
        listing = self.http.get(f"/buckets/{BUCKET}/{folder}/", headers={"Accept": "application/json"})
        entries = listing.json()["Entries"] if listing.is_success else None
        return [entry["FullPath"].rpartition("/")[2] for entry in entries or ()]
