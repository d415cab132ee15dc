import socket

import pytest

from tests.support.processes import plainfit


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_health_says_whether_the_service_is_ready(api, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nobody = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("HTTP_PROXY", nobody)
        ready, absent, refused = (
            plainfit("health", "--url", url) for url in (f"{api.url}/", nobody, f"{api.url}/elsewhere")
        )
    assert (ready.returncode, ready.stdout) == (0, "ready\n")
    assert (absent.returncode, "does not answer" in absent.stderr) == (1, True)
    assert (refused.returncode, "is not ready: 404" in refused.stderr) == (1, True)
