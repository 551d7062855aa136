def test_a_job_succeeds(puppets):
    reply = puppets.client.post("/puppets?wait=100", json={"chunks": 2}, headers={"idempotency-key": "a"})
    assert reply.json()["status"] == "succeeded", reply.text
    again = puppets.client.post("/puppets?wait=100", json={"chunks": 2}, headers={"idempotency-key": "a"})
    assert again.json() == reply.json()
    for p in ["/openapi.json", "/docs", "/metrics", "/readyz", "/v1/jobs", reply.headers["location"] + "/events"]:
        assert puppets.client.get(p).status_code == 200
