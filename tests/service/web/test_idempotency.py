import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.database import tables
from tests.support.jobs import count

CSV = b"w,h\n1,2\n3,4\n"


@pytest.fixture
def key():
    return {"idempotency-key": secrets.token_hex(8)}


def test_a_repeat_returns_the_first_job_and_may_wait_for_it(puppets, key):
    first = puppets.client.post("/puppets", json={}, headers=key)
    again = puppets.client.post("/puppets?wait=120", json={}, headers=key)
    assert (again.status_code, again.headers["idempotent-replayed"]) == (202, "true")
    assert again.headers["location"] == first.headers["location"]
    assert (again.json()["id"], again.json()["status"]) == (first.json()["id"], "succeeded")


def test_simultaneous_repeats_create_one_job(puppets, key):
    def post(_):
        return puppets.client.post("/puppets", json={"refuse": "no"}, headers=key).json()["id"]

    before = count(puppets.db, tables.jobs)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(post, range(8)))) == 1
    assert count(puppets.db, tables.jobs) == before + 1


def test_a_repeated_upload_matches_despite_its_new_boundary(client, key):
    first, again = (
        client.post("/v1/datasets", files={"file": ("a.csv", CSV)}, headers=key) for _ in range(2)
    )
    assert first.status_code == again.status_code == 201
    assert first.json() == again.json()


@pytest.mark.parametrize(("options", "body"), [("", CSV + b"5,6\n"), ("&name=other", CSV)])
def test_a_key_cannot_be_used_for_another_request(client, key, options, body):
    client.post("/v1/datasets?format=csv", content=CSV, headers=key)
    reply = client.post(f"/v1/datasets?format=csv{options}", content=body, headers=key)
    assert reply.status_code == 422
    assert "different request" in reply.json()["detail"]


def test_a_refused_request_does_not_use_up_its_key(puppets, key):
    assert puppets.client.post("/puppets", json={"datasets": ["x"]}, headers=key).status_code == 404
    assert puppets.client.post("/puppets", json={"refuse": "no"}, headers=key).status_code == 202


def test_an_expired_key_is_free_again(puppets, key):
    first = puppets.client.post("/puppets", json={"refuse": "no"}, headers=key)
    with puppets.db.write() as connection:
        connection.execute(tables.idempotency_keys.update().values(expires=0))
    again = puppets.client.post("/puppets", json={"refuse": "no"}, headers=key)
    assert again.json()["id"] != first.json()["id"]
    assert count(puppets.db, tables.idempotency_keys) == 1
