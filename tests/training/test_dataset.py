from turnsense import Dialogue, Turn
from turnsense.training.dataset import TrainingDataset
from turnsense.training.inputs import TrainingInputs


def test_labels_that_differ_only_in_spelling_are_reported():
    dialogues = [Dialogue([Turn("a table", intent=intent)]) for intent in ("book", "book", "BOOK", "cancel")]
    (note,) = TrainingDataset(TrainingInputs(dialogues), seed=0).describe_problems(tokenizer=None)
    assert "'book' (2) and 'BOOK' (1)" in note
