"""The tag-sequence route, on a CRF and an HMM that learned the same sentences."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import ok, orchard, refusal, train, upload
from tests.support.tagging import sentences, tag, tag_reply, upload_sequences

pytestmark = pytest.mark.sqlite_only

WORDS = ["North", "Star", "sailed", "to", "Cape", "Town", "."]
TAGS = ["B-SHIP", "I-SHIP", "O", "O", "B-LOC", "I-LOC", "O"]


@pytest.fixture(scope="module")
def dataset(client):
    return upload_sequences(client, sentences())


@pytest.fixture(scope="module")
def crf(client, dataset):
    return train(client, dataset, "crf")


@pytest.fixture(scope="module")
def hmm(client, dataset):
    return train(client, dataset, "hmm")


@pytest.fixture(params=["crf", "hmm"])
def model(request):
    return request.getfixturevalue(request.param)


def test_a_reply_has_tags_spans_and_their_probabilities(client, model):
    reply = ok(tag_reply(client, model, sequences=[WORDS, []]))
    full, empty = reply["sequences"]
    assert (reply["model"]["id"], reply["warnings"]) == (model["id"], [])
    assert (full["tokens"], full["tags"]) == (WORDS, TAGS)
    spans = [(s["label"], s["start"], s["end"], s["text"]) for s in full["spans"]]
    assert spans == [("SHIP", 0, 2, "North Star"), ("LOC", 4, 6, "Cape Town")]
    assert all(0.5 < math.exp(full["log_probability"]) <= s["confidence"] for s in full["spans"])
    assert ("log_likelihood" in full) == (model["algorithm"]["type"] == "hmm")
    assert (empty["tags"], empty["spans"], empty["log_probability"]) == ([], [], 0)


def test_metrics_stand_beside_the_commonest_tag(client, model):
    validation, baseline = model["metrics"]["validation"], model["metrics"]["baseline"]
    assert validation["accuracy"] == validation["span_f1"] == 1
    assert set(validation["per_label"]) == {"LOC", "SHIP"}
    assert baseline["span_f1"] == 0 < baseline["accuracy"] < 0.7
    assert model["features"] == [{"name": "token", "type": "categorical"}]


def test_raw_text_is_split_as_the_training_data_was(client, model):
    text = "🙂 St. Kilda didn't like  New York."
    answer = tag(client, model, text=text)
    assert answer["tokens"] == ["🙂", "St.", "Kilda", "did", "n't", "like", "New", "York", "."]
    assert [text[a:b] for a, b in answer["offsets"]] == answer["tokens"]
    place = answer["spans"][-1]
    assert place["text"] == text[place["start_char"] : place["end_char"]] == "New York"


def test_options_add_marginals_alternatives_and_reasons(client, model):
    answer = tag(client, model, WORDS, marginals=True, filtered=True, n_best=4, explain=True)
    for rows in (answer["marginals"], answer["filtered"]):
        assert [sum(row.values()) for row in rows] == pytest.approx([1] * len(WORDS))
    assert [max(row, key=row.get) for row in answer["marginals"]] == TAGS
    logs = [one["log_probability"] for one in answer["alternatives"]]
    assert answer["alternatives"][0] == {"tags": TAGS, "log_probability": answer["log_probability"]}
    assert len(logs) == 4
    assert logs == sorted(logs, reverse=True)
    for reason in answer["explanations"]:
        assert reason["score"] == pytest.approx(
            reason["base"] + sum(reason["contributions"].values())
        )


def test_known_tags_are_kept_and_the_scheme_mends_the_rest(client, model):
    answer = tag(client, model, WORDS[:4], known_tags=[[None, None, None, "I-LOC"]], marginals=True)
    assert answer["tags"][2:] in (["B-LOC", "I-LOC"], ["I-LOC", "I-LOC"])
    assert answer["marginals"][3]["I-LOC"] == pytest.approx(1)


def test_known_tags_that_break_the_scheme_need_constrain_off(client, crf):
    body = {"sequences": [["to", "York"]], "known_tags": [["O", "I-LOC"]]}
    assert "IOB2 scheme (see `constrain`)" in refusal(tag_reply(client, crf, **body))
    assert ok(tag_reply(client, crf, **body, constrain=False))["sequences"][0]["tags"] == [
        "O",
        "I-LOC",
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "Send either"),
        ({"sequences": [], "texts": []}, "Send either"),
        ({"sequence": [["a"]]}, "Did you mean 'sequences'"),
        ({"sequences": ["Dogs", "bark"]}, "Sequence 0 must be an array"),
        ({"sequences": [["a"], ["b", None]]}, "Sequence 1, token 1: a token cannot be null"),
        ({"sequences": [["a", ["b"]]]}, "not a single value"),
        ({"sequences": [{"tokens": ["a"]}]}, "lacks the feature 'token'"),
        ({"sequences": [{"token": "a"}]}, "must be an array"),
        ({"sequences": [["a"]], "known_tags": [["B-ORG"]]}, "no tag 'B-ORG'"),
        ({"sequences": [["a"]], "known_tags": [["O", "O"]]}, "has 1 tokens"),
        ({"sequences": [["a"]], "known_tags": []}, "tags for 0"),
        ({"sequences": [["a"]], "n_best": 0}, "n_best"),
        ({"sequences": [["a"]], "n_best": 101}, "TENFOLD_MAX_N_BEST"),
    ],
)
def test_a_bad_request_is_told_its_fault(client, crf, body, cause):
    assert cause in refusal(tag_reply(client, crf, **body))


def test_a_request_for_too_much_is_refused(client, crf):
    too_long = tag_reply(client, crf, sequences=[["a"] * 1_000_001])
    assert "TENFOLD_MAX_SEQUENCE_LENGTH" in refusal(too_long, 413)
    assert "characters" in refusal(tag_reply(client, crf, texts=["a" * 10_000_001]), 413)
    too_many = tag_reply(client, crf, sequences=[["a"] * 100_000], n_best=100)
    assert "batch-predict" in refusal(too_many, 413)


def test_the_wrong_route_names_the_right_one(client, crf):
    table = train(client, upload(client, orchard()), "naive_bayes", target="fruit", validation=None)
    assert "/predict" in refusal(tag_reply(client, table, sequences=[["a"]]))
    wrong = client.post(f"/v1/models/{crf['id']}/predict", json={"rows": [{"token": "a"}]})
    assert "/tag-sequence" in refusal(wrong)


def test_a_sequence_of_100_000_tokens_gets_the_right_path(client, model):
    answer = tag(client, model, WORDS * 14_286)
    assert answer["tags"] == TAGS * 14_286
    assert -math.inf < answer["log_probability"] < 0


def test_concurrent_replies_equal_those_given_alone(client, crf):
    requests = [[*WORDS, f"Novel{n}"] * (1 if n % 2 else 40 * n + 1) for n in range(16)]
    alone = [tag(client, crf, words) for words in requests]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda words: tag(client, crf, words), requests * 2)) == alone * 2


def test_parameters_show_transitions_and_what_speaks_for_each_tag(client, crf, hmm):
    learned = ok(client.get(f"/v1/models/{crf['id']}/parameters"))
    row = learned["transitions"][learned["tags"].index("B-SHIP")]
    assert learned["tags"][row.index(max(row))] == "I-SHIP"
    assert "token[-1].lower=to" in [one["feature"] for one in learned["features"]["B-LOC"]["for"]]
    [emission] = ok(client.get(f"/v1/models/{hmm['id']}/parameters"))["emissions"]
    assert next(iter(emission["states"]["I-LOC"])) in ("York", "Town")


def test_an_imported_model_answers_as_the_original(client, model):
    artifact = client.get(f"/v1/models/{model['id']}/artifact").content
    copy = ok(client.post(f"/v1/models?name={model['name']}-copy", content=artifact))
    text = "St. Dvůr sailed to Brno"
    assert tag(client, copy, text=text, n_best=2) == tag(client, model, text=text, n_best=2)
