import json

import httpx
import pytest

from tests.support.jobs import submit
from tests.support.servers import until
from tests.support.services import PUPPET

pytestmark = pytest.mark.sqlite_only

API_KEY, PREDICT_KEY = "full;access key", "predict-only-key"


@pytest.fixture(scope="module")
def locked(shared_service):
    keys = {"api_key": API_KEY, "predict_key": PREDICT_KEY}
    return shared_service("sqlite", module=PUPPET, log_level="info", **keys)


@pytest.fixture(scope="module")
def stranger(locked):
    with httpx.Client(base_url=locked.url, trust_env=False, timeout=120) as client:
        yield client


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    "path", ["/healthz", "/readyz", "/docs", "/docs/static/swagger-ui.css", "/openapi.json"]
)
def test_probes_and_the_explorer_need_no_key(stranger, path):
    assert stranger.get(path).status_code == 200


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), bearer(API_KEY[:-1])])
@pytest.mark.parametrize("line", ["GET /v1/jobs", "GET /metrics", "POST /v1/models/m/predict"])
def test_everything_else_needs_the_key(stranger, line, headers):
    reply = stranger.request(*line.split(), headers=headers)
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("POST /v1/models/m@2/predict", True),
        ("POST /v1/models/m/tag-sequence", True),
        ("POST /v2/models/m/versions/1/infer", True),
        ("GET /v2/models/m", True),
        ("GET /healthz", True),
        ("POST /v1/models/m/batch-predict", False),
        ("GET /v1/models/m/artifact", False),
        ("DELETE /v1/models/predict", False),
        ("PUT /v1/models/m/aliases/predict", False),
        ("POST /v1/train", False),
        ("GET /v1/datasets", False),
    ],
)
def test_the_predict_key_only_predicts(stranger, line, allowed):
    status = stranger.request(*line.split(), headers=bearer(PREDICT_KEY)).status_code
    assert status not in (401, 403) if allowed else status == 403


def test_a_browser_is_sent_to_log_in_and_then_uses_its_cookie(stranger):
    assert (
        stranger.get("/", headers={"accept": "text/html"}).headers["location"] == "/console/login"
    )
    cookie = {"cookie": "theme=dark; tenfold_key=full%3Baccess%20key"}
    assert stranger.get("/v1/jobs", headers=cookie).status_code == 200


def test_the_login_form_is_not_read_beyond_the_size_of_a_key(locked):
    def status(padding):
        form = {"key": API_KEY, "padding": "x" * padding}
        return httpx.post(f"{locked.url}/console/login", data=form, trust_env=False).status_code

    assert (status(10), status(20_000)) == (303, 401)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://site.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:1", "host": "localhost:2"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": "http://localhost:2", "host": "localhost:2"}, 404),
        ({"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 404),
    ],
)
def test_writes_from_other_sites_are_refused(client, locked, headers, status):
    for sender in (client, locked.client):
        assert sender.post("/v1/jobs/job_0/cancel", headers=headers).status_code == status
        assert sender.get("/v1/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:80", 200), ("[::1]:80", 200), ("site.example", 403), ("127.0.0.1.example", 403)],
)
def test_a_foreign_host_name_needs_a_key(client, locked, host, status):
    assert client.get("/v1/jobs", headers={"host": host}).status_code == status
    assert locked.client.get("/v1/jobs", headers={"host": host}).status_code == 200


def test_logs_are_json_with_request_ids_and_no_secrets_or_data(locked):
    submit(locked, wait=120, crash="a patient's name")
    submit(locked, wait=120, refuse="a patient's name")
    reply = locked.client.get("/bug?secret=patient", headers={"x-request-id": "trace-7"})
    assert (reply.status_code, reply.headers["x-request-id"]) == (500, "trace-7")
    assert "trace-7" in reply.json()["detail"]
    until(lambda: locked.events("request")[-1]["request_id"] == "trace-7")
    (failure,) = locked.events("request failed")
    assert failure["request_id"] == "trace-7"
    assert failure["traceback"].endswith("RuntimeError")
    assert all(json.loads(line)["time"] for line in locked.log().splitlines())
    for secret in ("patient", API_KEY, PREDICT_KEY):
        assert secret not in locked.log() + reply.text


def test_metrics_count_requests_by_route_not_by_path(locked):
    for job_id in ("job_1", "job_2"):
        locked.client.get(f"/v1/jobs/{job_id}/result")
    text = locked.client.get("/metrics").text
    labels = 'method="GET",route="/v1/jobs/{id}/result"'
    assert f'tenfold_requests_total{{{labels},status="404"}} 2.0' in text
    assert f"tenfold_request_seconds_count{{{labels}}} 2.0" in text
    assert 'tenfold_jobs_ended_total{status="cancelled"} 0.0' in text
