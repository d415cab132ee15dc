"""Runs the manual's commands as printed.

A page's `sh` blocks run in order, in a scratch folder, against an empty service; then its `python` blocks
run as one script. A `json` block that directly follows an `sh` block must be part of the last JSON that it
printed, to the digits shown.
"""

import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from pytest import approx

from tests.support.processes import ROOT
from tests.support.service import Service

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
PRINTED_ADDRESS = "127.0.0.1:8000"
EXAMPLE = re.compile(r"^```(sh|python)\n((?:(?!^```).)*)^```\n(?:\s*^```json\n(.*?)^```$)?", re.M | re.S)


def named(page):
    return str(page.relative_to(ROOT))


def last_json(output):
    found, start = None, 0
    while opening := re.search(r"[{\[]", output[start:]):
        try:
            found, start = json.JSONDecoder().raw_decode(output, start + opening.start())
        except ValueError:
            start += opening.end()
    return found


def holds(answer, shown):
    if isinstance(shown, dict):
        return isinstance(answer, dict) and all(k in answer and holds(answer[k], v) for k, v in shown.items())
    if isinstance(shown, list):
        rest = iter(answer if isinstance(answer, list) else ())
        return all(any(holds(item, wanted) for item in rest) for wanted in shown)
    if isinstance(shown, Decimal):
        return answer == approx(float(shown), rel=0, abs=0.51 * 10.0 ** shown.as_tuple().exponent)
    return shown == "..." or answer == (approx(shown) if type(shown) is int else shown)


@pytest.fixture(scope="module")
def _service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("manual")).start()
    yield service
    service.kill()


@pytest.fixture
def service(_service, page, serve):
    """Emptied after each page. Keys and version numbers outlast that, so a page with those gets its own."""
    if re.search(r'keys|version": |@[0-9]', "".join(map("".join, EXAMPLE.findall(page.read_text())))):
        yield serve()
        return
    yield _service
    for kind, key in (("models", "name"), ("datasets", "id")):
        for item in _service.get(f"/v1/{kind}", limit=100)["items"]:
            _service.http.delete(f"/v1/{kind}/{item[key]}").raise_for_status()


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=named)
def test_the_examples_run_as_printed(page, service, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # A refusal fails the example unless the page shows it.
    (tmp_path / ".curlrc").write_text("no-progress-meter\nfail-with-body\n")
    environment = os.environ | {
        "CURL_HOME": str(tmp_path),
        "NO_PROXY": "127.0.0.1",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    script = ""
    for language, code, shown in EXAMPLE.findall(page.read_text()):
        code = code.replace(PRINTED_ADDRESS, f"127.0.0.1:{service.port}")
        if language == "python":
            script += code
            continue
        command = ["bash", "-eo", "pipefail", "-c", code]
        ran = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        if shown:
            assert holds(last_json(ran.stdout), json.loads(shown, parse_float=Decimal)), code + ran.stdout
        else:
            assert ran.returncode == 0, code + ran.stdout + ran.stderr
    if script:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True, timeout=120)


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings}, anchor
