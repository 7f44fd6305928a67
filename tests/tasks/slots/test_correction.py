import numpy as np
import pytest

from turnsense.tasks.examples import Span
from turnsense.tasks.slots.correction import correct_spans
from turnsense.tasks.slots.spans import TaggerOutput
from turnsense.text.tokens import Tokens

TOKENS = Tokens([0] * 6, [(0, 0), (0, 2), (3, 7), (8, 10), (11, 17), (0, 0)], [0, 1, 1, 1, 1, 0])
CITY, DAY = Span(3, 7, 0, "oslo"), Span(11, 17, 1, "monday")
WRONG_LABELS = {
    "missing": [DAY],
    "renamed": [CITY._replace(label=1), DAY],
    "resized": [Span(3, 10, 0, "oslo on"), DAY],
}


def create_output(probability):
    """The tagger gives `probability` to the tags and the types of `CITY` and `DAY`."""
    tags = np.where(np.eye(3)[[0, 0, 1, 0, 1, 0]], probability, (1 - probability) / 2)
    types = np.where(np.eye(2)[[0, 0, 0, 0, 1, 0]], probability, 1 - probability)
    return TaggerOutput("to Oslo on Monday", TOKENS, tags, types)


@pytest.mark.parametrize("labelled", [[CITY, DAY], *WRONG_LABELS.values()], ids=["correct", *WRONG_LABELS])
def test_a_confident_tagger_corrects_the_labels(labelled):
    assert correct_spans(labelled, create_output(0.999), whole_words=True) == [CITY, DAY]


@pytest.mark.parametrize("labelled", WRONG_LABELS.values(), ids=WRONG_LABELS)
def test_an_uncertain_tagger_changes_nothing(labelled):
    assert correct_spans(labelled, create_output(0.6), whole_words=True) == labelled
