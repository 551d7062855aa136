"""CRF++ templates against plain string substitution, and feature dictionaries against CRFsuite."""

import re

import numpy as np
import pycrfsuite
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algorithms.sequence.corpus import as_corpus
from algorithms.sequence.crf.dictionaries import DictionaryObserver
from algorithms.sequence.crf.features import TemplateObserver
from algorithms.sequence.crf.templates import built_in, parse
from algorithms.sequence.spelling import shape

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
MACROS = st.builds("%x[{},{}]".format, st.integers(-4, 4), st.integers(0, 1))
LINES = st.builds(
    lambda name, macros: f"U{name}:" + "/".join(macros),
    st.sampled_from(["", "1", "词"]),
    st.lists(MACROS, max_size=4),
)
CELLS = st.sampled_from(["a", "A", "b c", "%x[0,0]", "北", "#"])
SEQUENCES = st.lists(st.lists(st.tuples(CELLS, CELLS), max_size=5), min_size=1, max_size=4)


def substituted(line, sequence, t):
    def cell(macro):
        at = t + int(macro[1])
        if 0 <= at < len(sequence):
            return sequence[at][int(macro[2])]
        return f"_B{at}" if at < 0 else f"_B+{at - len(sequence) + 1}"

    return re.sub(r"%x\[(-?\d+),(\d+)\]", cell, line)


def expansion(lines, sequences):
    return [
        substituted(line, one, t) for one in sequences for t in range(len(one)) for line in lines
    ]


@seeded
@given(st.lists(LINES, min_size=1, max_size=5), SEQUENCES, SEQUENCES)
def test_attributes_are_the_strings_that_substitution_gives(lines, training, later):
    columns = ["word", "pos"]
    observer = TemplateObserver(parse("\r\n# a comment\r\n\r\n".join(lines), 2), columns)
    numbers = observer.observe(as_corpus(training, columns), learn=True).numbers
    seen = expansion(lines, training)
    assert [observer.name(number) for number in numbers] == seen
    assert observer.size == len(set(seen))
    numbers = observer.observe(as_corpus(later, columns)).numbers
    found = [observer.name(number) if number >= 0 else None for number in numbers]
    assert found == [name if name in seen else None for name in expansion(lines, later)]


@seeded
@given(st.lists(st.sampled_from([*"UB%x[],-+019 #\n\t٣", "%x[", "%x[0,1]", "\nU"])).map("".join))
def test_any_text_is_a_template_or_a_message(text):
    try:
        templates = parse(text, 2)
    except ValueError as error:
        templates, message = [], str(error)
    assert templates or message.startswith("template")
    assert all(len(one.pieces) == len(one.gaps) + 1 for one in templates)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("U0:%x[0,0]\nX1:%x[0,0]", "line 2.*starts with U"),
        ("U0:%x[0]", "the only macro"),
        ("U0:%y[0,0]", "the only macro"),
        ("U0:%x[0,-1]", "the only macro"),
        ("U0:%x[0,2]", "no column 2"),
        ("U0:%x[101,0]", "100 tokens away"),
        ("U0:" + "%x[0,0]" * 11, "10 macros"),
        ("# nothing", "from 1 to 500"),
    ],
)
def test_a_wrong_template_is_told_its_line_and_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text, 2)


def test_many_attributes_keep_their_numbers_as_the_table_grows():
    corpus = as_corpus(
        [[f"w{n}" for n in range(start, start + 50)] for start in range(0, 20_000, 50)]
    )
    observer = TemplateObserver(built_in(["token"], [0], characters=False)[1:], ["token"])
    learned = observer.observe(corpus, learn=True).numbers
    assert (observer.observe(corpus).numbers == learned).all()
    assert (
        len({observer.name(number) for number in range(observer.size)}) == observer.size > 100_000
    )


def test_unseen_words_are_not_kept_by_a_serving_model():
    observer = TemplateObserver(parse("U:%x[0,0]"), ["token"])
    observer.observe(as_corpus([["known"]]), learn=True)
    observer.observe(as_corpus([["novel", "known"]]))
    assert list(observer._cells["token"]) == ["known"]


@pytest.mark.parametrize(
    ("word", "kinds"),
    [("Mar-2027", "Xx-d"), ("Ωμέγα", "Xx"), ("東京タワー", "CK"), ("三十", "n"), ("हिन्दी", "D")],
)
def test_shapes_work_in_any_script(word, kinds):
    assert shape(word) == kinds


@pytest.mark.parametrize(
    "token",
    [
        {"word": "Dogs", "length": 0.4, "count": 3, "title": True, "last": False},
        {"tail": ["s", "gs"], "next": {"word": "bark", "size": -2.0}, "set": {"x"}},
        ["capital", "first:1"],
    ],
)
def test_dictionaries_mean_what_they_mean_to_crfsuite(token):
    observer = DictionaryObserver(["token"])
    _, numbers, values = observer.observe(as_corpus([[token]], rows=False), learn=True)
    amounts = values if values.size else np.ones(numbers.size)
    ours = dict(zip(map(observer.name, numbers), amounts, strict=True))
    assert ours == pycrfsuite.ItemSequence([token]).items()[0]


@pytest.mark.parametrize("value", [float("inf"), 10**400, [1, 2], b"bytes"])
def test_a_value_that_is_no_feature_is_refused_by_name(value):
    with pytest.raises(ValueError, match="Feature 'size'"):
        DictionaryObserver(["token"]).observe(as_corpus([[{"size": value}]]))
