from random import Random

import pytest

from turnsense import Dialogue, InputError, Turn
from turnsense.training.distillation.transcripts import sample_transcripts


def create_dialogues(dialogue_count, turn_count=5):
    return [
        Dialogue([Turn(f"turn {turn} of dialogue {index}", "user", intent="x") for turn in range(turn_count)])
        for index in range(dialogue_count)
    ]


def collect_texts(dialogues):
    return [turn.text for dialogue in dialogues for turn in dialogue.turns]


def test_sample_is_bounded_and_independent_of_order_and_duplicates():
    dialogues = create_dialogues(1000)
    sample = sample_transcripts(iter(dialogues), 8000, seed=0)
    assert 900 <= len(collect_texts(sample.training + sample.held_out)) <= 1100
    assert sample == sample_transcripts(Random(0).sample(2 * dialogues, 2000), 8000, seed=0)
    assert sample != sample_transcripts(dialogues, 8000, seed=1)


@pytest.mark.parametrize(("dialogue_count", "turn_count"), [(1, 200), (1, 3000), (200, 1), (60, 5)])
def test_held_out_turns_are_not_trained_on(dialogue_count, turn_count):
    sample = sample_transcripts(2 * create_dialogues(dialogue_count, turn_count), 10**6, seed=0)
    training, held_out = collect_texts(sample.training), collect_texts(sample.held_out)
    assert 0 < len(held_out) <= len(training)
    assert len({*training, *held_out}) == len(training) + len(held_out) == dialogue_count * turn_count


def test_duplicates_and_turns_without_speech_do_not_count():
    silence = Dialogue([Turn(text) for text in ("", "  ", "[noise]") * 100])
    with pytest.raises(InputError, match=r"have 50 turns .* at least 200"):
        sample_transcripts([silence, *create_dialogues(10) * 10], 10**6, seed=0)
