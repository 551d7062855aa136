"""The manual's requests work, its links lead somewhere, and its reference pages are current."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.docs import reference
from tests.shared_data import data_file, unavailable
from tests.support.api import succeeded, upload
from tests.support.services import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: The names that the pages give to the reader's own files.
FILES = {
    "titanic.csv": "tables/titanic.csv",
    "trees.csv": "tables/old-faithful.csv",
    "train.txt.gz": "sequences/conll2000-test.txt.gz",
}
#: Blocks that install or run the service are no requests.
_SET_UP = re.compile(
    r"^(make|pip|docker|sqlite3|pg_dump|tenfold (serve|demo|worker))\b", re.MULTILINE
)
_SHELL = """
set -eo pipefail
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
tenfold() { "$PYTHON" -m service "$@"; }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def run_page(service, tmp_path_factory):
    """Runs a page's code in a reader's folder, after that of the README."""
    folder = tmp_path_factory.mktemp("reader")
    for name, source in FILES.items():
        shutil.copy(data_file(source), folder / name)
    (folder / "service").symlink_to(ROOT / "service")
    variables = {"TENFOLD_URL": service.url, "PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    runners = {
        "sh": lambda code: ["bash", "-c", _SHELL + code],
        "python": lambda code: [sys.executable, "-c", code],
        "js": lambda code: ["node", "--input-type=module", "-e", code],
    }

    def run(page):
        for language, command in runners.items():
            code = "\n".join(b for b in blocks(page, language) if not _SET_UP.search(b))
            line = command(code.replace("localhost:8000", f"127.0.0.1:{service.port}"))
            if code and not shutil.which(line[0]):
                unavailable(f"{line[0]} is not installed")
            if code:
                done = subprocess.run(
                    line, cwd=folder, env=os.environ | variables, capture_output=True, text=True
                )
                assert done.returncode == 0, done.stdout[-2000:] + done.stderr
                assert not re.search(r'"status":"(failed|cancelled)"', done.stdout), done.stdout

    run(PAGES[0])
    return run


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "page", [p for p in PAGES[1:] if blocks(p, "(?:sh|python|js)")], ids=name_of
)
def test_the_code_of_a_page_runs(run_page, page):
    run_page(page)


@pytest.fixture(scope="module")
def examples(client):
    sentences = upload(client, ROOT / "service" / "cli" / "samples" / "trips.conll")
    return {"table": upload(client, data_file("tables/titanic.csv")), "sequences": sentences}


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=name_of(page))
        for page in PAGES
        for text in blocks(page, "json")
        if '"ds_…"' in text and '"algorithm"' in text
    ],
)
def test_a_training_request_of_the_manual_works(client, examples, text):
    spec = json.loads(text)
    spec["dataset"] = examples[
        "sequences" if spec["algorithm"]["type"] in ("hmm", "crf") else "table"
    ]
    assert succeeded(client.post("/v1/train?wait=300", json=spec))["model"]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", reference.PAGES, ids=name_of)
def test_a_reference_page_is_level_with_the_code(page):
    assert page.read_text() == reference.PAGES[page](), "run `make docs`"
