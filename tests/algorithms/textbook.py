"""The numbers of the textbook's worked examples, by method and example number."""

import json
from pathlib import Path

_EXAMPLES = json.loads(Path(__file__).with_suffix(".json").read_text())


def example(name):
    """The example's input and its exact answers."""
    return _EXAMPLES[name]["input"], _EXAMPLES[name]["expected"]
