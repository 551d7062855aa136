import gzip

import pytest

from tests.service.datasets.files import TABLE_FORMATS, says, written

URL = "/v1/datasets"
ROWS = [["kind", "mm", "on"], ["oak", 1.5, "2024-01-31"], ["elm", None, None]]
OBJECTS = [
    {"kind": "oak", "mm": 1.5, "on": "2024-01-31T00:00:00Z"},
    {"kind": "elm", "mm": None, "on": None},
]
CSV = written(ROWS, "csv")


def rows_of(client, reply):
    assert reply.status_code == 201, reply.text
    return client.get(f"{reply.headers['location']}/rows").json()["rows"]


def test_a_dataset_is_uploaded_listed_previewed_and_deleted(client):
    reply = client.post(URL, files={"file": ("größe.csv.gz", gzip.compress(CSV))})
    dataset, url = reply.json(), reply.headers["location"]
    summary = {"name": "größe", "kind": "table", "n_rows": 2, "n_sequences": None, "warnings": []}
    assert dataset.items() >= summary.items()
    mm = {"name": "mm", "type": "numeric", "missing": 1, "distinct": 1}
    assert dataset["columns"][1].items() >= mm.items()
    assert client.get(url).json() == dataset
    assert dataset in client.get(URL).json()["items"]
    assert client.get(f"{url}/rows?limit=1&offset=1").json() == {"rows": OBJECTS[1:]}
    assert client.delete(url).status_code == 204
    gone = client.get(url), client.get(f"{url}/rows"), client.delete(url), client.get(f"{URL}/%00")
    assert {reply.status_code for reply in gone} == {404}


def test_the_list_comes_in_pages_newest_first(client):
    ids = [client.post(URL, content=CSV).json()["id"] for _ in range(3)]
    first = client.get(URL, params={"limit": 2}).json()
    second = client.get(URL, params={"limit": 1, "cursor": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]


def test_a_repeated_upload_with_its_key_makes_one_dataset(client):
    headers = {"Idempotency-Key": "the trees"}
    first, second = (client.post(URL, content=CSV, headers=headers).json() for _ in range(2))
    assert first["id"] == second["id"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_a_file_comes_as_a_form_or_as_the_body(client, format):
    content = written(ROWS, format)
    as_curl = {"content-type": "application/x-www-form-urlencoded"}
    assert rows_of(client, client.post(URL, files={"file": (f"t.{format}", content)})) == OBJECTS
    assert rows_of(client, client.post(URL, content=content, headers=as_curl)) == OBJECTS


@pytest.mark.sqlite_only
def test_a_large_form_arrives_whole(client):
    content = "n,text\n" + "".join(f"{n},{'-' * 500}\r\n" for n in range(10_000))
    dataset = client.post(URL, files={"file": ("big.csv", content)}).json()
    assert (dataset["n_rows"], dataset["columns"][1]["distinct"]) == (10_000, 1)


@pytest.mark.sqlite_only
def test_the_examples_in_the_explorer_work(client):
    content = client.get("/openapi.json").json()["paths"][URL]["post"]["requestBody"]["content"]
    table = client.post(
        URL, content=content["text/csv"]["example"], headers={"content-type": "text/csv"}
    )
    assert (table.status_code, table.json()["warnings"]) == (201, [])
    examples = content["application/json"]["examples"].values()
    kinds = [client.post(URL, json=example["value"]).json()["kind"] for example in examples]
    assert kinds == ["sequences", "table"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("request_", "status", "phrase"),
    [
        ({"content": b"a,b\n1,2,3\n"}, 422, "Line 2"),
        ({"content": b""}, 422, "empty"),
        ({"content": b"\0\1\2"}, 415, "format"),
        ({"content": b"%PDF", "headers": {"content-type": "application/pdf"}}, 415, "format"),
        ({"files": {"data": ("t.csv", CSV)}}, 422, "field `file`"),
        ({"files": {"file": ("t.csv", CSV)}, "data": {"name": "x"}}, 422, "query string"),
        (
            {"content": b"xyz\r\n", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            422,
            "form",
        ),
        ({"content": CSV, "params": {"delimeter": ";"}}, 422, "Did you mean 'delimiter'"),
        ({"content": CSV, "params": {"delimiter": ";;"}}, 422, "delimiter"),
        ({"content": CSV, "params": {"encoding": "zlib"}}, 422, "encoding"),
        ({"content": CSV, "params": {"types": "mm:float"}}, 422, "numeric"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(client, request_, status, phrase):
    before = client.get(URL, params={"limit": 1}).json()
    reply = client.post(URL, **request_)
    assert reply.status_code == status
    says(reply.json()["detail"], phrase)
    assert client.get(URL, params={"limit": 1}).json() == before


def test_an_upload_past_the_limit_is_refused_with_or_without_a_length(start_service):
    client = start_service(max_upload_bytes=1000).client
    for content in (CSV * 100, iter([CSV] * 100), gzip.compress(CSV * 100)):
        reply = client.post(URL, content=content)
        assert reply.status_code == 413
        says(reply.json()["detail"], "TENFOLD_MAX_UPLOAD_BYTES")


def test_a_name_stands_for_its_newest_dataset_except_to_delete(client):
    _, newest = (client.post(URL, content=CSV, params={"name": "trees"}).json() for _ in range(2))
    assert client.get(f"{URL}/trees").json() == newest
    assert client.delete(f"{URL}/trees").status_code == 404
