"""Taggers from each kind of sequence data, through HTTP."""

import json
import math
import re

import numpy as np
import pytest

from tests.algorithms.textbook import example
from tests.support.api import job_on, ok, refusal, submit, succeeded, train, upload
from tests.support.services import ROOT
from tests.support.tagging import sentences, tag, tag_reply, upload_sequences

pytestmark = pytest.mark.sqlite_only

TRIP = {"token": ["Aurora", "sailed", "to", "Oslo"], "pos": ["NNP", "X", "X", "NNP"]}
TRIP_TAGS = ["B-SHIP", "O", "O", "B-LOC"]


@pytest.fixture(scope="module")
def dataset(client):
    return upload_sequences(client, sentences())


@pytest.fixture(scope="module")
def with_pos(client, dataset):
    return train(client, dataset, "crf", features=["token", "pos"], validation={"folds": 2})


@pytest.fixture(scope="module")
def sensors(client):
    """Runs of a machine that idles near 20 degrees and works near 70."""
    rng = np.random.default_rng(0)
    working = np.arange(600) // 10 % 2
    heat = (20 + 50 * working + rng.normal(0, 3, 600)).round(1).tolist()
    table = {"run": np.arange(600) // 60, "heat": [None, *heat[1:]], "mode": working * 10}
    return upload(client, table, sequence_by="run")


def test_columns_may_come_as_an_object_as_arrays_or_as_rows(client, with_pos):
    rows = [list(row) for row in zip(*TRIP.values(), strict=True)]
    forms = [TRIP, {" POS": TRIP["pos"], "Token": TRIP["token"], "extra": 1}, rows]
    forms.append([{"pos": pos, "token": token} for token, pos in rows])
    first, *others = ok(tag_reply(client, with_pos, sequences=forms))["sequences"]
    assert (first["tokens"], first["tags"]) == (TRIP["token"], TRIP_TAGS)
    assert others == [first] * 3
    assert set(with_pos["importances"]) == {"token", "pos"}


def test_a_model_of_several_columns_says_what_it_lacks(client, with_pos):
    assert "'pos'" in refusal(tag_reply(client, with_pos, sequences=[TRIP["token"]]))
    assert "raw text does not give" in refusal(tag_reply(client, with_pos, texts=["Aurora sailed"]))
    ragged = TRIP | {"pos": ["NNP"]}
    assert "'pos' has 1 cells" in refusal(tag_reply(client, with_pos, sequences=[ragged]))


def test_an_unseen_or_missing_annotation_gets_an_answer_and_a_warning(client, with_pos):
    reply = ok(tag_reply(client, with_pos, sequences=[TRIP | {"pos": ["NNP", "VBD", None, "NNP"]}]))
    assert reply["sequences"][0]["tags"] == TRIP_TAGS
    gap, unseen = reply["warnings"]
    assert "'pos' has a gap" in gap
    assert "'VBD'" in unseen


def test_evaluation_counts_unseen_words_and_tags(client, with_pos):
    other = TRIP | {
        "token": ["Zephyr", "sailed", "to", "Oslo"],
        "tag": ["B-SHIP", "O", "O", "B-ORG"],
    }
    job = succeeded(job_on(client, with_pos, "evaluate", dataset=upload_sequences(client, [other])))
    metrics = ok(client.get(f"/v1/jobs/{job['id']}/result"))["metrics"]
    assert (metrics["accuracy"], metrics["unseen_accuracy"], metrics["n_unseen"]) == (0.75, 1, 1)
    assert (metrics["span_f1"], metrics["per_label"]["ORG"]["recall"]) == (0.5, 0)


def test_evaluation_warns_of_an_annotation_that_training_never_saw(client, with_pos):
    other = TRIP | {"pos": ["NNP", "VBD", *TRIP["pos"][2:]], "tag": TRIP_TAGS}
    job = succeeded(job_on(client, with_pos, "evaluate", dataset=upload_sequences(client, [other])))
    [warning] = ok(client.get(f"/v1/jobs/{job['id']}/result"))["warnings"]
    assert "'pos' has 'VBD'" in warning


def test_a_batch_job_tags_each_token(client, with_pos):
    dataset = upload_sequences(client, [TRIP, TRIP])
    job = succeeded(job_on(client, with_pos, "batch-predict", dataset=dataset, format="jsonl"))
    rows = list(map(json.loads, client.get(f"/v1/jobs/{job['id']}/result").text.splitlines()))
    marginals = tag(client, with_pos, TRIP, marginals=True)["marginals"]
    assert [row["prediction"] for row in rows] == TRIP_TAGS * 2
    assert [row["confidence"] for row in rows[:4]] == pytest.approx(
        [max(m.values()) for m in marginals]
    )


def test_a_template_names_the_features(client, dataset):
    algorithm = {"type": "crf", "template": "U00:%x[0,0]\nU01:%x[-1,0]/%x[0,1]\nB"}
    assert "no column 1" in refusal(submit(client, dataset, algorithm))
    model = train(client, dataset, algorithm, features=["token", "pos"], validation=None)
    assert set(tag(client, model, TRIP, explain=True)["explanations"][3]["contributions"]) == {
        "U00:Oslo",
        "U01:to/NNP",
    }


def test_feature_dictionaries_are_used_as_given(client):
    def features(tokens):
        pairs = zip(["", *tokens], tokens, strict=False)
        return [{"before": a, "title": b.istitle(), "size": len(b) / 10} for a, b in pairs]

    given = [{"features": features(one["token"]), "tag": one["tag"]} for one in sentences()]
    model = train(client, upload_sequences(client, given), "crf", validation=None)
    answer = tag(client, model, features(TRIP["token"]), explain=True)
    assert answer["tags"] == TRIP_TAGS
    assert "before:to" in answer["explanations"][3]["contributions"]
    assert "not an object of features" in refusal(tag_reply(client, model, sequences=[["Aurora"]]))


@pytest.mark.parametrize("method", ["crf", "hmm"])
def test_partly_tagged_sentences_train(client, method):
    partly = sentences()
    for number, one in enumerate(partly):
        one["tag"] = [t if (number + k) % 3 else None for k, t in enumerate(one["tag"])]
    model = train(client, upload_sequences(client, partly), method)
    assert model["metrics"]["validation"]["accuracy"] > 0.95
    assert tag(client, model, TRIP["token"])["tags"] == TRIP_TAGS


def test_a_gaussian_hmm_finds_the_states_of_a_sensor(client, sensors):
    model = train(client, sensors, "hmm", features=["heat"])
    [emission] = ok(client.get(f"/v1/models/{model['id']}/parameters"))["emissions"]
    means = sorted(state["mean"][0] for state in emission["states"].values())
    assert means == pytest.approx([20, 70], abs=1)
    ours, trivial = (model["metrics"][part] for part in ("validation", "baseline"))
    assert ours["mean_log_likelihood"] > trivial["mean_log_likelihood"] + 1
    a, b, c, d = tag(client, model, [21, "19.5", None, 71.0], marginals=True)["tags"]
    assert a == b != d
    assert c in (a, d)
    assert "token 1" in refusal(tag_reply(client, model, sequences=[[21, "hot"]]))


@pytest.mark.parametrize("method", ["crf", "hmm"])
def test_tags_that_are_numbers_stay_numbers(client, sensors, method):
    model = train(client, sensors, method, target="mode", validation=None)
    answer = tag(client, model, [20, 70, 70], marginals=True, known_tags=[[None, None, 0]])
    assert answer["tags"] == [0, 10, 0]
    assert list(answer["marginals"][0]) == ["0", "10"]


def test_given_parameters_answer_as_the_textbook_does(client):
    given, expected = example("hmm-10.3")
    names = {"startprob": "initial", "transmat": "transition", "emissionprob": "emission"}
    names |= {"states": "states", "symbols": "symbols"}
    algorithm = {"type": "hmm", "max_iter": 0} | {ours: given[key] for ours, key in names.items()}
    dataset = upload_sequences(client, [{"token": given["observations"]}])
    answer = tag(client, train(client, dataset, algorithm), given["observations"])
    assert answer["tags"] == expected["path"]
    joint = math.exp(answer["log_probability"] + answer["log_likelihood"])
    assert joint == pytest.approx(expected["path_probability"])


@pytest.mark.parametrize(
    ("algorithm", "spec", "cause"),
    [
        ({"type": "crf"}, {"target": None}, "learns from tags"),
        ({"type": "crf", "template": "U:%x[0]"}, {}, "line 1"),
        ({"type": "crf", "solver": "sgd", "c1": 1}, {}, "no L1"),
        ({"type": "hmm", "emission": "gaussian"}, {}, "need numbers"),
        ({"type": "hmm", "n_components": 2}, {}, "has 5 tags"),
        ({"type": "hmm", "transmat": [[0.5, 0.6], [1, 0]]}, {"target": None}, "sum to 1"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_before_it_is_queued(
    client, dataset, algorithm, spec, cause
):
    assert cause in refusal(submit(client, dataset, algorithm, **spec))


def test_the_manual_finds_the_entities_that_it_shows(client):
    page = (ROOT / "docs" / "tagging.md").read_text()
    lines = re.findall(r"'([^']*)'", page[page.index("printf") : page.index("> ships.conll")])[1:]
    model = train(client, upload(client, "\n".join(lines), format="conll"), "crf")
    answer = tag(client, model, text=re.search(r'"texts": \["(.*?)"', page)[1])
    assert f'"tags": {json.dumps(answer["tags"])}' in page
