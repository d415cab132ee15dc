"""`plainfit serve` on a loopback port, and short ways to call it."""

import secrets
import ssl
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.processes import PLAINFIT, Process, eventually, free_port

# Never used. Without one, each client would load every certificate authority.
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def body_of(response, status=200):
    assert response.status_code == status, f"{response.status_code}: {response.text[:1000]}"
    return response.json()


def problem_of(response, status):
    problem = body_of(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status
    return problem


def unique_name(stem="m"):
    return f"{stem}-{secrets.token_hex(4)}"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Service(Process):
    forks_children = True

    def __init__(self, folder, *arguments, **settings):
        self.data_dir = Path(settings.setdefault("data_dir", folder / "data"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [PLAINFIT, "serve", "--port", str(self.port), *arguments]
        super().__init__(command, folder / f"serve-{self.port}.log", settings)
        self.http = self.client(settings.get("api_key"))

    def client(self, key=None):
        headers = bearer(key) if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=_TLS)

    def start(self):
        return self.launch().await_ready()

    def await_ready(self):
        eventually(self._is_ready)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log()[-3000:]}"
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success
        return False

    def get(self, path, **params):
        return body_of(self.http.get(path, params=params))

    def send(self, data, filename="table.csv", **options):
        """Post a file: a path, a pandas frame, text or bytes."""
        if isinstance(data, Path):
            filename, data = data.name, data.read_bytes()
        elif hasattr(data, "to_csv"):
            data = data.to_csv(index=False)
        content = data.encode() if isinstance(data, str) else data
        return self.http.post("/v1/datasets", params=options, files={"file": (filename, content)})

    def upload(self, data, filename="table.csv", **options):
        return body_of(self.send(data, filename, **options), 201)

    def submit(self, data, target, algorithm, name=None, wait=60, **fields):
        """`data` is a dataset, or anything that `upload` takes."""
        dataset = data if isinstance(data, dict) else self.upload(data)
        request = {"dataset": dataset["id"], "target": target, "algorithm": algorithm, **fields}
        return self.http.post(
            f"/v1/models/{name or unique_name()}/train", params={"wait": wait}, json=request
        )

    def await_job(self, job, *statuses):
        def reached():
            latest = self.get(f"/v1/jobs/{job['id']}")
            return latest if latest["status"] in statuses else None

        return eventually(reached, seconds=120)

    def finish(self, job):
        """The job once it has ended. Takes the job, or the response that made it."""
        if isinstance(job, httpx.Response):
            assert job.is_success, job.text
            job = job.json()
        return self.await_job(job, "succeeded", "failed", "cancelled")

    def train(self, *arguments, **fields):
        """The new version, as `name@number`."""
        job = self.finish(self.submit(*arguments, **fields))
        assert job["status"] == "succeeded", f"{job}\n{self.log()[-3000:]}"
        return job["model"]

    def predict(self, ref, rows, **options):
        response = self.http.post(f"/v1/models/{ref}/predict", json={"rows": rows, **options})
        return body_of(response)["predictions"]
