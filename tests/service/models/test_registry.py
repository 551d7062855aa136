"""Versions, aliases, deletion, and what other processes and later runs see of them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.api import fresh_name, ok, predict, refusal, train, upload
from tests.support.servers import until

LOGISTIC = "logistic_regression"


def version_saying(client, name, label):
    """The next version of `name`, which answers `label` for the row [1]."""
    dataset = upload(client, {"x": [1, 1, 9, 9], "y": [label, label, "other", "other"]})
    return train(client, dataset, LOGISTIC, target="y", name=name)


def answer(client, ref):
    return predict(client, ref, [[1]])["predictions"][0]


def point(client, name, version):
    return client.put(f"/v1/models/{name}/aliases/live", json={"version": version})


def test_a_name_means_its_newest_version_and_an_alias_holds_its_own(client):
    name = fresh_name()
    first = version_saying(client, name, "one")
    assert answer(client, name) == "one"
    assert ok(point(client, name, 1))["id"] == first["id"]
    assert version_saying(client, name, "two")["version"] == 2
    refs = [name, f"{name}@1", f"{name}@2", f"{name}@live", first["id"]]
    assert [answer(client, ref) for ref in refs] == ["two", "one", "two", "one", "one"]
    assert "has the versions 2, 1, and the aliases 'live'" in refusal(point(client, name, 3), 404)

    page = ok(client.get("/v1/models", params={"name": name, "limit": 1}))
    rest = ok(client.get("/v1/models", params={"name": name, "cursor": page["next"]}))
    listed = [(m["version"], m["aliases"]) for m in page["items"] + rest["items"]]
    assert (listed, rest["next"]) == ([(2, []), (1, ["live"])], None)

    assert "alias 'live'" in refusal(client.delete(f"/v1/models/{name}@1"), 409)
    assert client.delete(f"/v1/models/{name}/aliases/live").status_code == 204
    assert client.delete(f"/v1/models/{name}@1").status_code == 204
    assert client.post(f"/v1/models/{first['id']}/predict", json={"rows": []}).status_code == 404


def test_a_name_trained_again_after_deletion_is_never_stale(client):
    name = fresh_name()
    old = version_saying(client, name, "old")
    assert answer(client, name) == "old"
    assert client.delete(f"/v1/datasets/{old['dataset']}").status_code == 204
    assert answer(client, old) == "old"
    assert client.delete(f"/v1/models/{name}").status_code == 204
    assert client.post(f"/v1/models/{name}/predict", json={"rows": []}).status_code == 404
    assert version_saying(client, name, "new")["version"] == 2
    assert answer(client, name) == "new"


def test_an_alias_flipped_100_times_under_load_fails_no_request(client, service):
    name, labels, done = fresh_name(), {1: "one", 2: "two"}, threading.Event()
    for label in labels.values():
        version_saying(client, name, label)
    ok(point(client, name, 1))

    def hammer():
        with httpx.Client(base_url=service.url) as own:
            replies = []
            while not done.is_set() and len(replies) < 20_000:
                replies.append(predict(own, f"{name}@live", [[1]]))
        return replies

    with ThreadPoolExecutor(3) as pool:
        load = [pool.submit(hammer) for _ in range(3)]
        try:
            for flip in range(100):
                ok(point(client, name, version := 2 - flip % 2))
                assert answer(client, f"{name}@live") == labels[version]
        finally:
            done.set()
    replies = [reply for future in load for reply in future.result()]
    assert {(r["model"]["version"], r["predictions"][0]) for r in replies} == set(labels.items())


def test_after_a_restart_everything_is_there_and_labels_keep_their_type(new_service):
    service = new_service()
    table = (
        "x,flag,size,code\n" + "1,true,10,010\n2,true,10,010\n8,false,20,020\n9,false,20,020\n" * 3
    )
    dataset = upload(service.client, table)
    for target in ("flag", "size", "code"):
        train(service.client, dataset, LOGISTIC, target=target, features=["x"], name=target)

    def everything():
        lists = [
            service.client.get(f"/v1/{path}").text
            for path in ("datasets", "jobs", "models", "models/size")
        ]
        return lists, [
            predict(service.client, name, [[1], [9]]) for name in ("flag", "size", "code")
        ]

    before = everything()
    service.restart()
    assert everything() == before
    assert [repr(reply["predictions"]) for reply in before[1]] == [
        "[True, False]",
        "[10, 20]",
        "['010', '020']",
    ]


@pytest.mark.sqlite_only
def test_another_process_follows_a_change_and_a_full_cache_still_answers(start_service, service):
    other = start_service(home=service.settings["home"], model_cache_bytes=0)
    name = fresh_name()
    for label in ("one", "two"):
        version_saying(service.client, name, label)
    ok(point(service.client, name, 1))
    assert [answer(other.client, ref) for ref in (name, f"{name}@live") * 2] == ["two", "one"] * 2
    ok(point(service.client, name, 2))
    until(lambda: answer(other.client, f"{name}@live") == "two")
    assert "tenfold_model_cache_models 1.0" in other.client.get("/metrics").text
    other.stop()
