"""Raw text is split as the training tokens were."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.pipelines.tagging.splitter import Splitter

TREEBANK = "it 's well-known that St. Kilda does n't bark , bark bark. C++"
WEB = "it's a well - known fact :) don't"


def split(training, text):
    return [text[a:b] for a, b in Splitter.learn(Counter(training.split())).split(text)]


@pytest.mark.parametrize(
    ("training", "text", "tokens"),
    [
        (
            TREEBANK,
            "St. O'Hare's far-off dogs can’t bark.",
            "St. O'Hare 's far-off dogs ca n’t bark .",
        ),
        (WEB, "St. O'Hare's far-off dogs can't:)", "St . O'Hare's far - off dogs can't :)"),
        (
            TREEBANK,
            "(C++, $1,200.50 at 9:30 in the U.S.)...",
            "( C++ , $ 1,200.50 at 9:30 in the U.S. ) ...",
        ),
        (
            WEB,
            "@ana #sale: a.b@example.org, https://example.org/a?b=1.",
            "@ana #sale : a.b@example.org , https://example.org/a?b=1 .",
        ),
        (WEB, "नमस्ते दुनिया। cafe\u0301👍🏽", "नमस्ते दुनिया । cafe\u0301 👍🏽"),
        ("北京 北京大学 在 学习", "在北京大学学习Python语言", "在 北京大学 学习 Python 语 言"),
        ("北 京 a", "北京 is\n大", "北 京 i s 大"),
    ],
)
def test_text_is_split_in_the_style_of_training(training, text, tokens):
    assert split(training, text) == tokens.split()


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from([TREEBANK, WEB]), st.text("an't’s-.:/@#1, \n北\u0301_é\u200d👍ก\x00"))
def test_tokens_cover_all_but_white_space_once(training, text):
    tokens = split(training, text)
    assert all(tokens)
    assert "".join(tokens) == "".join(text.split())
