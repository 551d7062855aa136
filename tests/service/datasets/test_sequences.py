import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.datasets.reading import read_file
from tests.service.datasets.files import TABLE_FORMATS, cells, read, refusal, says
from tests.shared_data import data_file

CONLLU = """# text = Don't #go
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\t_\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\t_\t_\t3\tadvmod\t_\t_
2.1\twe\twe\tPRON\t_\t_\t_\t_\t_\t_
3\t#go\tgo\tVERB\t_\t_\t0\troot\t_\t_

"""


def sentences(dataset, tag="tag"):
    pairs = list(zip(dataset.frame[dataset.token], dataset.frame[tag], strict=True))
    ends = np.cumsum(dataset.lengths)
    return [pairs[end - length : end] for end, length in zip(ends, dataset.lengths, strict=True)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "#sale\tO\nbay\tO\n#\tO\n4\tB-NUM\n",
            [[("#sale", "O"), ("bay", "O"), ("#", "O"), ("4", "B-NUM")]],
        ),
        ("-DOCSTART- O\nFerries O\nrun O\n", [[("Ferries", "O"), ("run", "O")]]),
        ("a\tO\n-DOCSTART- -X- O\n\nb\tO\n", [[("a", "O")], [("b", "O")]]),
        ("tide\tN\r\n\t\r\nturns\tV", [[("tide", "N")], [("turns", "V")]]),
        ("\ufefftide N \r\rturns  V\r", [[("tide", "N")], [("turns", "V")]]),
        ('7 500\tCD\n;\t:\n"\t"\n', [[("7 500", "CD"), (";", ":"), ('"', '"')]]),
        (
            "NA 0\n007 1\n\u3000 1\ne\u0301 0\n",
            [[("NA", "0"), ("007", "1"), ("\u3000", "1"), ("e\u0301", "0")]],
        ),
        ("a\tO\t\nb\t\nc\tO\t\n", [[("a", "O"), ("b", None), ("c", "O")]]),
        ("a\t\nb\tO\n", [[("a", None), ("b", "O")]]),
    ],
)
def test_conll_keeps_every_token_and_every_break(text, expected):
    assert sentences(read(text, "conll")) == expected


WORDS = st.text("a#-_:\"',1.é\u00a0\u2028\x85\x0c字", min_size=1, max_size=4)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["\t", " ", "   "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n"]),
    st.sampled_from(["", "\t", " ", "-DOCSTART- O"]),
)
def test_any_sentences_come_back_from_conll(corpus, separator, line_end, gap):
    blocks = (line_end.join(map(separator.join, sentence)) for sentence in corpus)
    assert sentences(read((line_end + gap + line_end).join(blocks), "conll")) == corpus


def test_conll_columns_are_numbered_unless_named():
    assert read("a N O\n", "conll").frame.columns == ["token", "column_2", "tag"]
    named = read("a 1.5 O\n", "conll", columns="word,size,chunk", types="size:numeric")
    assert (named.token, cells(named)) == ("word", {"word": ["a"], "size": [1.5], "chunk": ["O"]})
    assert read("1 a O\n", "conll", columns="n,word,tag").token == "word"


@pytest.mark.parametrize("line", ["b", "b N O", "# comment here"])
def test_a_ragged_conll_line_is_refused(line):
    says(refusal(f"a O\n\n{line}\n", "conll"), "Line 3", "not 2")


def test_a_marker_for_unknown_tags_leaves_the_tokens_alone():
    assert sentences(read("? ?\na N\n", "conll", missing="?")) == [[("?", None), ("a", "N")]]


@pytest.mark.parametrize("suffix", ["conllu", "txt"])
def test_conllu_has_only_its_words(suffix):
    dataset = read(CONLLU, suffix)
    assert sentences(dataset, "upos") == [[("Do", "AUX"), ("n't", "PART"), ("#go", "VERB")]]


@pytest.mark.parametrize("suffix", ["iob2", "txt"])
def test_iob2_has_comments_and_an_index(suffix):
    dataset = read("# id = 1\n1\t#\tO\t-\n2\tRome\tB-LOC\t-\n\n# id = 2\n1\tx\tO\t-\n", suffix)
    assert sentences(dataset) == [[("#", "O"), ("Rome", "B-LOC")], [("x", "O")]]


def test_a_text_file_is_conll_only_when_that_is_evident():
    assert read("a N\n\nb V\n\nc N\n", "txt").kind == "sequences"
    assert read("a,b\n\n1,2\n\n3,4\n", "txt").kind == "table"
    says(refusal("a\tN\n\nb\tV\n", "txt"), "format=conll")


@pytest.mark.parametrize(
    "wrap",
    [lambda s: json.dumps({"sequences": s}), json.dumps, lambda s: "\n".join(map(json.dumps, s))],
)
def test_json_sequences_keep_their_tokens(wrap):
    records = [{"token": [" a", "NA"], "tag": ["1", None]}, {"tag": [":"], "token": ["007"]}]
    assert sentences(read(wrap(records), "json")) == [[(" a", "1"), ("NA", None)], [("007", ":")]]


def test_json_sequences_may_hold_readings_and_feature_objects():
    record = {"id": 4, "volts": [0.5, 1], "features": [{"w": "a", "n": 0.5}, {}]}
    dataset = read(json.dumps({"sequences": [record]}), "json")
    assert dataset.token is None
    assert cells(dataset) == {
        "id": [4, 4],
        "volts": [0.5, 1],
        "features": ['{"w":"a","n":0.5}', "{}"],
    }


def test_json_sequences_that_do_not_line_up_are_refused():
    text = '{"sequences": [{"token": ["a"], "tag": ["N"]}, {"token": ["a", "b"], "tag": ["N"]}]}'
    says(refusal(text, "json"), "record 2", "'token' has 2", "'tag' has 1")
    says(refusal('{"sequences": [{"token": ["a", null]}]}', "json"), "no token", "record 1")


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_runs_of_a_column_make_sequences(format):
    rows = [["s", "word", "tag"], [1, "The", "D"], [1, "NA", "N"], [2, "the", "D"], [1, "?", ":"]]
    dataset = read(rows, format, sequence_by="s")
    assert sentences(dataset) == [[("The", "D"), ("NA", "N")], [("the", "D")], [("?", ":")]]
    says(dataset.warnings[0], "comes back")


def test_a_run_may_be_named_on_its_first_row_only():
    dataset = read("run,volts\na,1.5\n,2.5\nb,3.5\n", sequence_by="run")
    assert (dataset.lengths.tolist(), dataset.token) == ([2, 1], None)
    assert cells(dataset) == {"run": ["a", "a", "b"], "volts": [1.5, 2.5, 3.5]}


def test_segment_tags_each_character_by_its_place_in_its_word():
    dataset = read("我 r\n图书馆 n\n\n你好 v\n", "conll", segment=True)
    assert dataset.characters
    assert sentences(dataset) == [
        [("我", "S"), ("图", "B"), ("书", "M"), ("馆", "E")],
        [("你", "B"), ("好", "E")],
    ]
    says(refusal("a,b\n1,2\n", segment=True), "segment=true needs sequences")


def test_a_sequence_past_the_limit_is_refused():
    message = refusal("a O\n\nb O\nc O\nd O\n", "conll", {"max_sequence_length": 2})
    says(message, "line 3", "TENFOLD_MAX_SEQUENCE_LENGTH")


def test_sequences_are_taken_and_batched_whole():
    dataset = read("a 1\nb 1\n\nc 2\n\nd 3\ne 3\nf 3\ng 3\n", "conll")
    one, two, three = sentences(dataset)
    assert sentences(dataset.take(np.array([2, 0, 2]))) == [three, one, three]
    assert list(map(sentences, dataset.batches(3))) == [[one, two], [three]]


@pytest.mark.parametrize(
    ("name", "n_sequences", "n_tokens"),
    [
        ("conll2000-train.txt.gz", 8936, 211_727),
        ("conll2000-test.txt.gz", 2012, 47_377),
        ("en_ewt-ud-dev.conllu.gz", 2001, 25_147),
        ("en_ewt-ud-test.conllu.gz", 2077, 25_094),
        ("zh_gsdsimp-ud-dev.conllu.gz", 500, 12_663),
        ("zh_gsdsimp-ud-test.conllu.gz", 500, 12_012),
        ("zh_gsdsimp-ner-train.iob2.gz", 3997, 98_616),
        ("zh_gsdsimp-ner-dev.iob2", 500, 12_663),
        ("zh_gsdsimp-ner-test.iob2", 500, 12_012),
        ("wnut17-train.conll.gz", 3394, 62_730),
        ("wnut17-dev.conll", 1009, 15_733),
        ("wnut17-test.conll", 1287, 23_394),
    ],
)
def test_public_corpora_need_no_options(name, n_sequences, n_tokens):
    dataset = read_file(data_file(f"sequences/{name}"))
    assert (len(dataset), dataset.n_rows, dataset.warnings) == (n_sequences, n_tokens, ())


def test_a_first_token_keeps_a_character_that_looks_like_a_byte_order_mark():
    dataset = read("token,s\n\ufeffa,1\n\ufeffb,1\n", sequence_by="s")
    assert cells(dataset)["token"] == ["\ufeffa", "\ufeffb"]
