"""With default settings, through HTTP, the taggers reach these figures on public data."""

import pytest

from tests.shared_data import data_file
from tests.support.api import train, upload
from tests.support.tagging import tag

pytestmark = pytest.mark.sqlite_only

EWT = "en_ewt-ud-dev.conllu.gz", "en_ewt-ud-test.conllu.gz"
CHINESE = "zh_gsdsimp-ner-train.iob2.gz", "zh_gsdsimp-ner-test.iob2"


def trained(client, files, method, options=None, **spec):
    training, test = (
        upload(client, data_file(f"sequences/{name}"), **options or {}) for name in files
    )
    model = train(client, training, method, validation={"dataset": test}, **spec)
    return model, model["metrics"]["validation"]


@pytest.mark.parametrize(("method", "least"), [("hmm", 0.900), ("crf", 0.916)])
def test_parts_of_speech_from_words(client, method, least):
    assert trained(client, EWT, method, target="upos")[1]["accuracy"] >= least


def test_chunks_from_words_and_parts_of_speech(client):
    files, columns = (
        ("conll2000-train.txt.gz", "conll2000-test.txt.gz"),
        {"columns": "token,pos,tag"},
    )
    assert trained(client, files, "crf", columns, features=["token", "pos"])[1]["span_f1"] >= 0.937


def test_chinese_is_cut_into_words(client):
    model, metrics = trained(client, CHINESE, "crf", {"segment": True})
    assert metrics["span_f1"] >= 0.925  # CRFsuite, with a window of five characters, has 0.924.
    spans = tag(client, model, text="他们在北京学习历史。")["spans"]
    assert "".join(span["text"] for span in spans) == "他们在北京学习历史。"
    assert [span["text"] for span in spans][-4:] == ["北京", "学习", "历史", "。"]


@pytest.mark.parametrize(
    ("files", "crfsuite"),
    [(("wnut17-train.conll.gz", "wnut17-test.conll"), 0.145), (CHINESE, 0.651)],
    ids=["wnut17", "chinese"],
)
def test_entities_as_well_as_crfsuite_with_word_affix_and_case_features(client, files, crfsuite):
    assert trained(client, files, "crf")[1]["span_f1"] >= crfsuite
