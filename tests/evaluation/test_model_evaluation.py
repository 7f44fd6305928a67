import pytest
from msgspec.structs import replace

from turnsense import Dialogue, InputError, Lexicon, Turn
from turnsense.evaluation import cross_validate, evaluate


class LookupModel:
    """Predicts the intent that `intents` has for a text, with `confidence`."""

    def __init__(self, intents, confidence=0.85):
        self._intents, self._confidence = intents, confidence

    def tag(self, dialogues, *, speakers=None):
        for dialogue in dialogues:
            turns = [
                replace(turn, intent=self._intents.get(turn.text), confidence=self._confidence)
                for turn in dialogue.turns
            ]
            yield replace(dialogue, turns=turns)


INTENTS = {f"text {index}": "pay" if index % 2 else "book" for index in range(100)}
DATA = [Dialogue([Turn(text, intent=intent)]) for text, intent in INTENTS.items()]


def test_comparison_counts_fixed_and_broken_turns_with_an_interval():
    model = LookupModel(INTENTS | {"text 99": "book"})
    other = LookupModel(INTENTS | {f"text {index}": "wrong" for index in range(21)})
    comparison = evaluate(model, DATA, compare=other).comparison
    assert (comparison.fixed_count, comparison.broken_count, comparison.broken[0].text) == (21, 1, "text 99")
    row = comparison.differences["intent_accuracy"]
    assert (row.other_score, row.difference) == (79, 20)
    assert (row.low, row.high) == pytest.approx((11.7, 28.3), abs=1.5)  # the normal approximation
    same = evaluate(model, DATA, compare=model).comparison.differences["intent_accuracy"]
    assert (same.low, same.high) == (0, 0)


def test_wrong_turns_keep_their_labels_and_context():
    dialogue, errors = Dialogue([Turn("text 0", intent="book"), Turn("text 1", intent="book")]), []
    evaluate(LookupModel(INTENTS), [dialogue, *DATA], on_error=errors.append)
    predicted = {"predicted": {"intent": "pay", "confidence": 0.85}, "disagreement": "The model predicts pay"}
    assert errors == [Dialogue([dialogue.turns[0], Turn("text 1", intent="book", extra=predicted)])]


def test_threshold_table_counts_a_rejected_out_of_scope_turn_as_correct():
    data = [*DATA[:3], Dialogue([Turn("text 3", intent=None)])]
    rows = {row.threshold: row for row in evaluate(LookupModel(INTENTS), data).thresholds}
    assert (rows[0.8].accepted, rows[0.8].accepted_accuracy, rows[0.8].overall_accuracy) == (100, 75, 75)
    assert (rows[0.9].accepted, rows[0.9].overall_accuracy) == (0, 25)


def test_cross_validation_never_trains_on_a_scored_dialogue_or_its_duplicate():
    lexicon, training_sets = Dialogue([], lexicon=Lexicon()), []

    def memorise(dialogues):
        training_sets.append(dialogues)
        return LookupModel({turn.text: turn.intent for dialogue in dialogues for turn in dialogue.turns})

    result = cross_validate(memorise, [lexicon, *DATA, *DATA], 4)
    assert (result.dialogues, result.scores["intent_accuracy"]) == (200, 0)
    assert [(len(dialogues), dialogues[0]) for dialogues in training_sets] == [(151, lexicon)] * 4
    with pytest.raises(InputError, match="from 2 to 3 folds"):
        cross_validate(memorise, DATA[:3], 4)
